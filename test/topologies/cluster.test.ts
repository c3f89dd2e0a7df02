import slotOf from 'cluster-key-slot'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { eventually, testCache, uniqueName } from '../support/caches.js'
import { RedisCluster } from '../support/cluster.js'
import { gatedLoader } from '../support/gate.js'
import { TcpProxy } from '../support/proxy.js'
import { freePort, RedisServer } from '../support/redis-server.js'
import type { Member } from '../support/replication.js'
import { keysUpTo } from '../support/rig.js'
import { IOREDIS, own } from './clients.js'
import { countHeld, expectEverythingToWork, fleetOn, loadAs, refusalOf } from './fleet.js'

let cluster: RedisCluster
let masters: Member[]
beforeAll(async () => {
  cluster = await RedisCluster.start()
  masters = await cluster.masters()
})
afterAll(() => cluster.stop())

async function keysByMaster(pattern: string) {
  return Promise.all(masters.map(async ({ admin }) => (await admin.keys(pattern)).length))
}

/** A proxy for each master, and the natMap that leads through them. */
async function proxyMasters() {
  const proxies = await Promise.all(masters.map(({ port }) => TcpProxy.start(port)))
  for (const proxy of proxies) onTestFinished(() => proxy.stop())
  const routes = proxies.map(({ target, port }) => [`127.0.0.1:${target}`, { host: '127.0.0.1', port }] as const)
  return { proxies, table: Object.fromEntries(routes) }
}

describe('connecting', () => {
  test('batches, tags, clear and the filter work across slots', async () => {
    const name = await expectEverythingToWork({ cluster: cluster.urls() })
    expect(Math.min(...(await keysByMaster(`${name}:/:*`)))).toBeGreaterThan(0)
  })

  test('one living seed is enough, even a replica', async () => {
    const replica = (await cluster.replicaOf(masters[0])) as Member
    await expectEverythingToWork({ cluster: [`redis://127.0.0.1:${await freePort()}`, replica.url] })
  })

  test('a server that is no Cluster is named as such', async () => {
    const server = await RedisServer.start()
    onTestFinished(() => server.stop())
    expect(await refusalOf({ cluster: [server.url] })).toMatch('cluster support disabled')
  })
})

describe.each(IOREDIS)('an ioredis $version Cluster client', ({ Redis }) => {
  test.each([
    ['an object', (port: number) => ({ host: '127.0.0.1', port })],
    ['a port', (port: number) => port],
    ['host:port', (port: number) => `127.0.0.1:${port}`],
    ['a URL', (port: number) => `redis://127.0.0.1:${port}`],
  ])('may give its seed as %s', async (_, seed) => {
    const client = own(new Redis.Cluster([seed(masters[1].port)], { lazyConnect: true }))
    await expectEverythingToWork({ client })
    expect(client.status).toBe('wait')
  })

  test('keeps its keyPrefix, and stays open', async () => {
    const client = own(new Redis.Cluster(cluster.urls(), { keyPrefix: 'app:' }))
    const { name, a } = await fleetOn({ client })
    await expectEverythingToWork({ client }, { name })
    expect(Math.min(...(await keysByMaster(`app:${name}:/:*`)))).toBeGreaterThan(0)
    expect(await keysByMaster(`${name}*`)).toEqual([0, 0, 0])
    await a.close()
    expect(await client.exists(`${name}:/:k1`)).toBe(1)
  })

  test('with a hash tag in its keyPrefix gets one slot, as it asked', async () => {
    const client = own(new Redis.Cluster(cluster.urls(), { lazyConnect: true, redisOptions: { keyPrefix: '{app}' } }))
    const name = await expectEverythingToWork({ client })
    expect((await keysByMaster(`{app}${name}*`)).filter(Boolean)).toHaveLength(1)
  })

  test('with empty braces in its keyPrefix is refused', async () => {
    const client = own(new Redis.Cluster(cluster.urls(), { lazyConnect: true, keyPrefix: 'app{}' }))
    expect(await refusalOf({ client })).toMatch('keyPrefix')
  })

  test.each(['a table', 'a function'])('has its natMap followed, as %s', async (form) => {
    const { proxies, table } = await proxyMasters()
    const natMap = form === 'a table' ? table : (address: string) => table[address] ?? null
    await expectEverythingToWork({ client: own(new Redis.Cluster([proxies[0].port], { lazyConnect: true, natMap })) })
    for (const proxy of proxies) expect(proxy.commanders.length).toBeGreaterThanOrEqual(3)
  })
})

