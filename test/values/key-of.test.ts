import { parse } from 'node:querystring'
import { inspect } from 'node:util'
import fc from 'fast-check'
import { expect, it } from 'vitest'
import { keyOf } from '../../src/index.js'
import { checkKey } from '../../src/values/keys.js'
import { storable } from '../support/storable.js'

it('tells apart arguments that JSON or joining would confuse', () => {
  const singles = [
    [1, '1', 1n, [1], new Set([1]), new Set([2]), new Map([[1, 2]]), new Map([[2, 1]]), [[1, 2]], { 1: 2 }, 2n],
    [null, undefined, 'null', Number.NaN, Infinity, 0, -0, false, '', [], {}, new Set(), new Map(), { a: undefined }],
    [new Date(0), new Date(0).toJSON(), { $: 'Date', v: 0 }, 'Date<0>', Buffer.from('a'), new Uint8Array([97]), 'YQ=='],
    ['a,b', 'a","b', ['a', 'b'], ['b', 'a'], '\ud800', '\ud801', '\ufffd'],
  ].flat()
  const calls: unknown[][] = [[], ['a', 'b'], ['a', 'b', undefined], ...singles.map((value) => [value])]
  expect(new Set(calls.map((parts) => keyOf(...parts))).size).toBe(calls.length)
})

it('ignores the order of properties, entries and members, and a missing prototype', () => {
  const entries: [string, unknown][] = Object.entries({ a: '1', b: '2', $: '3' })
  for (const make of [Object.fromEntries, (pairs) => new Map(pairs), (pairs) => new Set(pairs)]) {
    for (const some of [entries, entries.slice(0, 2)])
      expect(keyOf([make(some)])).toBe(keyOf([make(some.toReversed())]))
  }
  expect(keyOf(parse('b=2&a=1'))).toBe(keyOf({ a: '1', b: '2' }))
})

it('never gives different values one key', () => {
  const seen = new Map<string, string>()
  const property = fc.property(fc.array(storable, { maxLength: 2 }), (parts) => {
    const key = checkKey(keyOf(...parts))
    const shown = inspect(parts, { depth: null, sorted: true, breakLength: Infinity, compact: true }).replaceAll(
      '[Object: null prototype] ',
      '',
    )
    expect(seen.get(key) ?? shown).toBe(shown)
    seen.set(key, shown)
  })
  fc.assert(property, { seed: 1, numRuns: 3000 })
})

it('spells keys the same in every release, since they are stored', () => {
  expect(keyOf('search', { text: 'saw', page: 2 }, new Set([2n]))).toBe(
    '"search",("page":2,"text":"saw"),Set<bigint<"2">>',
  )
})

it('shortens long arguments to a digest', () => {
  const [a, b] = ['a', 'b'].map((end) => keyOf('x'.repeat(100_000) + end))
  expect(a).toMatch(/^#[\w-]{43}$/)
  expect(a).not.toBe(b)
})

it('throws on what it cannot tell apart, and says where', () => {
  const cycle: unknown[] = []
  cycle.push(cycle)
  expect(() => keyOf(1, { sort: () => 1 })).toThrow('parts[1].sort is a function. Pass the plain data')
  expect(() => keyOf(new URL('file:///a'))).toThrow('parts[0] is an instance of "URL". Pass')
  expect(() => keyOf(Symbol('s'))).toThrow('parts[0] is a symbol')
  expect(() => keyOf(cycle)).toThrow('refers back')
  const broken = Object.defineProperty({}, 'x', { enumerable: true, get: () => BigInt('no number') })
  expect(() => keyOf(broken)).toThrow('no number')
})
