import { expect, test } from 'vitest'
import { eventually, memoryAndRedis, uniqueName, useRedis } from '../../support/caches.js'
import { entryKeys, range, startMember, traffic } from '../../support/fleet.js'
import { gatedLoader } from '../../support/gate.js'

const redis = useRedis()
// No physical TTL, and a quick heartbeat, which is what starts a pass.
const options = { staleWhileRevalidate: 'forever', maxLag: '1s' } as const

const onlyLeft = (name: string, ids: string[]) =>
  eventually(async () => expect(await entryKeys(redis.server, name)).toEqual(ids.map((id) => `${name}:${id}`)), 20_000)

test('dead entries of every form are freed, and nothing else, without KEYS or FLUSHDB', async () => {
  const { admin } = redis.server
  const name = uniqueName()
  const tiers = memoryAndRedis(redis.server.url, { timeout: '5s', compressAbove: 1000 })
  const [cache] = await redis.fleet(1, { name, tiers, ...options })
  const cleared = cache.namespace('x').namespace('nested')
  await cleared.setMany(range(3000).map((key) => [key, 1] as const))
  await cleared.set('large', 'x'.repeat(100_000))
  await cleared.set('😀{\n%', 1)
  await cleared.expire(0)
  await cache.set('tagged', 1, { tags: [...range(200).map((tag) => `tag ${tag}`), 't'] })
  await cache.set('kept', 1, { tags: ['u'] })
  await admin.mset('foreign', 1, `${name}x:/x:1`, 1)
  expect(await admin.pttl(`${name}:/x/nested:1`)).toBe(-1)

  const { calls } = await traffic(redis.server, async () => {
    await Promise.all([cache.namespace('x').clear(), cache.deleteByTag('t')])
    await cleared.set(1, 'after')
    await eventually(async () => expect(await admin.dbsize()).toBeLessThan(20))
  })
  expect([calls.keys, calls.flushdb, calls.flushall].filter(Boolean)).toEqual([])
  await onlyLeft(name, ['/:kept', '/x/nested:1'])
  expect(await admin.exists('foreign', `${name}x:/x:1`)).toBe(2)
})

test('a foreign key with a line feed is left alone, and so are the keys that its lines name', async () => {
  const { admin } = redis.server
  const name = uniqueName()
  const [cache] = await redis.fleet(1, { name, ...options })
  await Promise.all([cache.namespace('x').set(1, 1), cache.set('kept', 1)])
  await admin.copy(`${name}:/x:1`, `${name}:/x:2\nd${name}:/:kept`)
  await cache.namespace('x').clear()
  await onlyLeft(name, ['/:kept', `/x:2\nd${name}:/:kept`])
})

test('a name with pattern characters frees its own entries alone', async () => {
  const [wild, plain] = await Promise.all(
    ['n[a]*', 'na'].map(async (name) => (await redis.fleet(1, { name, ...options }))[0]),
  )
  for (const cache of [wild, plain]) await cache.set('k', 1)
  await wild.clear()
  await eventually(async () => expect(await redis.server.admin.exists('n[a]*:/:k')).toBe(0))
  await onlyLeft('na', ['/:k'])
})

test('space is freed after the process that cleared has gone', async () => {
  const name = uniqueName()
  const member = await startMember(redis.server, name)
  const pairs = range(500).map((key) => [key, 1])
  await member.call('run', 'p', 'setMany', pairs, { staleWhileRevalidate: 'forever' })
  await member.call('run', 'p', 'clear')
  member.process.kill('SIGKILL')
  await redis.fleet(1, { name, ...options })
  await onlyLeft(name, [])
})

test('entries from before a lost ledger are freed', async () => {
  const name = uniqueName()
  const [cache] = await redis.fleet(1, { name, ...options })
  await cache.set('k', 1)
  await redis.server.admin.del(`${name}:/#{0}ledger`)
  await onlyLeft(name, [])
})

test('a dead entry under a running load is left to it, and freed if it fails', async () => {
  const name = uniqueName()
  const [cache] = await redis.fleet(1, { name, ...options })
  await cache.setMany(['fails', 'loads', 'idle'].map((key) => [key, 'old'] as const))
  const [failing, loading] = [gatedLoader(), gatedLoader()]
  void cache.clear()
  const outcomes = Promise.allSettled([cache.getOrSet('fails', failing.load), cache.getOrSet('loads', loading.load)])
  await Promise.all([failing.began, loading.began])
  await onlyLeft(name, ['/:fails', '/:loads'])
  failing.fail(new Error('no'))
  loading.finish('new')
  await outcomes
  await onlyLeft(name, ['/:loads'])
  expect(await (await redis.fleet(1, { name }))[0].get('loads')).toBe('new')
})
