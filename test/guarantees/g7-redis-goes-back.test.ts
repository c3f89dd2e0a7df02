import { copyFileSync, cpSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it, vi } from 'vitest'
import { eventually } from '../support/caches.js'
import type { RedisServer } from '../support/redis-server.js'
import { heardFrom, invalidations, keysUpTo, noticedOutage, PATIENT, recovered, rig } from '../support/rig.js'

/** Two caches that have "k" (tagged "t") in the namespace "n", and a bystander. */
async function pair(...args: string[]) {
  const { server, node } = await rig(...args)
  const [a, b] = [await node({}, PATIENT), await node({}, PATIENT)]
  await a.namespace('n').set('k', 'old', { tags: ['t'] })
  await a.set('bystander', 'kept')
  await heardFrom(a, b)
  await b.namespace('n').get('k')
  await b.get('bystander')

  async function restart(signal?: NodeJS.Signals, meanwhile = () => {}) {
    await server.kill(signal)
    for (const cache of [a, b]) await noticedOutage(cache)
    meanwhile()
    await server.up()
    for (const cache of [a, b]) await recovered(cache)
  }

  /** What each cache, and one that starts now, finds for "k" and for the bystander. */
  async function views() {
    await heardFrom(a, b)
    const caches = [a, b, await node({}, PATIENT)]
    return Promise.all(caches.map(async (cache) => [await cache.namespace('n').get('k'), await cache.get('bystander')]))
  }
  return { server, node, a, b, restart, views }
}

function inDirectory(server: RedisServer, name: string) {
  return join(server.dir, name)
}

describe('a restart from an older snapshot', () => {
  it.each(Object.keys(invalidations))('does not undo a %s, and keeps the rest', async (name) => {
    const { server, a, restart, views } = await pair()
    await server.admin.save()
    expect(await invalidations[name](a.namespace('n'))).toEqual({ synced: true })
    await restart()
    for (const [value, bystander] of await views()) {
      expect(value).not.toBe('old')
      expect(bystander).toBe('kept')
    }
  })

  it('shows the old value to the process that invalidated it at no moment', async () => {
    const { server, a } = await pair()
    await server.admin.save()
    await a.namespace('n').delete('k')
    await server.kill()
    await noticedOutage(a)
    const starting = server.up()
    for (let settled = 0; settled < 20; settled += a.stats().tiers.redis.state === 'up' ? 1 : 0) {
      expect(await a.namespace('n').get('k')).toBeUndefined()
      await new Promise(setImmediate)
    }
    await starting
  })

  it('does not let an expire stand in for the delete that it finds to be lost', async () => {
    const { server, a } = await pair()
    await a.set('k', 'old', { staleWhileRevalidate: '1h' })
    const snapshot = server.admin.multi()
    for (const key of await server.admin.keys('*'))
      snapshot.restore(key, 60_000, await server.admin.dumpBuffer(key), 'REPLACE')
    await a.delete('k')
    // With no restart the connection stays, so the expire's own reply is the first sign.
    await snapshot.exec()
    await a.expire('k')
    await eventually(async () => expect(await server.admin.keys('*:/:k')).toEqual([]))
  })

  it('is noticed again when it happens twice', async () => {
    const { server, a, restart, views } = await pair()
    await server.admin.save()
    await a.namespace('n').delete('k')
    await restart()
    await restart()
    expect(await views()).toEqual(Array(3).fill([undefined, 'kept']))
  })

  it('is noticed by a process that started after the snapshot', async () => {
    const { server, node, restart, views } = await pair()
    await server.admin.save()
    const late = await node({}, PATIENT)
    await late.namespace('n').delete('k')
    await restart()
    await recovered(late)
    expect(await views()).toEqual(Array(3).fill([undefined, 'kept']))
  })

  it('becomes a clear if more was lost than a process remembers', async () => {
    const { server, a, restart, views } = await pair()
    await server.admin.save()
    await a.namespace('n').delete('k')
    await a.deleteMany(keysUpTo(23_000))
    await restart()
    expect(await views()).toEqual(Array(3).fill([undefined, undefined]))
  })

  it('does not undo a FLUSHALL, nor what was invalidated after it', async () => {
    const { server, a, restart, views } = await pair()
    const [dump, copy] = [inDirectory(server, 'dump.rdb'), inDirectory(server, 'copy')]
    await server.admin.save()
    copyFileSync(dump, copy)
    await server.admin.flushall()
    await a.namespace('n').deleteByTag('t')
    await restart('SIGKILL', () => copyFileSync(copy, dump))
    expect(await views()).toEqual(Array(3).fill([undefined, undefined]))
  })

  it('does not undo disable({ everywhere: true })', async () => {
    const { server, node, a, restart } = await pair()
    await server.admin.save()
    await a.namespace('n').disable({ everywhere: true })
    await restart()
    expect((await node({}, PATIENT)).namespace('n').enabled).toBe(false)
  })
})

