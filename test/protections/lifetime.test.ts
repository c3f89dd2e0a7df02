import { describe, expect, it, vi } from 'vitest'
import type { EntryOptions } from '../../src/index.js'
import { testCache } from '../support/caches.js'
import { fakeTime, times } from '../support/in-step.js'

/** The least and the most life that `value` gets, over the whole range of chance. */
async function lifeRange(options: EntryOptions<any>, value: unknown = 'v') {
  fakeTime()
  const cache = testCache(options)
  const lives: unknown[] = []
  for (const chance of [0, 1 - 2 ** -53]) {
    const random = vi.spyOn(Math, 'random').mockReturnValue(chance)
    await cache.getOrSet(chance, () => value)
    random.mockRestore()
    lives.push((await cache.inspect(chance))?.remaining)
  }
  return (lives as number[]).sort((a, b) => a - b)
}

describe('jitter', () => {
  it.each<[EntryOptions, number, number]>([
    [{ ttl: 1000 }, 901, 1000],
    [{ ttl: 1000, jitter: 0.5 }, 501, 1000],
    [{ ttl: 1000, jitter: 0 }, 1000, 1000],
    [{ ttl: 1000, jitter: 1 }, 1, 1000],
    [{ ttl: 1000, jitter: { add: ['1s', '5s'] } }, 2000, 5999],
    [{ ttl: () => '1s' }, 901, 1000],
    [{ ttl: 'forever' }, Infinity, Infinity],
  ])('under %j gives %d to %d ms', async (options, least, most) => {
    expect(await lifeRange(options)).toEqual([least, most])
  })

  it('spreads entries that are stored together', async () => {
    fakeTime()
    const cache = testCache({ ttl: 100 })
    await cache.setMany(times(1000, (key) => [key, key]))
    const entries = await Promise.all(times(1000, (key) => cache.inspect(key)))
    expect(new Set(entries.map((entry) => entry?.remaining)).size).toBe(10)
  })
})

describe.each([null, undefined])('the absence %s', (absent) => {
  it.each<[EntryOptions<any>, number | undefined]>([
    [{}, 30_000],
    [{ nullTtl: '2m' }, 120_000],
    [{ ttl: '1s' }, 1000],
    [{ jitter: { add: ['1h', '2h'] } }, 30_000],
    [{ ttl: (row) => row.life, tags: (row) => [row.category] }, 30_000],
    [{ nullTtl: 0 }, undefined],
    [{ ttl: 0 }, undefined],
  ])('under %j lives %s ms', async (options, life) => {
    fakeTime()
    const cache = testCache({ jitter: 0, ...options })
    expect(await cache.getOrSet('k', () => absent)).toBe(absent)
    expect((await cache.inspect('k'))?.remaining).toBe(life)
    expect(await cache.getOrSet('k', () => 'loaded')).toBe(life ? absent : 'loaded')
  })
})

it('computes the ttl and the tags from the value', async () => {
  fakeTime()
  const cache = testCache({ jitter: 0, ttl: (token) => `${token.expiresIn}s`, tags: (token) => [token.user] })
  await cache.getOrSet('k', () => ({ expiresIn: 90, user: 'ada' }))
  expect(await cache.inspect('k')).toMatchObject({ remaining: 90_000, tags: ['ada'] })
})
