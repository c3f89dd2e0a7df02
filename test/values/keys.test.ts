import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { childPath, idOf, keyOfId, pathOfId, prefixOf, ROOT_PATH } from '../../src/values/keys.js'
import { testCache, uniqueName, useRedis } from '../support/caches.js'
import { heard } from '../support/in-step.js'
import { anyText } from '../support/storable.js'

const redis = useRedis()

const HOSTILE = [
  ...'{a} { %7b % %25 a\nb a%0ab a b A a\r * [a-z] ? \\ \0 a:b a/b / : # /# " $&'.split(' '),
  ...'\ud800 \udc00 %ud800 \ufffd 😀 é e\u0301 __proto__ constructor toString'.split(' '),
  'a b',
]

it('gives each name, path and key bytes of its own, and reads them back', () => {
  const owners = new Map<string, string>()
  const name = anyText.filter(Boolean)
  const property = fc.property(name, fc.array(name, { maxLength: 2 }), anyText, (cache, names, key) => {
    const path = names.reduce(childPath, ROOT_PATH)
    const id = idOf(path, key)
    const stored = Buffer.from(prefixOf(cache) + id).toString()
    const owner = JSON.stringify([cache, names, key])
    expect([pathOfId(id), keyOfId(id), stored]).toEqual([path, key, prefixOf(cache) + id])
    expect(stored).not.toMatch(/[{\n]/)
    expect(owners.get(stored) ?? owner).toBe(owner)
    owners.set(stored, owner)
  })
  fc.assert(property, { seed: 1, numRuns: 3000 })
})

describe('hostile text stays apart, and its invalidation reaches another process,', () => {
  const ROLES = {
    key: {
      load: (cache, text, value) => cache.getOrSet(text, () => value),
      remove: (cache, text) => cache.delete(text),
    },
    tag: {
      load: (cache, text, value) => cache.getOrSet(HOSTILE.indexOf(text), () => value, { tags: [text] }),
      remove: (cache, text) => cache.deleteByTag(text),
    },
    namespace: {
      load: (cache, text, value) => cache.namespace(text).getOrSet('k', () => value),
      remove: (cache, text) => cache.namespace(text).clear(),
    },
  }
  it.each(Object.keys(ROLES))('as a %s', async (role) => {
    const { load, remove } = ROLES[role]
    const [a, b] = await redis.fleet(2)
    for (const text of HOSTILE) await load(a, text, text)
    const readAll = (fallback) => Promise.all(HOSTILE.map((text) => load(b, text, fallback(text))))
    expect(await readAll(() => 'missed')).toEqual(HOSTILE)
    for (const text of HOSTILE) {
      await remove(a, text)
      await heard(a, b)
      expect(await readAll(() => 'missed')).toEqual(HOSTILE.map((other) => (other === text ? 'missed' : other)))
      await b.clear()
      await heard(b, a)
      await readAll((other) => other)
    }
    expect([...a.errors, ...b.errors]).toEqual([])
  })

  it('as the name of a cache', async () => {
    const stem = uniqueName()
    const names = ['', ':', ':/', ':/n', '*', '?', '[', '\\', '{x}', '\nx', '\ud800', '\udc00', '%', ' x'].map(
      (end) => stem + end,
    )
    const fleets = await Promise.all(names.map((name) => redis.fleet(2, { name })))
    for (const [index, [a]] of fleets.entries()) await a.getOrSet('k', () => index)
    for (const [index, [a, b]] of fleets.entries()) {
      expect(await b.get('k')).toBe(index)
      await a.clear()
      await heard(a, b)
      expect([await b.get('k'), a.errors]).toEqual([undefined, []])
    }
  })
})

it('takes the empty string, and a number as its text', async () => {
  const [a, b] = await redis.fleet(2)
  for (const key of ['', 1, -0, 1.5, 1e21]) await a.set(key, `${key}`)
  for (const cache of [a, b]) {
    for (const key of ['', '1', '0', '1.5', '1e+21']) expect(await cache.get(key)).toBe(key)
  }
})

it('takes a key of 8 KiB, and no more', async () => {
  const [a, b] = await redis.fleet(2)
  await a.set('é'.repeat(4096), 1)
  expect(await b.get('é'.repeat(4096))).toBe(1)
  await expect(a.get(`${'é'.repeat(4096)}x`)).rejects.toThrow(/^The key .{1,250} is over 8 KiB: shorten it with keyOf/)
})

it.each([undefined, null, Number.NaN, Infinity, 1n, true, { id: 1 }, [1], Symbol('s')])(
  'refuses the key %o in every call',
  async (given) => {
    const key = given as never
    const cache = testCache()
    await cache.set(String(key), 'the value of its text')
    const calls = [
      cache.get(key),
      cache.has(key),
      cache.inspect(key),
      cache.set(key, 1),
      cache.delete(key),
      cache.expire(key),
      cache.getOrSet(key, () => 1),
    ]
    const refused = {
      status: 'rejected',
      reason: { code: 'INVALID_ARGUMENT', message: expect.stringContaining('keyOf') },
    }
    expect(await Promise.allSettled(calls)).toMatchObject(calls.map(() => refused))
    expect(() => cache.peek(key)).toThrow('keyOf')
  },
)
