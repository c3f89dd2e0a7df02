import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { eventually, testCache, uniqueName } from '../support/caches.js'
import { TcpProxy } from '../support/proxy.js'
import { SentinelGroup } from '../support/sentinel.js'
import { until } from '../support/until.js'
import { IOREDIS, own } from './clients.js'
import { expectEverythingToWork, fleetOn, refusalOf } from './fleet.js'

function settingsOf(group: SentinelGroup) {
  return { name: group.name, urls: group.urls() }
}

function clientOptionsOf(group: SentinelGroup) {
  return {
    name: group.name,
    sentinels: group.sentinels.map(({ port }) => ({ host: '127.0.0.1', port })),
    lazyConnect: true,
  }
}

describe('connecting', () => {
  let group: SentinelGroup
  beforeAll(async () => {
    group = await SentinelGroup.start()
  })
  afterAll(() => group.stop())

  test('by `sentinel`, in the database given', async () => {
    const name = await expectEverythingToWork({ sentinel: { ...settingsOf(group), db: 3 } })
    const client = own((await group.master()).admin.duplicate({ db: 3 }))
    expect(await client.exists(`${name}:/:k1`)).toBe(1)
  })

  test.each(IOREDIS)('by an ioredis $version client with a keyPrefix and a natMap', async ({ Redis }) => {
    const master = await group.master()
    const proxy = await TcpProxy.start(master.port)
    onTestFinished(() => proxy.stop())
    const natMap = { [`127.0.0.1:${master.port}`]: { host: '127.0.0.1', port: proxy.port } }
    const client = own(new Redis({ ...clientOptionsOf(group), keyPrefix: 'app:', natMap }))
    const name = await expectEverythingToWork({ client })
    expect(await master.admin.exists(`app:${name}:/:k1`)).toBe(1)
    expect(proxy.subscribers).toHaveLength(3)
    expect(client.status).toBe('wait')
  })

  test.each(IOREDIS)('to the master, though the ioredis $version client reads from replicas', async ({ Redis }) => {
    await expectEverythingToWork({ client: own(new Redis({ ...clientOptionsOf(group), role: 'slave' })) })
  })

  test('with an unknown master name says so', async () => {
    expect(await refusalOf({ sentinel: { ...settingsOf(group), name: 'mian' } })).toMatch('No such master')
  })

  test('past more silent sentinels than one try has time for', async () => {
    const silent = group.sentinels.slice(0, 2)
    for (const sentinel of silent) sentinel.freeze()
    onTestFinished(() => silent.forEach((sentinel) => sentinel.thaw()))
    const urls = [...silent, ...group.sentinels].map(({ url }) => url)
    const cache = testCache({ name: uniqueName(), tiers: [{ type: 'redis', sentinel: { name: group.name, urls } }] })
    await eventually(() => expect(cache.stats().tiers.redis.state).toBe('up'), 20_000)
  })

  test('leaves nothing open after close()', async () => {
    const script = `
      import { createCache } from ${JSON.stringify(new URL('../../src/index.ts', import.meta.url))}
      const cache = createCache({ name: 'exit', tiers: [{ type: 'redis', timeout: '5s', sentinel: ${JSON.stringify(settingsOf(group))} }] })
      console.log((await cache.set('key', 1)).synced)
      await cache.close()`
    const argv = ['--import', 'tsx', '--input-type', 'module', '--eval', script]
    expect((await promisify(execFile)(process.execPath, argv, { timeout: 25_000 })).stdout).toMatch('true')
  })
})

test('a failover to a lagging replica is followed by every kind of client, while the old master lives', async () => {
  const group = await SentinelGroup.start()
  onTestFinished(() => group.stop())
  const [master, replica] = group.members
  const connections = [
    { sentinel: settingsOf(group) },
    ...IOREDIS.map(({ Redis }) => ({ client: own(new Redis(clientOptionsOf(group))) })),
  ]
  const fleets = await Promise.all(connections.map((connection) => fleetOn(connection)))
  for (const { a } of fleets)
    await a.setMany([
      ['kept', 'old'],
      ['deleted', 'old'],
    ])
  await replica.catchUp(master)
  await replica.lag()
  for (const { a } of fleets) await a.delete('deleted')
  expect(await replica.admin.keys('*:/:deleted')).toHaveLength(3)

  // The sentinels cannot demote it, and so only their announcement tells the caches to leave.
  await master.admin.call('acl', 'setuser', 'default', '-slaveof', '-replicaof')
  await until('a failover begins', () => group.sentinels[0].admin.call('sentinel', 'failover', group.name))
  await group.master(master)
  await eventually(async () => expect(await replica.admin.keys('*:/:deleted')).toEqual([]))
  for (const { a, b } of fleets) {
    await eventually(async () => expect(await b.getMany(['kept', 'deleted'])).toEqual(['old', undefined]))
    await a.set('kept', 'new')
    await eventually(async () => expect(await b.get('kept')).toBe('new'))
  }
})
