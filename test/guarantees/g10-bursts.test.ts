import { describe, expect, it } from 'vitest'
import { eventually, memoryAndRedis, testCache } from '../support/caches.js'
import { blockEventLoop, keysUpTo, PATIENT, rig } from '../support/rig.js'

/** A cache that is `delay` ms each way from a healthy Redis, in which "k" is old and has the tag "t". */
async function distant(delay: number) {
  const { server, node } = await rig()
  const writer = await node({}, { timeout: '20s' })
  await writer.deleteByTag('loads the script')
  await writer.set('k', 'old', { tags: ['t'] })
  writer.proxy.delay = delay
  const stored = () => testCache({ name: 'app', tiers: memoryAndRedis(server.url, PATIENT) }).get('k')
  return { server, writer, stored }
}

describe('close delivers a burst that takes over a second to land', () => {
  it.each([
    ['delete', (cache) => [...keysUpTo(16_000), 'k'].map((key) => cache.delete(key))],
    ['deleteMany', (cache) => [cache.deleteMany([...keysUpTo(7000), 'k'])]],
    ['deleteByTag', (cache) => [...keysUpTo(2000), 't'].map((tag) => cache.deleteByTag([tag, ...keysUpTo(50, tag)]))],
  ])('of %s', async (_, burst) => {
    const { writer, stored } = await distant(100)
    const calls = burst(writer)
    await writer.close()
    expect((await Promise.all(calls)).filter(({ synced }) => !synced).length).toBe(0)
    expect(await stored()).toBeUndefined()
  })

  it('because the event loop is blocked', async () => {
    const { writer, stored } = await distant(0)
    const ending = Promise.all([writer.deleteMany([...keysUpTo(3000), 'k']), writer.close()])
    writer.proxy.delay = 20
    blockEventLoop(1200)
    expect([(await ending)[0], await stored()]).toEqual([{ synced: true }, undefined])
  })
})

it.each([
  ['many calls', (cache) => keysUpTo(500).map((tag) => cache.deleteByTag(keysUpTo(20, `${tag}-`)))],
  ['one call', (cache) => [cache.deleteByTag(keysUpTo(10_000))]],
])('the 10,000 tags of %s, and a clear behind them, go out without waiting for a reply', async (_, burst) => {
  const { server, writer, stored } = await distant(0)
  const [ledger] = await server.admin.keys('app:*ledger*')
  const marks = () => server.admin.zcount(ledger, 0, '+inf')
  const before = await marks()
  for (const pipe of writer.proxy.pipes) pipe.set('hold', 'down')
  const calls = [...burst(writer), writer.clear()]
  await eventually(async () => expect(await marks()).toBe(before + 10_001))
  expect(await stored()).toBeUndefined()
  writer.proxy.heal()
  expect((await Promise.all(calls)).every(({ synced }) => synced)).toBe(true)
})

it('a deleteByTag is not synced if only its first commands land', async () => {
  const { writer } = await distant(0)
  writer.proxy.tap = (_, chunk, direction) => {
    if (direction === 'up' && /k199\d\d/.test(String(chunk))) writer.proxy.cut()
  }
  expect(await writer.deleteByTag(keysUpTo(20_000))).toEqual({ synced: false })
  expect(writer.stats().tiers.redis.held).toBeGreaterThanOrEqual(20_000)
})
