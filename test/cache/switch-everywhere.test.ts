import { expect, test } from 'vitest'
import { eventually, memoryAndRedis, testCache, uniqueName, useRedis } from '../support/caches.js'
import { entryKeys, proxiedCache, startMember } from '../support/fleet.js'
import { mapTier } from '../support/map-tier.js'

const redis = useRedis()
const everywhere = { everywhere: true } as const

test('it reaches real processes, running and later, for one namespace', async () => {
  const name = uniqueName()
  const [[operator], running] = await Promise.all([redis.fleet(1, { name }), startMember(redis.server, name)])
  for (const space of ['p', 'q']) await running.call('run', space, 'set', 'k', 1)
  expect(await operator.namespace('p').disable(everywhere)).toEqual({ synced: true })
  await operator.close()
  const members = [running, await startMember(redis.server, name)]
  for (const member of members) {
    await eventually(async () => expect(await member.call('enabled', 'p')).toBe(false))
    expect([await member.call('run', 'p', 'get', 'k'), await member.call('run', 'q', 'get', 'k')]).toEqual([
      undefined,
      1,
    ])
  }
  expect(await members[1].call('run', 'p', 'enable', everywhere)).toEqual({ synced: true })
  await eventually(async () => expect(await running.call('run', 'p', 'get', 'k')).toBe(1))
})

test('a new process obeys from its first call, before it has connected', async () => {
  const config = { name: uniqueName(), tiers: memoryAndRedis(redis.server.url, { timeout: '5s' }) }
  const [operator] = await redis.fleet(1, config)
  await operator.namespace('p').set('k', 'cached')
  await operator.disable(everywhere)
  const later = testCache(config).namespace('p')
  const first = [
    later.getOrSet('k', () => 'loaded'),
    later.get('k'),
    later.getOrSet('new', () => 1),
    later.set('set', 1),
  ]
  expect(await Promise.all(first)).toEqual(['loaded', undefined, 1, { synced: true }])
  expect(later.enabled).toBe(false)
  expect(await entryKeys(redis.server, config.name)).toEqual([`${config.name}:/p:k`])
})

test('what changed while it was off is not served afterwards', async () => {
  const [a, b] = await redis.fleet(2)
  await b.set('k', 'old')
  await a.disable(everywhere)
  await eventually(() => expect(b.enabled).toBe(false))
  await a.set('k', 'new')
  await a.enable(everywhere)
  await eventually(() => expect(b.enabled).toBe(true))
  expect(await b.get('k')).toBeUndefined()
})

test('enable lifts a local disable, but not the config’s, a parent’s, or a nested one', async () => {
  const [a, b] = await redis.fleet(2)
  const [local, off, nested] = [b.namespace('local'), b.namespace('off', { enabled: false }), b.namespace('nested')]
  for (const space of [local, nested, nested.namespace('inner')]) space.disable()
  for (const space of [a.namespace('off'), a.namespace('nested').namespace('inner'), a, a.namespace('local')])
    await space.enable(everywhere)
  await eventually(() => expect(local.enabled).toBe(true))
  expect([off.enabled, nested.enabled, nested.namespace('inner').enabled]).toEqual([false, false, false])
})

test.each(['FLUSHALL', 'clear'])('it outlives %s while a process runs', async (event) => {
  const name = uniqueName()
  const [a] = await redis.fleet(1, { name, maxLag: '1s' })
  await a.namespace('p').disable(everywhere)
  await (event === 'clear' ? a.clear() : redis.server.admin.flushall())
  await eventually(async () =>
    expect(await redis.server.admin.zscore(`${name}:/#{0}ledger`, 'switch/p')).not.toBeNull(),
  )
  const [later] = await redis.fleet(1, { name })
  expect([a.namespace('p').enabled, later.namespace('p').enabled, later.enabled]).toEqual([false, false, true])
  await later.namespace('p').enable(everywhere)
  await eventually(() => expect(a.namespace('p').enabled).toBe(true))
})

test('it is delivered, and heard, after an outage', async () => {
  const name = uniqueName()
  const [other] = await redis.fleet(1, { name })
  const { cache, proxy } = await proxiedCache(redis.server, { name })
  proxy.cut()
  await other.namespace('heard').disable(everywhere)
  await cache.namespace('sent').enable(everywhere)
  expect(await cache.namespace('sent').disable(everywhere)).toEqual({ synced: false })
  proxy.heal()
  await eventually(() =>
    expect([other.namespace('sent').enabled, cache.namespace('heard').enabled]).toEqual([false, false]),
  )
})

test('the last of several calls wins everywhere, though none was awaited', async () => {
  const name = uniqueName()
  const [a] = await redis.fleet(1, { name })
  await Promise.all([a.disable(everywhere), a.enable(everywhere), a.disable(everywhere), a.enable(everywhere)])
  expect([a.enabled, (await redis.fleet(1, { name }))[0].enabled]).toEqual([true, true])
})

test('without Redis, synced says whether other processes may exist', async () => {
  expect(await testCache().disable(everywhere)).toEqual({ synced: true })
  const custom = testCache({ name: uniqueName(), tiers: [mapTier()] })
  expect([await custom.disable(everywhere), custom.enabled]).toEqual([{ synced: false }, false])
})
