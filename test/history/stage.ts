import type { RedisTierOptions } from '../../src/index.js'
import type { RedisServer } from '../support/redis-server.js'
import type { History } from './history.js'
import type { Random } from './random.js'

export interface Scene {
  history: History
  random: Random
  /** Waits for as long as the fault should last. */
  linger: () => Promise<void>
}

/** Breaks something, and resolves when it is mended. */
export type Fault = (scene: Scene) => Promise<unknown>

/** Servers, and the ways in which they can be broken. */
export interface Stage {
  tier(node: number): Partial<RedisTierOptions>
  /** Faults by name. Those of one lane never overlap. */
  lanes: Record<string, Fault>[]
  stop(): Promise<unknown>
}

/** What can befall any master. `choose` gives one. */
export function serverFaults(choose: (random: Random) => RedisServer | Promise<RedisServer>) {
  const faults: Record<string, (server: RedisServer, scene: Scene) => Promise<unknown>> = {
    flushall: ({ admin }) => admin.flushall(),
    'script-flush': ({ admin }) => admin.script('FLUSH'),
    'kill-subscribers': ({ admin }) => admin.call('client', 'kill', 'type', 'pubsub'),
    'kill-clients': ({ admin }) => admin.call('client', 'kill', 'type', 'normal'),
    'evict-entries': (server, { random }) => evict(server, 'history:/[^#]*', random),
    'evict-own-keys': (server, { random }) => evict(server, 'history:/#*', random),
    async freeze(server, { linger }) {
      server.freeze()
      await linger()
      server.thaw()
    },
    async 'out-of-memory'({ admin }, { linger }) {
      await admin.config('SET', 'maxmemory', '1')
      await linger()
      await admin.config('SET', 'maxmemory', '0')
    },
    async 'read-only'({ admin }, { linger }) {
      await admin.config('SET', 'min-replicas-to-write', '9')
      await linger()
      await admin.config('SET', 'min-replicas-to-write', '0')
    },
  }
  const bound = Object.entries(faults).map(([name, fault]): [string, Fault] => [
    name,
    async (scene) => fault(await choose(scene.random), scene),
  ])
  return Object.fromEntries(bound)
}

async function evict({ admin }: RedisServer, pattern: string, random: Random) {
  const victims = (await admin.keys(pattern)).filter(() => random.chance(0.3))
  await Promise.all(victims.map((key) => admin.del(key)))
}