describe('a restart from the append-only file', () => {
  const AOF = ['--appendonly', 'yes', '--appendfsync', 'always']

  it('keeps both the entries and the invalidations', async () => {
    const { a, b, restart, views } = await pair(...AOF)
    await a.deleteByTag('t')
    await heardFrom(a, b)
    await restart()
    expect(b.peek('bystander')).toBe('kept')
    expect(await views()).toEqual(Array(3).fill([undefined, 'kept']))
  })

  it('does not undo an invalidation in a tail that was never written', async () => {
    const { server, a, restart, views } = await pair(...AOF)
    const copy = `${server.dir}-copy`
    cpSync(server.dir, copy, { recursive: true })
    await a.namespace('n').delete('k')
    await restart('SIGKILL', () => cpSync(copy, server.dir, { recursive: true }))
    rmSync(copy, { recursive: true })
    expect(await views()).toEqual(Array(3).fill([undefined, 'kept']))
  })
})

describe('a clean restart', () => {
  it('keeps memory and Redis warm', async () => {
    const { a, b, restart, views } = await pair('--save', '3600', '1')
    await restart('SIGTERM')
    expect([a.peek('bystander'), b.namespace('n').peek('k')]).toEqual(['kept', 'old'])
    expect(await views()).toEqual(Array(3).fill(['old', 'kept']))
  })
})

describe('losing everything', () => {
  it.each(['a restart with no persistence', 'FLUSHALL'])('by %s causes only misses', async (how) => {
    const { server, a, b, restart } = await pair()
    await (how === 'FLUSHALL' ? server.admin.flushall() : restart())
    await a.deleteByTag('t')
    await heardFrom(a, b)
    await heardFrom(b, a)
    const loader = vi.fn(() => 'new')
    for (const cache of [b, a]) expect(await cache.namespace('n').getOrSet('k', loader)).toBe('new')
    expect(loader).toHaveBeenCalledTimes(1)
  })

  it('ends the lease of a load under way', async () => {
    const { server, a, views } = await pair()
    await a.namespace('n').delete('k')
    expect(await a.namespace('n').getOrSet('k', () => server.admin.flushall())).toBe('OK')
    expect((await views()).map(([value]) => value)).toEqual([undefined, undefined, undefined])
  })
})

describe("a server's clock that is set back", () => {
  it('invalidates every entry, since each would seem younger than it is', async () => {
    const { server, b, views } = await pair()
    // To the server, this is the same as a last heartbeat that lies an hour ahead.
    await server.admin.zadd('app:/#{0}ledger', -(Date.now() + 3_600_000), 'time')
    await eventually(() => expect(b.peek('bystander')).toBeUndefined())
    await eventually(async () => expect(await views()).toEqual(Array(3).fill([undefined, undefined])))
  })
})

describe('the eviction of', () => {
  it('the ledger revives no entry that a tag had invalidated', async () => {
    const { server, a, views } = await pair()
    const bytes = await server.admin.getBuffer('app:/n:k')
    await a.deleteByTag('t')
    await server.admin.multi().del('app:/#{0}ledger').set('app:/n:k', bytes!).exec()
    expect((await views()).map(([value]) => value)).toEqual([undefined, undefined, undefined])
  })

  it.each(['feed', 'witness:*'])('the %s costs no entry', async (name) => {
    const { server, views } = await pair()
    expect(await server.admin.del(await server.admin.keys(`app:/#{0}${name}`))).toBeGreaterThan(0)
    expect(await views()).toEqual(Array(3).fill(['old', 'kept']))
  })
})
