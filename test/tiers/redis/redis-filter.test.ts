import { expect, test, vi } from 'vitest'
import { createFilter, sizeFor } from '../../../src/protections/bloom/filter.js'
import { eventually, memoryAndRedis, testCache, uniqueName, useRedis } from '../../support/caches.js'
import { denied, entryKeys, mostPerTurn, proxiedCache, range, startMember, traffic } from '../../support/fleet.js'
import { gate } from '../../support/gate.js'

const redis = useRedis()

test('one process builds, and the others download', async () => {
  const keys = vi.fn(() => range(100))
  const config = { name: uniqueName(), bloom: { capacity: 1000, keys } }
  for (const cache of [...(await redis.fleet(6, config)), ...(await redis.fleet(1, config))])
    expect(await denied(cache, [0, 99, 100])).toEqual([100])
  expect(keys).toHaveBeenCalledTimes(1)
})

test('a process that saw no filter does not build over one that has appeared since', async () => {
  const name = uniqueName()
  const keys = vi.fn(() => range(100))
  const options = { bloom: { capacity: 1000, keys } }
  const [fast] = await redis.fleet(1, { name })
  const { cache: slow, proxy } = await proxiedCache(redis.server, { name })
  const asked = gate()
  const [pipe] = proxy.commanders
  pipe.tap = (chunk) => {
    if (!chunk.includes('\r\nbegin\r\n')) return
    pipe.tap = undefined
    pipe.set('hold', 'up')
    asked.open()
  }
  slow.namespace('p', options)
  await asked.passed
  await fast.namespace('p', options).ready()
  proxy.heal()
  await slow.ready()
  expect(keys).toHaveBeenCalledTimes(1)
})

test('a rebuild, asked for or due, reaches every process', async () => {
  const rows = [1]
  const [a, b] = await redis.fleet(2, { bloom: { capacity: 100, keys: () => rows } })
  const periodic = await redis.fleet(2, { bloom: { capacity: 100, keys: () => rows, rebuildEvery: 300 } })
  rows[0] = 2
  await a.bloom.rebuild()
  expect(await denied(a, [1, 2])).toEqual([1])
  for (const cache of [b, ...periodic]) await eventually(async () => expect(await denied(cache, [1, 2])).toEqual([1]))
})

test.each([
  [1, 0.5],
  [1000, 0.01],
  [300_000, 0.01],
  [5000, 1e-9],
])("Redis's bitmap has the library's bits, for %d keys at %d", async (capacity, errorRate) => {
  const name = uniqueName()
  const [listed, written] = [
    ['a', 'b'],
    ['', '%25', 'line\nfeed', '{slot}', '\ud800', '😀', ...range(50).map(String)],
  ]
  const [cache] = await redis.fleet(1, { name, bloom: { capacity, errorRate, keys: () => listed } })
  // These are set by Lua, and the listed ones by the library.
  await cache.bloom.add(written)
  const size = sizeFor(capacity, errorRate)
  const filter = await createFilter(size)
  for (const key of [...listed, ...written]) filter.add(key)
  const [key] = await redis.server.admin.keys(`${name}:*:live`)
  const bitmap = await redis.server.admin.getrangeBuffer(key, 0, size.bits / 8 - 1)
  expect(bitmap.some(Boolean)).toBe(true)
  expect(bitmap.equals(filter.bitmap)).toBe(true)
})

test('real processes share one build and hear of new keys', async () => {
  const name = uniqueName()
  const [a, b, writer] = await Promise.all(range(3).map(() => startMember(redis.server, name)))
  const scans = await Promise.all([a, b].map((member) => member.call('filter', 'p', range(5000))))
  expect(scans[0] + scans[1]).toBe(1)
  expect(await b.call('probe', 'p', [4999, 'new'])).toEqual(['row 4999', null])
  await writer.call('run', 'p', 'delete', 'new')
  for (const member of [a, b])
    await eventually(async () => expect(await member.call('probe', 'p', ['new', 'no'])).toEqual(['row new', null]))
  expect(await writer.call('filter', 'p', [])).toBe(0)
  expect(await writer.call('probe', 'p', [0, 'new', 'no'])).toEqual(['row 0', 'row new', null])
})

test('with 1,000,000 keys at 1%, 100,000 absent ids make at most 1,200 loads and no other traffic', async () => {
  let listed = 0
  function* keys() {
    while (listed < 1_000_000) yield listed++
  }
  const config = { name: uniqueName(), maxLag: '1m', bloom: { capacity: 1_000_000, keys } }
  const most = await mostPerTurn(
    () => listed,
    () => redis.fleet(1, config),
  )
  expect(most).toBeLessThan(250_000)

  const [cache] = await redis.fleet(1, config)
  const loaded = new Set()
  const ask = async (ids: number[]) => {
    for (const id of ids) await cache.getOrSet(id, () => void loaded.add(id), { nullTtl: '5m' })
  }
  const absent = range(100_000, 1_000_000)
  await ask(absent)
  expect(loaded.size).toBeGreaterThan(800)
  expect(loaded.size).toBeLessThanOrEqual(1200)
  expect(await entryKeys(redis.server, config.name)).toHaveLength(loaded.size)

  const { bytes } = await traffic(redis.server, () => ask(absent.filter((id) => !loaded.has(id))))
  // Heartbeats only.
  expect(bytes).toBeLessThan(5000)
  const present = range(2000).map((id) => id * 500)
  expect(await denied(cache, present)).toEqual([])
}, 60_000)

test('ready() tells of an unreachable Redis, and succeeds once it is back', async () => {
  const { proxy } = await proxiedCache(redis.server, { name: uniqueName() })
  proxy.cut()
  const bloom = { capacity: 100, keys: () => [1] }
  const cache = testCache({ name: uniqueName(), tiers: memoryAndRedis(proxy.url, { timeout: '5s' }), bloom })
  await expect(cache.ready()).rejects.toMatchObject({ code: 'TIER_FAILED' })
  expect(await denied(cache, [2])).toEqual([])
  proxy.heal()
  await eventually(() => expect(cache.bloom.info().state).toBe('ready'))
  await cache.ready()
  expect(await denied(cache, [1, 2])).toEqual([2])
})
