import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Check, Subject } from './subject.js'

const MINUTE = 60_000
const YEAR = 365 * 24 * 60 * MINUTE

/** Pairs that stores are known to confuse, and characters that they choke on. */
const AWKWARD_KEYS = [
  ['a', 'A', 'a ', ' a', 'a b', 'a\tb', 'a/b', 'a:b', 'a\\b', 'a\0b', 'a\0c', '', '.', '..', '../a'],
  ['\u00e9', 'e\u0301', 'e', '键', '🔑', '🔒', "'", '"', ';--', '$a', '*', '?', '%25', '_', '[a]'],
].flat()

function expectBytes(found: unknown, wanted: Uint8Array | string, what: string): void {
  assert.ok(found !== undefined && found !== null, `${what}: it is missing`)
  assert.ok(ArrayBuffer.isView(found), `${what}: expected a Uint8Array or Buffer, not this ${typeof found}`)
  const bytes = Buffer.from(found.buffer, found.byteOffset, found.byteLength)
  assert.ok(bytes.equals(Buffer.from(wanted)), `${what}: these are not the bytes that were set`)
}

function expectMiss(found: unknown, what: string): void {
  assert.ok(found === undefined || found === null, `${what}: expected undefined or null`)
}

function titleOf(key: string): string {
  return `get of ${JSON.stringify(key.length > 40 ? `…${key.slice(-40)}` : key)}`
}

/** By default a key holds its own text, marked so that it is never empty. */
async function put(subject: Subject, key: string, ttl = MINUTE, bytes = Buffer.from(`=${key}`)): Promise<void> {
  await subject.store.set(subject.key(key), bytes, ttl)
}

async function holds(subject: Subject, key: string, wanted: Uint8Array | string = `=${key}`): Promise<void> {
  expectBytes(await subject.store.get(subject.key(key)), wanted, titleOf(key))
}

async function lacks(subject: Subject, key: string): Promise<void> {
  expectMiss(await subject.store.get(subject.key(key)), titleOf(key))
}

async function keepsApart(subject: Subject, keys: string[]): Promise<void> {
  for (const key of keys) await put(subject, key)
  for (const key of keys) await holds(subject, key)
}

/** What the tier's own methods must do. */
export const STORE_CHECKS: Record<string, Check> = {
  'get gives undefined or null for a missing key': (subject) => lacks(subject, 'missing'),

  async 'get gives back every byte value'(subject) {
    const bytes = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte))
    await put(subject, 'a', MINUTE, bytes)
    await holds(subject, 'a', bytes)
  },

  async 'set stores a view, not the buffer behind it'(subject) {
    await put(subject, 'a', MINUTE, Buffer.from('before|view|after').subarray(7, 11))
    await holds(subject, 'a', 'view')
  },

  async 'set stores 512 KiB'(subject) {
    const bytes = randomBytes(512 * 1024)
    await put(subject, 'a', MINUTE, bytes)
    await holds(subject, 'a', bytes)
  },

  async 'set replaces the old bytes'(subject) {
    await put(subject, 'a', MINUTE, Buffer.from('the longer, older value'))
    await put(subject, 'a')
    await holds(subject, 'a')
  },

  async 'set replaces the old TTL'(subject) {
    await Promise.all([put(subject, 'longer', 100), put(subject, 'endless', 100)])
    await Promise.all([put(subject, 'longer', MINUTE), put(subject, 'endless', Infinity)])
    await sleep(150)
    await holds(subject, 'longer')
    await holds(subject, 'endless')
  },

  async 'set takes any TTL from 1 ms to Infinity, and does not expire early'(subject) {
    await put(subject, 'brief', 1)
    // A year overflows a 32-bit timer, and is a date to memcached.
    const ttls = [MINUTE + 1, YEAR, Infinity]
    for (const ttl of ttls) await put(subject, `TTL ${ttl}`, ttl)
    await sleep(100)
    for (const ttl of ttls) await holds(subject, `TTL ${ttl}`)
  },

  async 'bytes that get gave are not changed by later calls'(subject) {
    await Promise.all([put(subject, 'a'), put(subject, 'b')])
    const first = await subject.store.get(subject.key('a'))
    await holds(subject, 'b')
    await put(subject, 'a', MINUTE, Buffer.from('=c'))
    expectBytes(first, '=a', 'an earlier result of get')
  },

  'keys that differ in case, spacing or punctuation are different keys': (subject) => keepsApart(subject, AWKWARD_KEYS),

  'keys of 8,000 characters that differ at the end are different keys': (subject) =>
    keepsApart(subject, [`${'k'.repeat(7999)}1`, `${'k'.repeat(7999)}2`]),

  async 'delete removes its key and no other'(subject) {
    const doomed = ['a', '*', '%25', '_', '?']
    const spared = ['ab', 'a:b', 'b', '25']
    await keepsApart(subject, [...doomed, ...spared])
    for (const key of doomed) {
      await subject.store.delete(subject.key(key))
      await lacks(subject, key)
    }
    for (const key of spared) await holds(subject, key)
  },

  async 'delete of a missing key is no error'(subject) {
    await subject.store.delete(subject.key('missing'))
    await lacks(subject, 'missing')
  },

  async 'concurrent calls on different keys do not disturb each other'(subject) {
    const cycle = async (key: string): Promise<void> => {
      await keepsApart(subject, [key])
      await subject.store.delete(subject.key(key))
      await lacks(subject, key)
    }
    await Promise.all(Array.from({ length: 32 }, (_, index) => cycle(`key ${index}`)))
  },

  async 'getMany, if there is one, answers in key order, with misses and repeats'(subject) {
    if (!subject.store.getMany) return
    await keepsApart(subject, ['a', 'b', 'c'])
    const keys = ['c', 'missing', 'a', 'c', 'b']
    const found = await subject.store.getMany(keys.map((key) => subject.key(key)))
    assert.equal(found?.length, keys.length, 'getMany must give one result for each key')
    keys.forEach((key, index) => {
      if (key === 'missing') expectMiss(found[index], `result ${index} of getMany`)
      else expectBytes(found[index], `=${key}`, `result ${index} of getMany`)
    })
  },

  async 'setMany, if there is one, stores each entry with its own TTL'(subject) {
    if (!subject.store.setMany) return
    await put(subject, 'old', MINUTE, Buffer.from('replaced'))
    const ttls = Object.entries({ first: 1, old: MINUTE, endless: Infinity, last: 1 })
    await subject.store.setMany(ttls.map(([key, ttl]) => [subject.key(key), Buffer.from(`=${key}`), ttl]))
    await sleep(50)
    await holds(subject, 'old')
    await holds(subject, 'endless')
  },

  async 'deleteMany, if there is one, goes on past a missing key'(subject) {
    if (!subject.store.deleteMany) return
    await keepsApart(subject, ['a', 'b', 'spared'])
    await subject.store.deleteMany(['a', 'missing', 'b'].map((key) => subject.key(key)))
    await lacks(subject, 'a')
    await lacks(subject, 'b')
    await holds(subject, 'spared')
  },
}
