import { inspect } from 'node:util'
import { runInNewContext } from 'node:vm'
import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { Kinds } from '../../src/values/kinds.js'
import { pack } from '../../src/values/pack.js'
import { unpack } from '../../src/values/unpack.js'
import { storable } from '../support/storable.js'

const kinds = new Kinds()
const packed = (value: unknown, limit = 2 ** 24) => pack(value, kinds, limit)
const throughText = (value: unknown): any => unpack(JSON.parse(JSON.stringify(packed(value))), kinds)
// It shows types, prototypes and order, and is equal for invalid Dates.
const shown = (value: unknown) => inspect(value, { depth: null })

function nested(depth: number, wrap: (inner: unknown) => unknown) {
  let value: unknown = 1
  for (let level = 0; level < depth; level++) value = wrap(value)
  return value
}

it('rebuilds any storable value, from its tree and from its text', () => {
  const property = fc.property(storable, (value) => {
    const before = shown(value)
    expect([unpack(packed(value), kinds), throughText(value), value].map(shown)).toEqual([before, before, before])
  })
  fc.assert(property, { seed: 1, numRuns: 1500 })
})

it('keeps "__proto__" a field', () => {
  const copy = throughText(JSON.parse('{"__proto__":{"admin":true}}'))
  expect([copy.admin, Object.keys(copy), Object.getPrototypeOf(copy)]).toEqual([
    undefined,
    ['__proto__'],
    Object.prototype,
  ])
})

it('stores only the bytes that a view shows', () => {
  const view = new Uint16Array([1, 2, 3, 4]).subarray(1, 3)
  expect(new Uint16Array(throughText(view).buffer)).toEqual(new Uint16Array([2, 3]))
})

it('takes built-in types from another realm, as Jest makes them', () => {
  const foreign = runInNewContext('({ list: [new Date(5)], map: new Map([[1, new Uint8Array(1)]]) })')
  expect(throughText(foreign)).toStrictEqual({ list: [new Date(5)], map: new Map([[1, new Uint8Array(1)]]) })
})

it('copies an object that appears twice, which is no cycle', () => {
  const part = { n: 1 }
  expect(throughText([part, part])).toEqual([part, part])
})

describe('refuses, naming the path and the fix,', () => {
  class Order {}
  const cycle: any = { child: {} }
  cycle.child.parent = cycle
  it.each<[string, unknown, RegExp]>([
    ['a function', { items: [{ total() {} }] }, /value\.items\[0\]\.total is a function: leave it out/],
    ['a symbol', { 'odd name': Symbol('s') }, /value\["odd name"\] is a symbol/],
    ['a symbol as a key', { [Symbol('s')]: 1 }, /value has a symbol as a key/],
    ['a class', { order: new Order() }, /value\.order is an instance of "Order": register it under `classes`/],
    ['a subclass of a built-in', new (class Rows extends Array {})(), /instance of "Rows"/],
    ['an Error', [new Error('x')], /value\[0\] is an instance of "Error"/],
    ['a promise', { row: Promise.resolve() }, /value\.row is an instance of "Promise"/],
    ['an object that inherits fields', Object.create({ id: 1 }), /instance of/],
    ['a cycle', cycle, /value\.child\.parent refers back/],
    ['an array with named fields', Object.assign([1], { count: 1 }), /array with named fields/],
    [
      'a getter that throws',
      Object.defineProperty({}, 'x', { enumerable: true, get: () => JSON.parse('{') }),
      /reading the value failed/,
    ],
  ])('%s', (_, value, message) => {
    expect(() => packed(value)).toThrow(message)
  })
})

it.each<[string, (inner: unknown) => unknown]>([
  ['objects', (inner) => ({ inner })],
  ['arrays', (inner) => [inner]],
  ['Sets', (inner) => new Set([inner])],
])('takes %s nested 256 deep, and no deeper', (_, wrap) => {
  expect(shown(throughText(nested(256, wrap)))).toBe(shown(nested(256, wrap)))
  for (const depth of [257, 100_000]) expect(() => packed(nested(depth, wrap))).toThrow('nested more than 256 deep')
})

it('refuses a huge value without walking all of it', () => {
  const doubling = nested(60, (inner) => [inner, inner])
  for (const value of [doubling, Object.assign([], { length: 2 ** 32 - 1 })])
    expect(() => packed(value, 10_000)).toThrow('raise maxValueBytes')
})
