import { randomBytes } from 'node:crypto'
import { describe, expect, it, onTestFinished } from 'vitest'
import { memoryAndRedis, testCache, uniqueName, useRedis } from '../../support/caches.js'
import { gatedLoader } from '../../support/gate.js'
import { times } from '../../support/in-step.js'
import { TcpProxy } from '../../support/proxy.js'

const redis = useRedis()

describe('the calls of one tick', () => {
  /** The commands on the wire that name a key of `work`. Heartbeats name none. */
  async function commandsFor(work: (cache) => Promise<unknown>) {
    const proxy = await TcpProxy.start(redis.server.port)
    onTestFinished(() => proxy.stop())
    const [cache] = await redis.fleet(1, { tiers: memoryAndRedis(proxy.url, { timeout: '5s' }) })
    let sent = ''
    for (const pipe of proxy.commanders) {
      pipe.tap = (chunk, direction) => {
        if (direction === 'up') sent += chunk.toString('latin1')
      }
    }
    await work(cache)
    return sent.split(/\*\d+\r\n/).filter((command) => command.includes(':row-')).length
  }

  it.each([
    ['get', 1, (cache, key) => cache.get(key)],
    ['set', 1, (cache, key) => cache.set(key, 1)],
    ['delete', 1, (cache, key) => cache.delete(key)],
    ['deleteByTag', 1, (cache, key) => cache.deleteByTag(`tag:${key}`)],
    ['getOrSet', 2, (cache, key) => cache.getOrSet(key, async () => 1)],
  ])('to %s, in any namespaces, become %i command(s)', async (_, commands, call) => {
    const work = (cache) => Promise.all(times(32, (n) => call(cache.namespace(`n${n % 4}`), `row-${n}`)))
    expect(await commandsFor(work)).toBe(commands)
  })

  it('go in two when there are enough for Redis to start on', async () => {
    expect(await commandsFor((cache) => Promise.all(times(100, (n) => cache.get(`row-${n}`))))).toBe(2)
  })

  it('keep their own values when large and small ones, fills and expiries are mixed', async () => {
    const name = uniqueName()
    const [writer, reader] = await redis.fleet(2, { name, tiers: memoryAndRedis(redis.server.url, { timeout: '5s' }) })
    const sizes = [0, 1, 1021, 1022, 1023, 5000, 70_000, 200_000]
    const valueOf = (n: number) => (n % 7 === 0 ? '*' : `${n % 10}`.repeat(sizes[n % sizes.length]))
    const loaders = times(30, () => gatedLoader())
    const loads = loaders.map(({ load }, n) => writer.getOrSet(`load${n}`, load))
    await Promise.all(loaders.map(({ began }) => began))
    const writes = times(30, async (n) => {
      loaders[n].finish(valueOf(n))
      await Promise.all([writer.set(`set${n}`, valueOf(n)), writer.expire(`other${n}`)])
    })
    await Promise.all([...loads, ...writes])
    for (const kind of ['load', 'set'])
      expect(await reader.getMany(times(30, (n) => `${kind}${n}`))).toEqual(times(30, valueOf))
  })

  it('are not stopped by one that Redis refuses', async () => {
    const { admin, port } = redis.server
    await admin.acl('SETUSER', 'narrow', 'on', '>word', '~part:/#*', '~part:/:open*', '&*', '+@all')
    const tiers = memoryAndRedis(`redis://narrow:word@127.0.0.1:${port}`, { timeout: '5s' })
    const cache = testCache({ name: 'part', tiers })
    cache.on('error', () => {})
    await cache.ready()
    const results = await Promise.all(['open1', 'shut1', 'shut2', 'open2'].map((key) => cache.set(key, `of ${key}`)))
    expect(results.map(({ synced }) => synced)).toEqual([true, false, false, true])
    expect(await admin.get('part:/:open2')).toMatch(/"of open2"$/)
  })

  it('go in a few chunks when they are many', async () => {
    const commands = await commandsFor((cache) => Promise.all(times(2000, (n) => cache.get(`row-${n}`))))
    expect(commands).toBeGreaterThan(1)
    expect(commands).toBeLessThanOrEqual(10)
  })
})

describe('compressAbove', () => {
  async function pair() {
    const name = uniqueName()
    const [writer] = await redis.fleet(1, {
      name,
      tiers: memoryAndRedis(redis.server.url, { timeout: '5s', compressAbove: '1kB' }),
    })
    const [reader] = await redis.fleet(1, {
      name,
      tiers: memoryAndRedis(redis.server.url, { timeout: '5s', compressAbove: false }),
    })
    return { writer, reader, stored: async (key: string) => (await redis.server.admin.getBuffer(`${name}:/:${key}`))! }
  }
  const large = { at: new Date(1), text: 'é\ud800 row\n'.repeat(10_000) }

  it('shrinks large values, set or loaded, and any process reads them', async () => {
    const { writer, reader, stored } = await pair()
    const noise = randomBytes(50_000)
    await Promise.all([
      writer.set('set', large),
      writer.getOrSet('loaded', () => large),
      writer.set('small', 'plain'),
      writer.set('noise', noise),
    ])
    expect(await reader.getMany(['set', 'loaded', 'small', 'noise'])).toEqual([large, large, 'plain', noise])
    for (const key of ['set', 'loaded']) expect((await stored(key)).length).toBeLessThan(5000)
    expect(String(await stored('small'))).toContain('"plain"')
    await reader.set('plain', large)
    expect((await stored('plain')).length).toBeGreaterThan(100_000)
  })

  it.each(['set', 'delete', 'clear'])('lets no value that is being compressed land after a later %s', async (call) => {
    const { writer, reader } = await pair()
    await Promise.all([writer.set('k', large), writer[call]('k', 'later')])
    expect(await reader.get('k')).toBe(call === 'set' ? 'later' : undefined)
  })
})
