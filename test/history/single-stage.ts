import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { type Direction, type Flow, type Pipe, TcpProxy } from '../support/proxy.js'
import { RedisServer } from '../support/redis-server.js'
import { type Fault, type Scene, type Stage, serverFaults } from './stage.js'

/** One server, which each node reaches through a proxy of its own. */
export async function singleStage(nodes: number): Promise<Stage> {
  const server = await RedisServer.start()
  const proxies = await Promise.all(Array.from({ length: nodes }, () => TcpProxy.start(server.port)))
  const halves = [0, 1].map((half) => proxies.filter((_, node) => node % 2 === half))
  return {
    tier: (node) => ({ url: proxies[node].url }),
    lanes: [{ ...serverFaults(() => server), ...restarts(server) }, ...halves.map(networkFaults)],
    stop: () => Promise.all([server.stop(), ...proxies.map((proxy) => proxy.stop())]),
  }
}

function restarts(server: RedisServer): Record<string, Fault> {
  return {
    async 'restart-empty'({ linger }) {
      await server.kill()
      rmSync(join(server.dir, 'dump.rdb'), { force: true })
      await linger()
      await server.up()
    },
    async 'restart-clean'({ linger }) {
      await server.admin.config('SET', 'save', '3600 1')
      await server.kill('SIGTERM')
      await linger()
      await server.up()
    },
    async 'restart-from-snapshot'({ history, linger }) {
      const since = Date.now()
      await server.admin.save()
      await linger()
      const rollback = history.checker.rollingBack(since)
      await server.kill()
      await server.up()
      await history.recover(rollback)
    },
  }
}

function networkFaults(proxies: TcpProxy[]): Record<string, Fault> {
  const on =
    (fault: (proxy: TcpProxy, scene: Scene) => unknown): Fault =>
    async (scene) => {
      const proxy = scene.random.pick(proxies)
      await fault(proxy, scene)
      proxy.heal()
    }
  const lasting = (begin: (proxy: TcpProxy, scene: Scene) => void) =>
    on((proxy, scene) => {
      begin(proxy, scene)
      return scene.linger()
    })
  // TCP never leaves a hole in a stream, so a connection that has lost bytes does not live on.
  const silence = (choose: (proxy: TcpProxy) => Pipe[], flow: Flow, ...directions: Direction[]) =>
    on(async (proxy, { linger }) => {
      const pipes = choose(proxy)
      for (const pipe of pipes) pipe.set(flow, ...directions)
      await linger()
      if (flow === 'drop') for (const pipe of pipes) pipe.reset()
    })
  return {
    cut: lasting((proxy) => proxy.cut()),
    partition: lasting((proxy) => proxy.set('hold')),
    slow: lasting((proxy, { random }) => {
      proxy.delay = 1 + random.below(10)
    }),
    'lose-messages': silence((proxy) => proxy.subscribers, 'drop', 'down'),
    'delay-messages': silence((proxy) => proxy.subscribers, 'hold', 'down'),
    'lose-replies': silence((proxy) => proxy.commanders, 'drop', 'down'),
    'delay-commands': silence((proxy) => proxy.commanders, 'hold', 'up'),
    'reset-mid-reply': lasting((proxy) => {
      for (const pipe of proxy.pipes) {
        pipe.tap = (chunk, direction) => {
          if (direction === 'up') return chunk
          queueMicrotask(() => pipe.reset())
          return chunk.subarray(0, chunk.length >> 1)
        }
      }
    }),
  }
}
