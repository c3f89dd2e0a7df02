import { createHash } from 'node:crypto'
import { describe, expect, test } from 'vitest'
import { createFilter, sizeFor } from '../../../src/protections/bloom/filter.js'
import { hashPair } from '../../../src/values/hash.js'

const SHAPES: Record<string, (id: number) => string> = {
  'sequential integers': (id) => `${id}`,
  'multiples of 65,536': (id) => `${id * 65_536}`,
  UUIDs: (id) =>
    createHash('md5')
      .update(`${id}`)
      .digest('hex')
      .replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-'),
  'a long common prefix': (id) => `${'tenant/eu-west/catalog/'.repeat(8)}${id}`,
  'a long common suffix': (id) => `${id}${'@customers.example'.repeat(8)}`,
  'pairs of numbers': (id) => `${id % 500}:${Math.floor(id / 500)}`,
  'two letters only': (id) => id.toString(2).padStart(20, '0'),
  'CJK characters': (id) => String.fromCharCode(0x4e00 + (id % 512), 0x4e00 + (id >> 9)),
}

describe.each([0.01, 0.001])('at an error rate of %d', (rate) => {
  test.each(Object.keys(SHAPES))('keys that are %s get that rate', async (shape) => {
    const [present, absent] = [50_000, 200_000]
    const filter = await createFilter(sizeFor(present, rate))
    for (let id = 0; id < present; id++) filter.add(SHAPES[shape](id))
    let found = 0
    for (let id = 0; id < present; id++) if (filter.has(SHAPES[shape](id))) found++
    expect(found).toBe(present)
    for (let id = present; id < present + absent; id++) if (filter.has(SHAPES[shape](id))) found++
    const expected = absent * rate
    expect(Math.abs(found - present - expected)).toBeLessThan(4 * Math.sqrt(expected))
  })
})

test('the hash stays as it is, since other releases share the bitmap', () => {
  expect(['', '42', 'é😀'].map(hashPair)).toMatchInlineSnapshot(`
    [
      [
        1204629464,
        1063926952,
      ],
      [
        1310834297,
        1755851222,
      ],
      [
        1042268901,
        1302976386,
      ],
    ]
  `)
})
