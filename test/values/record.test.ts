import fc from 'fast-check'
import { expect, it } from 'vitest'
import { Cursor } from '../../src/values/cursor.js'
import { Entry } from '../../src/values/entry.js'
import { Space } from '../../src/values/label.js'
import { Pen } from '../../src/values/pen.js'
import { deflate, StoredRecord, writeRecord } from '../../src/values/record.js'
import { anyText } from '../support/storable.js'

const span = fc.oneof(fc.nat(1e9), fc.constant(Infinity))
const stored = fc.record({
  json: fc.jsonValue({ maxDepth: 2 }).map((value) => JSON.stringify(value)),
  ttl: span.map((time) => time + 1),
  windows: fc.record({ staleWhileRevalidate: span, staleIfError: span, refreshAhead: fc.constantFrom(0, 0.8, 1e-7) }),
  tags: fc.array(anyText, { maxLength: 3 }),
  deflated: fc.boolean(),
})
const SHIFT = 1_800_000_000_000

async function write({ json, ttl, windows, tags, deflated }) {
  const label = new Space('/n').label(windows, tags)
  const entry = new Entry('k', undefined, label, 50, 50 + ttl, 50 + ttl + label.grace)
  const place = { id: '/n:k', shift: SHIFT, goneAt: entry.goneAt }
  const pen = new Pen(Buffer.alloc(0))
  writeRecord(pen, { entry, json }, place, deflated ? await deflate(json) : undefined)
  return { entry, bytes: pen.written }
}

const read = (bytes: Buffer) => StoredRecord.read(new Cursor(bytes, 0), new Space('/n'))

it('reads back the value, times, windows and tags, under its own id alone', async () => {
  const property = fc.asyncProperty(stored, async (given) => {
    const { entry, bytes } = await write(given)
    const record = read(bytes)!
    const { storedAt, staleAt, goneAt } = entry
    expect([record.intact('/n:k'), record.intact('/n:j')]).toEqual([true, false])
    expect(record.entry('k', 50, SHIFT, undefined)).toMatchObject({ storedAt, staleAt, goneAt })
    expect(record.label).toMatchObject({ ...given.windows, tags: given.tags })
    expect(await record.json(2 ** 20)).toBe(given.json)
    if (goneAt < Infinity) expect(record.entry('k', goneAt, SHIFT, undefined)).toBeUndefined()
  })
  await fc.assert(property, { seed: 1, numRuns: 300 })
})

it('refuses a record that is cut short or has a bit flipped', async () => {
  const property = fc.asyncProperty(stored, fc.nat(), fc.nat(7), async (given, position, bit) => {
    const { bytes } = await write(given)
    const at = position % bytes.length
    expect(read(bytes.subarray(0, at))?.intact('/n:k')).not.toBe(true)
    bytes[at] ^= 1 << bit
    expect(read(bytes)?.intact('/n:k')).not.toBe(true)
  })
  await fc.assert(property, { seed: 2, numRuns: 500 })
})
