import { RedisCluster } from '../support/cluster.js'
import { TcpProxy } from '../support/proxy.js'
import { RedisServer } from '../support/redis-server.js'

/** What a workload needs: nothing, one Redis, one behind a delay, or a Cluster. */
export async function startServers({ tiers, cluster, delay }) {
  const servers: RedisServer[] = []
  if (cluster) servers.push(...(await RedisCluster.start({ replicas: false })).members)
  else if (tiers === 'redis' || tiers === 'both') servers.push(await RedisServer.start())
  const proxy = delay ? await TcpProxy.start(servers[0].port) : undefined
  if (proxy) proxy.delay = 1
  return {
    addresses: { url: proxy?.url ?? servers.at(0)?.url, servers: servers.map((server) => server.url) },
    async stop() {
      await proxy?.stop()
      await Promise.all(servers.map((server) => server.stop()))
    },
  }
}
