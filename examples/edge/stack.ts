import type { EntryOptions } from 'tiercache'
import type { HttpOptions } from 'tiercache/http'
import { RedisServer } from '../../test/support/redis-server.js'
import { openCatalogue } from '../shared/catalogue.js'
import { startProcess } from '../shared/processes.js'
import type { Defer } from '../shared/terminal.js'
import type { App } from './app.js'
import { startNginx } from './nginx.js'

export const PROCESSES = 4
export const MEMORY_ENTRIES = 200

/** Starts nginx → Node processes → Redis → the database, on free loopback ports. */
export async function startStack(defer: Defer) {
  const redis = await RedisServer.start()
  defer(() => redis.stop())
  const { queries, close } = await openCatalogue()
  defer(close)
  const apps = Array.from({ length: PROCESSES }, () => {
    const { call, stop } = startProcess<App>(new URL('app.ts', import.meta.url), queries)
    defer(stop)
    return call
  })
  const listening = await Promise.all(apps.map((app) => app.listen()))
  const port = await startNginx(
    listening.map(({ port }) => port),
    defer,
  )
  let caches = 0

  return {
    port,
    pids: listening.map(({ pid }) => pid),
    rename: apps[0]!.rename,
    stats: () => Promise.all(apps.map((app) => app.stats())),
    /** Gives every process an empty cache with these options. nginx keeps what it has. */
    async reset(entry: EntryOptions, http: HttpOptions) {
      const tiers = [
        { type: 'memory', maxEntries: MEMORY_ENTRIES },
        // All levels share this machine's cores, so a slow reply is no sign of an outage.
        { type: 'redis', url: redis.url, timeout: '5s' },
      ] as const
      const config = { name: `shop-${++caches}`, tiers, ...entry }
      await Promise.all(apps.map((app) => app.open(config, http)))
    },
  }
}

export type Stack = Awaited<ReturnType<typeof startStack>>
