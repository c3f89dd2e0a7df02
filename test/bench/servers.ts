import { TcpProxy } from '../support/proxy.js'
import { RedisServer } from '../support/redis-server.js'

/** What a workload needs: nothing, one Redis, one behind a delay, or a Cluster. */
export async function startServers({ tiers, cluster, delay }) {
  const servers = tiers === 'redis' || tiers === 'both' ? [await RedisServer.start()] : []
  if (cluster) throw new Error('cluster')
  const proxy = delay ? await TcpProxy.start(servers[0].port) : undefined
  // Timers cannot do less than a millisecond, so each direction gets about half of one on average.
  if (proxy) proxy.delay = 0.5
  return {
    addresses: { url: proxy?.url ?? servers.at(0)?.url, servers: servers.map((server) => server.url) },
    flush: () => Promise.all(servers.map((server) => server.admin.flushall())),
    async stop() {
      await proxy?.stop()
      await Promise.all(servers.map((server) => server.stop()))
    },
  }
}
