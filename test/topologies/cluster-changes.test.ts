import slotOf from 'cluster-key-slot'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { eventually, testCache } from '../support/caches.js'
import { type ClusterOptions, RedisCluster, SLOTS } from '../support/cluster.js'
import type { Member } from '../support/replication.js'
import { keysUpTo } from '../support/rig.js'
import { countHeld, fleetOn, loadAs } from './fleet.js'

vi.setConfig({ testTimeout: 90_000 })

const name = 'shop'
const HOME_KEY = `${name}:/#{0}ledger`
const stored = (key: string) => `${name}:/:${key}`

async function startFilled(options: ClusterOptions, count: number, timeout = 5000) {
  const cluster = await RedisCluster.start(options)
  onTestFinished(() => cluster.stop())
  const fleet = await fleetOn({ cluster: cluster.urls(), timeout }, { name, maxLag: 1000 })
  const keys = keysUpTo(count)
  await fleet.a.setMany(
    keys.map((key) => [key, 'old']),
    { tags: ['tag'] },
  )
  const owners = await cluster.owners()
  const home = owners[slotOf(HOME_KEY)]
  const away = owners.find((owner) => owner !== home) as Member
  const keysOn = (master: Member) => keys.filter((key) => owners[slotOf(stored(key))] === master)
  return { cluster, keys, keysOn, shards: { home, away }, ...fleet }
}

describe.each(['home', 'away'] as const)('the %s shard', (which) => {
  test.each(['kill', 'freeze'] as const)('degrades only its own keys after a %s', async (fault) => {
    const { cluster, keys, keysOn, shards, a, b, bare } = await startFilled(
      { replicas: false, nodeTimeout: 60_000 },
      300,
      1000,
    )
    const lost = keysOn(shards[which])
    const kept = keys.filter((key) => !lost.includes(key))
    await b.getMany(keys)
    await shards[which][fault]()
    await eventually(() => expect(a.stats().tiers.redis.state).toBe('down'))
    expect(await a.deleteMany(lost)).toEqual({ synced: false })
    // By the time that the dead shard's keys have left memory, `maxLag` has passed.
    await eventually(() => expect(lost.filter((key) => b.peek(key))).toEqual([]))

    await eventually(async () => expect(await countHeld(bare, kept)).toBe(kept.length))
    await eventually(async () => expect(await countHeld(b, kept)).toBe(kept.length))
    expect(kept.filter((key) => b.peek(key))).toEqual(kept)
    expect(await b.getOrSetMany(keys, loadAs('loaded'))).toEqual(
      keys.map((key) => (lost.includes(key) ? 'loaded' : 'old')),
    )

    expect(await a.setMany(kept.map((key) => [key, 'new']))).toEqual({ synced: true })
    await eventually(async () => expect(await b.getMany(kept)).toEqual(kept.map(() => 'new')))
    expect(await a.deleteMany(kept)).toEqual({ synced: true })
    await a.getOrSetMany(kept, loadAs('filled'), { tags: ['tag'] })
    expect(await bare.getMany(kept)).toEqual(kept.map(() => 'filled'))

    // Without the ledger, a newcomer cannot tell which entries are valid.
    const newcomer = testCache({ name, tiers: [{ type: 'redis', cluster: cluster.urls(), timeout: 1000 }] })
    await expect(newcomer.ready()).rejects.toThrow('Tier "redis" failed')
    await eventually(async () => expect(await countHeld(newcomer, kept)).toBe(which === 'home' ? 0 : kept.length))

    // A tag concerns every shard, so it is held. It binds its own process at once, and the others in the end.
    expect(await a.deleteByTag('tag')).toEqual({ synced: false })
    expect(await countHeld(a, kept)).toBe(0)
    if (which === 'away') await eventually(async () => expect(await countHeld(bare, kept)).toBe(0))
    if (fault === 'kill') await shards[which].up()
    else shards[which].thaw()
    await eventually(() => expect(a.stats().tiers.redis).toMatchObject({ state: 'up', held: 0 }), 20_000)
    await eventually(() => expect(bare.stats().tiers.redis.state).toBe('up'))
    await eventually(async () => expect(await countHeld(bare, keys)).toBe(0))
  })

  test('stays warm when a lagging replica takes over, and what that missed is invalidated again', async () => {
    const { cluster, keys, keysOn, shards, a, bare } = await startFilled({}, 300)
    const master = shards[which]
    const replica = (await cluster.replicaOf(master)) as Member
    const [deleted, tagged] = keysOn(master)
    await a.set(tagged, 'old', { tags: ['late'] })
    await replica.catchUp(master)
    await replica.lag()
    await a.delete(deleted)
    await a.deleteByTag('late')
    expect(await replica.admin.call('cluster', 'countkeysinslot', slotOf(stored(deleted)))).toBeGreaterThan(0)
    await master.kill()
    await cluster.promote(replica)
    const expected = keys.map((key) => (key === deleted || key === tagged ? undefined : 'old'))
    await eventually(async () => expect(await bare.getMany(keys)).toEqual(expected))
  })
})

