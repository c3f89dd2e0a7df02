// What a write costs Redis, the network and the listeners as a fleet grows. Run it with `npx tsx test/bench/scale.ts`.
import { cpus } from 'node:os'
import { setTimeout as sleep } from 'node:timers/promises'
import { type Cache, createCache, type RedisTierOptions } from '../../src/index.js'
import { RedisCluster } from '../support/cluster.js'
import { RedisServer } from '../support/redis-server.js'

const FLEETS = [2, 8, 32]
const ROUNDS = 3
const IDLE_SECONDS = 3
const row = { id: 1, text: 'x'.repeat(280) }
const keyOf = (index: number) => `product:${100_000 + (index % 10_000)}`

/** Each round makes `ticks` times `writes` writes. */
const WORKLOADS = [
  { name: 'set, 1 a tick', ticks: 1000, writes: 1, write: (cache: Cache, at: number) => cache.set(keyOf(at), row) },
  { name: 'set, 64 a tick', ticks: 150, writes: 64, write: (cache: Cache, at: number) => cache.set(keyOf(at), row) },
  { name: 'deleteByTag', ticks: 500, writes: 1, write: (cache: Cache, at: number) => cache.deleteByTag(`tag${at}`) },
  { name: 'miss and fill', ticks: 500, writes: 1, write: (cache: Cache, at: number) => cache.getOrSet(at, () => row) },
]

/** Running totals over all servers, and this process's own CPU. */
async function readMeters(servers: RedisServer[], clustered: boolean) {
  const reports = servers.map(async ({ admin }) => {
    const sections = await Promise.all(['cpu', 'stats', 'commandstats'].map((section) => admin.info(section)))
    return sections.join('') + (clustered ? String(await admin.call('cluster', 'info')) : '')
  })
  const text = (await Promise.all(reports)).join('')
  const sum = (field: string) =>
    [...text.matchAll(new RegExp(`^${field}([\\d.]+)`, 'gm'))].reduce((total, [, number]) => total + Number(number), 0)
  const { user, system } = process.cpuUsage()
  return {
    'Redis µs': sum('used_cpu_(?:sys|user):') * 1e6,
    'Node µs': user + system,
    published: sum('cmdstat_publish:calls='),
    'bytes out': sum('total_net_output_bytes:'),
    'bus messages': sum('cluster_stats_messages_publish_sent:'),
  }
}

type Meters = Awaited<ReturnType<typeof readMeters>>

/** The median over the rounds of what one of `units` adds to each meter. */
async function measure(read: () => Promise<Meters>, units: number, work: () => Promise<unknown>) {
  const rounds: [Meters, Meters][] = []
  for (let round = 0; round < ROUNDS; round++) {
    const before = await read()
    await work()
    rounds.push([before, await read()])
  }
  const median = (meter: string) =>
    rounds.map(([before, after]) => (after[meter] - before[meter]) / units).sort((a, b) => a - b)[ROUNDS >> 1]
  return Object.fromEntries(Object.keys(rounds[0][0]).map((meter) => [meter, Number(median(meter).toPrecision(3))]))
}

async function survey(title: string, servers: RedisServer[], connection: Partial<RedisTierOptions>) {
  const read = () => readMeters(servers, connection.cluster !== undefined)
  const table: Record<string, string | number>[] = []
  for (const instances of FLEETS) {
    const tiers = [{ type: 'memory' }, { type: 'redis', timeout: '10s', ...connection }] as const
    const caches = Array.from({ length: instances }, () => createCache({ name: 'shop', tiers }))
    await Promise.all(caches.map((cache) => cache.ready()))
    const idle = await measure(read, IDLE_SECONDS, () => sleep(IDLE_SECONDS * 1000))
    table.push({ workload: 'idle, a second', instances, ...idle })
    for (const { name, ticks, writes, write } of WORKLOADS) {
      let written = 0
      const run = async () => {
        for (let tick = 0; tick < ticks; tick++) {
          const cache = caches[tick % instances]
          await Promise.all(Array.from({ length: writes }, () => write(cache, written++)))
        }
      }
      await run()
      table.push({ workload: name, instances, ...(await measure(read, ticks * writes, run)) })
      // Entries left behind would bill the next workload for the scan that follows a `deleteByTag`.
      await Promise.all(
        servers.map(async ({ admin }) => Promise.all((await admin.keys('shop:/:*')).map((key) => admin.del(key)))),
      )
    }
    await Promise.all(caches.map((cache) => cache.close()))
  }
  console.log(`\n${title}, per write`)
  console.table(table.sort((a, b) => String(a.workload).localeCompare(String(b.workload))))
}

const server = await RedisServer.start()
const version = /redis_version:(\S+)/.exec(await server.admin.info('server'))?.[1]
console.log(`Node ${process.versions.node}, Redis ${version}, ${cpus().length} × ${cpus()[0].model}`)
await survey('One server', [server], { url: server.url })
await server.stop()

const cluster = await RedisCluster.start({ replicas: false })
await survey('Three masters together', cluster.members, { cluster: cluster.urls() })
await cluster.stop()
