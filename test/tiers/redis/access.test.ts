import { readFileSync } from 'node:fs'
import { inspect } from 'node:util'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { createCache } from '../../../src/index.js'
import { eventually, memoryAndRedis, testCache } from '../../support/caches.js'
import { RedisCluster } from '../../support/cluster.js'
import type { RedisServer } from '../../support/redis-server.js'
import { heardFrom, keysUpTo, leap, messagesOf, noticedOutage, PATIENT, recovered, rig } from '../../support/rig.js'

const SECRET = 'hunter2-secret'

function login(server: RedisServer, user: string, database = '') {
  return {
    name: 'shop',
    tiers: memoryAndRedis(`redis://${user}:${SECRET}@127.0.0.1:${server.port}${database}`, PATIENT),
  }
}

function addUser(server: RedisServer, ...rules: string[]) {
  return server.admin.acl('SETUSER', 'shop', 'on', `>${SECRET}`, '~*', '&*', '+@all', ...rules)
}

const MANUAL = readFileSync(new URL('../../../docs/redis.md', import.meta.url), 'utf8')
const RULES = /^ACL SETUSER ([^`]+)/m.exec(MANUAL)![1].replace('>PASSWORD', `>${SECRET}`).trim().split(/\s+/)
const CLUSTER_RULES = /Cluster also needs\s+`([^`]+)`/.exec(MANUAL)![1].split(' ')

async function serverByTheManual() {
  const { server } = await rig()
  await server.admin.call('ACL', 'SETUSER', ...RULES)
  await server.admin.select(1)
  return { servers: [server], config: login(server, 'shop', '/1') }
}

async function clusterByTheManual() {
  const cluster = await RedisCluster.start({ replicas: false })
  onTestFinished(() => cluster.stop())
  for (const { admin } of cluster.members) await admin.call('ACL', 'SETUSER', ...RULES, ...CLUSTER_RULES)
  const tiers = [{ type: 'memory' }, { type: 'redis', cluster: cluster.urls(`shop:${SECRET}@`), ...PATIENT }] as const
  return { servers: cluster.members, config: { name: 'shop', tiers } }
}

describe('a password', () => {
  it.each([
    ['that is wrong', ['--requirepass', 'other'], '', /WRONGPASS/],
    ['of an unknown user', [], 'nobody', /WRONGPASS/],
    ['for a server with no AUTH command', ['--rename-command', 'AUTH', ''], '', /unknown command/],
  ])('%s gives a clear error, and shows in no error, event or warning', async (_, args, user, cause) => {
    const { server } = await rig(...args)
    const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {})
    onTestFinished(() => warn.mockRestore())
    const heard = testCache(login(server, user))
    const unheard = createCache(login(server, user))
    onTestFinished(() => unheard.close())

    const refusal = await heard.ready().catch((error) => error)
    expect(refusal.message).toMatch(cause)
    expect(await unheard.getOrSet('k', () => 'loaded')).toBe('loaded')
    expect(await heard.delete('k')).toEqual({ synced: false })
    expect(messagesOf(heard)).toMatch(cause)
    expect(warn).toHaveBeenCalledExactlyOnceWith(expect.stringMatching(cause), expect.anything())
    const everything = [refusal, heard.errors, warn.mock.calls, heard.stats()]
    expect(inspect(everything, { depth: 20, showHidden: true })).not.toContain(SECRET)
  })

  it('that is missing gives a clear error', async () => {
    const { server } = await rig('--requirepass', SECRET)
    const cache = testCache({ name: 'shop', tiers: memoryAndRedis(server.url, PATIENT) })
    await expect(cache.ready()).rejects.toThrow(/NOAUTH|unauthenticated/)
  })

  it('that becomes right needs no restart', async () => {
    const { server } = await rig()
    const cache = testCache(login(server, 'shop'))
    await expect(cache.ready()).rejects.toThrow(/WRONGPASS/)
    await addUser(server)
    await recovered(cache)
  })
})

describe('an ACL user', () => {
  it.each(['resetchannels', '-subscribe', '-publish', '-@pubsub'])(
    'with %s gets a clear error, and never an old value past maxLag',
    async (rule) => {
      const { server } = await rig()
      await addUser(server, rule)
      const writer = testCache({ name: 'shop', tiers: memoryAndRedis(server.url, PATIENT) })
      const cache = testCache(login(server, 'shop'))
      await expect(cache.ready()).rejects.toThrow(/may not use pub\/sub.*grant \+subscribe \+publish &shop:\*/)
      expect(cache.stats().tiers.redis.state).toBe('down')

      expect(await cache.getOrSet('k', () => 'old')).toBe('old')
      await writer.delete('k')
      leap(5000)
      expect(await cache.getOrSet('k', () => 'new')).toBe('new')
      // One that may publish still tells the others, and one that may not says so.
      expect(await cache.delete('k')).toEqual({ synced: rule === '-subscribe' })
    },
  )

  it('that loses pub/sub while it runs gets the same error', async () => {
    const { server } = await rig()
    await addUser(server)
    const cache = testCache(login(server, 'shop'))
    await cache.ready()
    await server.admin.acl('SETUSER', 'shop', 'resetchannels')
    await noticedOutage(cache)
    await eventually(() => expect(messagesOf(cache)).toMatch(/may not use pub\/sub/))
  })

  it.each(['one server', 'a Cluster'])(
    'with the rights that the manual lists can do everything on %s',
    async (where) => {
      const { servers, config } = await (where === 'a Cluster' ? clusterByTheManual() : serverByTheManual())
      const [a, b] = [1, 2].map(() => testCache({ ...config, staleIfError: '1m' }))
      const bloom = { capacity: 100, keys: () => ['known'] }
      const [filtered, mirror] = [a, b].map((cache) => cache.namespace('filtered', { bloom }))
      await Promise.all([a.ready(), b.ready()])

      const slow = () => new Promise((resolve) => setTimeout(resolve, 50, 'v'))
      expect(await Promise.all([a, b].map((cache) => cache.getOrSet('k', slow, { tags: ['t'] })))).toEqual(['v', 'v'])
      const results = [
        await a.expire('k'),
        await a.setMany(keysUpTo(3).map((key) => [key, 1])),
        await a.delete('k0'),
        await filtered.set('added', 1),
        await a.disable({ everywhere: true }),
        await a.enable({ everywhere: true }),
      ]
      await heardFrom(a, b)
      await eventually(async () => expect(await b.get('k2')).toBe(1))
      expect(await a.getOrSet('k', () => 'again')).toBe('again')
      await filtered.bloom.rebuild()
      await eventually(async () => expect(await mirror.getOrSet(`${Math.random()}`, () => 1)).toBeNull())
      results.push(await a.deleteByTag('t'), await a.clear())
      expect(results).toEqual(Array(8).fill({ synced: true }))
      for (const { admin } of servers)
        await eventually(async () => expect(await admin.keys('shop:/:k*')).toEqual([]), 20_000)
      await Promise.all([a.close(), b.close()])

      expect([...a.errors, ...b.errors]).toEqual([])
      for (const { admin } of servers) expect(await admin.acl('LOG')).toEqual([])
    },
  )
})

describe('a Redis that is loading its snapshot', () => {
  it('is a miss until it has loaded, and then has its entries', async () => {
    const { server, node } = await rig('--rdbcompression', 'no')
    const cache = await node({}, PATIENT)
    await cache.setMany(keysUpTo(2).map((key) => [key, 'old']))
    // While it loads, it answers after every 2 MB.
    await Promise.all(keysUpTo(60, 'filler').map((key) => server.admin.setrange(key, 700_000, 'x')))
    await server.admin.save()
    await server.kill()
    server.args = ['--key-load-delay', '200000']
    await server.up(/Loading RDB/)
    await eventually(() => expect(messagesOf(cache)).toMatch(/LOADING/))
    expect(await cache.getOrSet('new', () => 'loaded')).toBe('loaded')
    expect(await cache.delete('k0')).toEqual({ synced: false })

    await server.kill()
    server.args = []
    await server.up()
    await recovered(cache)
    expect(await (await node({}, PATIENT)).getMany(['k0', 'k1'])).toEqual([undefined, 'old'])
  })
})