describe('across slots', () => {
  test.each([
    { where: 'nowhere' },
    { where: 'keys', key: '{user}' },
    { where: 'tags', tag: '{tag}' },
    { where: 'a namespace', space: '{space}' },
    { where: 'the name', name: '{name}' },
    { where: 'two parts, as halves', space: 'a{b', key: 'c}d' },
  ])('keys spread evenly with braces in $where', async ({ key = '', tag = 'tag', space = 'space', name = '' }) => {
    const unique = `${uniqueName()}-`
    const { a, bare } = await fleetOn({ cluster: cluster.urls() }, { name: unique + name })
    const keys = keysUpTo(3000).map((plain) => key + plain)
    await a.namespace(space).setMany(
      keys.map((each) => [each, each]),
      { tags: [tag] },
    )
    for (const count of await keysByMaster(`${unique}*k[0-9]*`)) expect(Math.abs(count - 1000)).toBeLessThan(120)
    expect(await bare.namespace(space).getMany(keys)).toEqual(keys)
  })

  test('a key of any text goes to the master that Redis gives it', async () => {
    const { a, bare } = await fleetOn({ cluster: cluster.urls() })
    const oddities = ['{}', '{}}', '{}{a}', '}{', '{{a}}', 'é', '😀', '\ud800', '\udc00x', '\0', '\n']
    const keys = oddities.flatMap((odd) => keysUpTo(10).map((key) => key + odd))
    expect(await a.setMany(keys.map((key) => [key, key]))).toEqual({ synced: true })
    expect(await bare.getMany(keys)).toEqual(keys)
  })

  test('a tick costs commands by the node, not by the key', async () => {
    const { proxies, table } = await proxyMasters()
    const client = own(new IOREDIS[1].Redis.Cluster([proxies[0].port], { lazyConnect: true, natMap: table }))
    const { name, bare } = await fleetOn({ client })
    const sent = proxies.map(() => '')
    for (const [index, proxy] of proxies.entries()) {
      for (const pipe of proxy.commanders)
        pipe.tap = (chunk, direction) => void (sent[index] += direction === 'up' ? chunk.toString('latin1') : '')
    }
    const owners = await cluster.owners()
    const keysOn = (master: Member) => keysUpTo(1500).filter((key) => owners[slotOf(`${name}:/:${key}`)] === master)
    const commandsFor = async (call: (key: string) => Promise<unknown>, each = 30) => {
      sent.fill('')
      await Promise.all(masters.flatMap((master) => keysOn(master).slice(0, each)).map(call))
      // Heartbeats name no entry.
      return sent.map((text) => text.split(/\r\neval(?:sha)?\r\n/).filter((command) => command.includes(':/:k')).length)
    }
    expect(await commandsFor((key) => bare.getOrSet(key, () => key))).toEqual([2, 2, 2])
    expect(await commandsFor((key) => bare.get(key))).toEqual([1, 1, 1])
    expect(await commandsFor((key) => bare.set(key, 1))).toEqual([1, 1, 1])
    expect(await commandsFor((key) => bare.delete(key))).toEqual([1, 1, 1])
    // The first 32 do not wait for the tick to end.
    expect(await commandsFor((key) => bare.set(key, 1), 250)).toEqual([2, 2, 2])
  })

  test('a set that follows a deleteByTag survives it, also behind a write that waits for an earlier one', async () => {
    const { bare } = await fleetOn({ cluster: cluster.urls() })
    const keys = keysUpTo(400)
    for (const [index, key] of keys.entries()) {
      const earlier = [bare.deleteByTag('other'), bare.delete(key)]
      for (let turn = 0; turn <= index % 12; turn++) await new Promise(setImmediate)
      await Promise.all([...earlier, bare.deleteByTag(key), bare.set(key, 1, { tags: [key] })])
    }
    expect(await countHeld(bare, keys)).toBe(keys.length)
  })

  test('a writer with no filter admits the keys that it wrote before it heard of one', async () => {
    const { proxies, table } = await proxyMasters()
    const client = own(new IOREDIS[0].Redis.Cluster([proxies[0].port], { lazyConnect: true, natMap: table }))
    const name = uniqueName()
    const writer = testCache({ name, tiers: [{ type: 'redis', client, timeout: '5s' }] })
    await writer.ready()
    const home = await cluster.masterOf('{0}')
    const keys: string[] = []
    for (const key of keysUpTo(12)) if ((await cluster.masterOf(`${name}:/:${key}`)) !== home) keys.push(key)
    for (const pipe of proxies.flatMap((proxy) => proxy.subscribers)) pipe.set('hold', 'down')
    proxies[masters.indexOf(home)].set('hold')

    const filtered = { name, bloom: { capacity: 1000, keys: () => ['old'] } }
    const builder = testCache({ ...filtered, tiers: [{ type: 'redis', cluster: cluster.urls(), timeout: '5s' }] })
    await builder.ready()
    await builder.close()
    expect(await writer.deleteMany(keys)).toEqual({ synced: true })
    for (const proxy of proxies) proxy.heal()

    const { bare } = await fleetOn({ cluster: cluster.urls() }, filtered)
    await eventually(async () => expect(await bare.getOrSetMany(keys, loadAs('row'))).toEqual(keys.map(() => 'row')))
  })

  test('overlapping batches in several processes load each key once', async () => {
    const { a, b, bare } = await fleetOn({ cluster: cluster.urls() })
    const keys = keysUpTo(600)
    const loaded: string[] = []
    const load = (wanted: string[]) => {
      loaded.push(...wanted)
      return loadAs('row')(wanted)
    }
    await Promise.all([
      a.getOrSetMany(keys, load),
      b.getOrSetMany(keys.toReversed(), load),
      bare.getOrSetMany(keys, load),
    ])
    expect(loaded.toSorted()).toEqual(keys.toSorted())
  })

  test.each(['delete', 'deleteByTag', 'clear'] as const)(
    'a load that %s overtakes is stored on no shard',
    async (call) => {
      const { a, b } = await fleetOn({ cluster: cluster.urls() })
      const keys = keysUpTo(30)
      const slow = gatedLoader<Map<string, unknown>>()
      const loading = a.getOrSetMany(keys, slow.load, { tags: () => ['tag'] })
      await slow.began
      await (call === 'delete' ? b.deleteMany(keys) : call === 'clear' ? b.clear() : b.deleteByTag('tag'))
      slow.finish(loadAs('old')(keys))
      await loading
      expect(await countHeld(b, keys)).toBe(0)
    },
  )

  test('clear frees the space on every master, of entries that never expire too', async () => {
    const { name, a } = await fleetOn({ cluster: cluster.urls() })
    await a.setMany(
      keysUpTo(300).map((key) => [key, key]),
      { ttl: 'forever' },
    )
    expect(Math.min(...(await keysByMaster(`${name}:/:*`)))).toBeGreaterThan(0)
    await a.clear()
    await eventually(async () => expect(await keysByMaster(`${name}:/:*`)).toEqual([0, 0, 0]), 25_000)
  })
})
