import { expect, it } from 'vitest'
import { eventually } from '../support/caches.js'
import { heardFrom, PATIENT, recovered, rig } from '../support/rig.js'

const LEDGER = 'app:/#{0}ledger'

it('hears of tags deleted after a failover to a lagging replica whose clock is behind', async () => {
  const { server, node } = await rig()
  const [a, b] = [await node({}, PATIENT), await node({}, PATIENT)]
  await server.admin.save()
  // Versions follow the master's clock, in microseconds: this is a master that is 30 s ahead of its successor.
  await server.admin.zincrby(LEDGER, -30e6, 'head')
  await a.deleteByTag('other')
  await heardFrom(a, b)
  await server.kill()
  await server.up()
  await Promise.all([recovered(a), recovered(b)])
  await heardFrom(a, b)

  expect(await b.getOrSet('k', () => 'old', { tags: ['t'] })).toBe('old')
  expect(await a.deleteByTag('t')).toEqual({ synced: true })
  expect.soft(await a.get('k'), 'its own write').toBeUndefined()
  await eventually(async () => expect(await b.get('k')).toBeUndefined(), 6000)
})
