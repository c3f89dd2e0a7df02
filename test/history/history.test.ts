import { expect, test } from 'vitest'
import { createCache } from '../../src/index.js'
import { clusterStage } from './cluster-stage.js'
import { History } from './history.js'
import { sentinelStage } from './sentinel-stage.js'
import { singleStage } from './single-stage.js'

// `npm run soak` has every fault on every topology.
test.each([
  { topology: 'one server', startStage: singleStage },
  {
    topology: 'a Cluster',
    startStage: clusterStage,
    only: ['kill-master', 'promote-lagging-replica', 'add-node', 'move-slots', 'stall-migration'],
  },
  { topology: 'Sentinel', startStage: sentinelStage, only: ['promote-lagging-replica', 'depose-living-master'] },
])('no read breaks a guarantee and no call outlasts its deadline, on $topology', { timeout: 180_000 }, async (plan) => {
  const totals = await History.run({ ...plan, createCache, seed: 1, everyFault: true, operations: 20_000 })
  expect(totals.violations).toEqual([])
  // A cache that answered nothing would break no guarantee either.
  for (const [source, answers] of Object.entries(totals.hits)) expect(answers, source).toBeGreaterThan(0)
  expect(totals.unsynced).toBeGreaterThan(0)
  expect(totals.unsynced).toBeLessThan(totals.invalidations)
})
