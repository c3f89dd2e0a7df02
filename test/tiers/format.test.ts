// Version 1 of the stored format, as literal bytes. Running fleets hold such data: a release that fails here must take a
// new version number, and the literals must never change.
import { describe, expect, it } from 'vitest'
import { hashPair } from '../../src/values/hash.js'
import { eventually, memoryAndRedis, testCache, uniqueName, useRedis } from '../support/caches.js'
import { mapTier } from '../support/map-tier.js'
import { PATIENT } from '../support/rig.js'

const redis = useRedis()

const RECORDS = {
  '/:plain': '1 1596029519 0 1700000000000 ~ ~ [0,0,0]\n{"id":1,"name":"Kettle \xe2\x98\x95"}',
  '/product:a%7bb%25':
    '1 1318316363 1 1700000000000 ~ ~ [0,0,0,"catalog"]\n{"at":{"$":"Date","v":86400000},"big":{"$":"bigint","v":"18446744073709551616"},"bytes":{"$":"Buffer","v":"aGk="},"map":{"$":"Map","v":[[1,{"$":"Set","v":[{"$":"undefined","v":null}]}]]},"odd":{"$":"number","v":"NaN"},"own":{"$":"object","v":[["$",1]]}}',
  '/:deflated': '1 1117808303 2 1700000000000 ~ ~ [0,0,0]\nS*\xc9L-JNL\xceHU\x18e\x11\n\x03%\x00',
  '/:expired': '1 1245816098 0 1700000000000 ~ ~ [0,null,0]\n"stale"',
  '/:aged': '1 1999110869 0 1700000000000 60000 ~ [null,0,0.5]\n"stale"',
  '/:over': '1 1124294362 0 1700000000000 60000 61000 [1000,0,0]\n"old"',
  '/product:tagged': '1 2103773139 0 1700000000000 ~ ~ [0,0,0,"gone"]\n"old"',
  '/old:k': '1 1082822882 0 1700000000000 ~ ~ [0,0,0]\n"old"',
}

const RICH = {
  at: new Date(86_400_000),
  big: 2n ** 64n,
  bytes: Buffer.from('hi'),
  map: new Map([[1, new Set([undefined])]]),
  odd: Number.NaN,
  own: { $: 1 },
}

function stored(head: string, id: string) {
  return Buffer.from(head + RECORDS[id], 'latin1')
}

async function expectToRead(cache: ReturnType<typeof testCache>) {
  const products = cache.namespace('product')
  expect(await cache.get('plain')).toEqual({ id: 1, name: 'Kettle ☕' })
  expect(await products.inspect('a{b%')).toMatchObject({ value: RICH, tags: ['catalog'], remaining: Infinity })
  expect(await cache.get('deflated')).toBe('tiercache '.repeat(30))
  expect(await cache.inspect('expired')).toMatchObject({ value: 'stale', stale: true, staleIfError: Infinity })
  expect(await cache.inspect('aged')).toMatchObject({ value: 'stale', stale: true, staleWhileRevalidate: Infinity })
  expect(await cache.inspect('over')).toBeUndefined()
  expect([await products.get('tagged'), await cache.namespace('old').get('k')]).toEqual([undefined, undefined])
  expect(cache.errors).toEqual([])
}

describe('in Redis', () => {
  async function restore() {
    const name = uniqueName()
    const { admin, url } = redis.server
    const ledger = {
      epoch: -1_600_000_000_001,
      head: -31,
      reclaimed: -31,
      '#gone': 20,
      '/old': 30,
      '#catalog': 10,
      'switch/off': -5,
    }
    await admin.zadd(`${name}:/#{0}ledger`, ...Object.entries(ledger).flatMap(([member, score]) => [score, member]))
    const before = { '/:expired': 'X1700000000500 ', '/:plain': 'L0123456789ab0000000117000000000001700000005000w' }
    for (const id in RECORDS) await admin.set(`${name}:${id}`, stored(`${before[id] ?? ''}1600000000000 10 `, id))
    const cache = testCache({ name, tiers: memoryAndRedis(url, PATIENT) })
    await cache.ready()
    return { name, admin, cache }
  }

  it('entries and the ledger are read', async () => {
    const { cache } = await restore()
    await expectToRead(cache)
    expect([cache.enabled, cache.namespace('off').enabled]).toEqual([true, false])
  })

  it('entries are written', async () => {
    const { name, admin, cache } = await restore()
    await cache.namespace('product').set('b{', RICH, { ttl: 'forever', tags: ['catalog'] })
    const [head, body] = (await admin.get(`${name}:/product:b%7b`))!.split('\n')
    expect(head).toMatch(/^1600000000000 30 1 \d+ 1 \d{13} ~ ~ \[0,0,0,"catalog"\]$/)
    expect(body).toBe(RECORDS['/product:a%7bb%25'].split('\n')[1])
  })

  it('an entry of another version is a miss', async () => {
    const { name, admin, cache } = await restore()
    await admin.set(`${name}:/:plain`, `1600000000000 10 2${RECORDS['/:plain'].slice(1)}`)
    expect(await cache.get('plain')).toBeUndefined()
  })

  it('messages are understood, each dropping no more than it names', async () => {
    const { name, admin, cache } = await restore()
    const products = cache.namespace('product')
    await Promise.all([cache.get('plain'), cache.get('deflated'), products.get('a{b%')])
    const feed = `${name}:/#{0}feed`
    const channel = `${name}:/#feed:0`
    await admin
      .multi()
      .set(feed, 'second')
      .zadd(`${name}:/#{0}ledger`, 40, '#catalog', -41, 'head')
      .publish(channel, `1 keys 0 ${await admin.get(feed)} first\n${name}:/:plain`)
      .publish(channel, '1 marks 0 first second\n1600000000000 30 40\n#catalog')
      .exec()
    await eventually(() => expect(products.peek('a{b%')).toBeUndefined())
    expect([cache.peek('plain'), typeof cache.peek('deflated')]).toEqual([undefined, 'string'])
  })
})

describe('in a custom tier', () => {
  it('entries and markers are read', async () => {
    const tier = mapTier()
    const markers = { '/': '1000 ', '/product': '200 ', '#34490': '30 ', '/old': '5 ' }
    for (const mark in markers) tier.data.set(`shop:/#mark${mark}`, Buffer.from(markers[mark]))
    const heads = {
      '/:expired': '1700000000500 1000 ',
      '/product:a%7bb%25': '~ 1230 ',
      '/product:tagged': '~ 1200 ',
      '/old:k': '~ 1004 ',
    }
    for (const id in RECORDS) tier.data.set(`shop:${id}`, stored(heads[id] ?? '~ 1000 ', id))
    await expectToRead(testCache({ name: 'shop', tiers: [tier] }))
  })
})

it('hashPair, which places keys in stored filters and tags in markers, is unchanged', () => {
  expect(['', 'a', '42', '#catalog', 'Kettle ☕\ud83d'].map(hashPair)).toEqual([
    [1204629464, 1063926952],
    [2093829177, 1727372961],
    [1310834297, 1755851222],
    [932808378, 741868379],
    [338062899, 1123580251],
  ])
})