test('a key in a slot that is half-way between two masters is invalidated on both', async () => {
  const { cluster, keysOn, shards, a, b, bare } = await startFilled({ replicas: false }, 300)
  const keys = keysOn(shards.away).slice(0, 4)
  await b.getMany(keys)
  // Of each pair, one key has crossed and one has not.
  const moves = await Promise.all(
    keys.map((key, at) => cluster.beginMove(slotOf(stored(key)), shards.away, shards.home, at % 2)),
  )
  expect(await a.deleteMany(keys.slice(0, 2))).toEqual({ synced: true })
  expect(await a.setMany(keys.slice(2).map((key) => [key, 'new']))).toEqual({ synced: true })
  await eventually(async () => expect(await b.getMany(keys)).not.toContain('old'))
  await Promise.all(moves.map((finish) => finish()))
  await cluster.settled()
  expect(await bare.getMany(keys)).not.toContain('old')
  await a.setMany(keys.map((key) => [key, 'moved']))
  expect(await bare.getMany(keys)).toEqual(keys.map(() => 'moved'))
})

test('a fourth master takes a quarter of the keys, and few of them are loaded again', async ({ annotate }) => {
  const { cluster, keys, b, bare } = await startFilled({ replicas: false }, 10_000)
  const added = await cluster.addMaster()
  const counts = { reads: 0, loads: 0 }
  const read = async (cache: typeof b, wanted: string[]) => {
    counts.reads += wanted.length
    await cache.getOrSetMany(wanted, (missing) => {
      counts.loads += missing.length
      return loadAs('old')(missing)
    })
  }
  const state = { moving: true }
  const reading = (async () => {
    for (let at = 0; state.moving; at = (at + 500) % keys.length) await read(bare, keys.slice(at, at + 500))
  })()
  const quarter = Array.from({ length: SLOTS / 4 }, (_, index) => (index % 3) * 5462 + Math.floor(index / 3))
  await cluster.moveSlots(quarter, added).finally(() => {
    state.moving = false
  })
  await reading
  const during = { ...counts }
  await eventually(async () => expect(await countHeld(b, keys)).toBe(keys.length))
  await read(b, keys)

  const moved = (await added.admin.keys(stored('*'))).length
  await annotate(`${moved} of ${keys.length} keys moved; ${during.loads} loads in ${during.reads} reads meanwhile`)
  expect(Math.abs(moved / keys.length - 0.25)).toBeLessThan(0.02)
  expect(during.loads).toBeLessThan(during.reads / 4)
  expect(counts.loads).toBe(during.loads)
})

test('the ledger moves with its slot, and a master that has lost all its slots is let go', async () => {
  const { cluster, keys, shards, a, bare } = await startFilled({ replicas: false }, 300)
  await a.set('tagged', 'old', { tags: ['gone'] })
  await a.deleteByTag('gone')
  const slots = (await cluster.owners()).flatMap((owner, slot) => (owner === shards.home ? [slot] : []))
  await cluster.moveSlots(slots, shards.away, 512)
  await shards.home.kill()
  await eventually(async () =>
    expect(await bare.getMany([...keys, 'tagged'])).toEqual([...keys.map(() => 'old'), undefined]),
  )
  await eventually(async () => expect(await a.deleteByTag('tag')).toEqual({ synced: true }))
  await eventually(async () => expect(await countHeld(bare, keys)).toBe(0))
})
