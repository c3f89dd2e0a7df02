import { expect, it, vi } from 'vitest'
import { keyOf } from '../../src/index.js'
import { testCache } from '../support/caches.js'
import { fakeTime } from '../support/in-step.js'

it('caches by key, with its options, in the cache that others can invalidate', async () => {
  fakeTime()
  const cache = testCache({ jitter: 0 })
  const add = vi.fn((a: number, b: number) => a + b)
  const sum = cache.wrap(add, { key: keyOf, ttl: '2s', tags: (total) => [`total:${total}`] })
  expect(await Promise.all([sum(1, 2), sum(1, 2), sum(2, 2)])).toEqual([3, 3, 4])
  expect(await cache.inspect(keyOf(1, 2))).toMatchObject({ remaining: 2000, tags: ['total:3'] })
  await cache.delete(keyOf(1, 2))
  await Promise.all([sum(1, 2), sum(2, 2)])
  expect(add.mock.calls).toEqual([
    [1, 2],
    [2, 2],
    [1, 2],
  ])
})

it('passes `this` to the function, to key and to when', async () => {
  let calls = 0
  const find = testCache().wrap(
    function (this: { tenant: string }) {
      return `${this.tenant}${++calls}`
    },
    {
      key() {
        return this.tenant
      },
      when() {
        return this.tenant !== 'live'
      },
    },
  )
  const results: string[] = []
  for (const tenant of ['a', 'b', 'a', 'live', 'live']) results.push(await find.call({ tenant }))
  expect(results).toEqual(['a1', 'b2', 'a1', 'live3', 'live4'])
})

it('rejects, and never throws, if the function, key or when fails', async () => {
  const cache = testCache()
  const fail = () => JSON.parse('{')
  const key = () => 1
  for (const wrapped of [
    cache.wrap(fail, { key }),
    cache.wrap(fail, { key, when: () => false }),
    cache.wrap(key, { key: fail }),
    cache.wrap(key, { key, when: fail }),
  ]) {
    await expect(wrapped()).rejects.toBeInstanceOf(SyntaxError)
  }
})

it('refuses a key that is no key, so that calls never share "undefined"', async () => {
  const find = testCache().wrap((user: any) => user, { key: (user) => user.ID })
  await expect(find({ id: 1 })).rejects.toThrow('not undefined')
})

it('refuses an async when, whose promise would always count as true', async () => {
  const find = testCache().wrap(() => 'private', { key: () => 1, when: (async () => false) as never })
  await expect(find()).rejects.toThrow('`when` gave a promise')
})

it('checks its arguments when it is defined', () => {
  const cache: any = testCache()
  const key = () => 1
  expect(() => cache.wrap(key)).toThrow('key must be a function')
  expect(() => cache.wrap(key, { key: 'id' })).toThrow('{ key: (id) => id }')
  expect(() => cache.wrap(key, { key, when: true })).toThrow('when must be a function')
  expect(() => cache.wrap(undefined, { key })).toThrow('What is wrapped must be a function')
})
