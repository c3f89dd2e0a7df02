import { SentinelGroup } from '../support/sentinel.js'
import { until } from '../support/until.js'
import { type Fault, type Stage, serverFaults } from './stage.js'

/** A master, a replica and three sentinels. */
export async function sentinelStage(): Promise<Stage> {
  const group = await SentinelGroup.start({ downAfter: 2000 })

  const failover =
    (lagging: boolean, killed: boolean): Fault =>
    async ({ history, linger }) => {
      const master = await group.master()
      const replica = group.other(master)
      const since = Date.now()
      await replica.catchUp(master)
      await group.settled()
      const mend = lagging ? await replica.lag() : undefined
      if (lagging) await linger()
      const rollback = history.checker.rollingBack(since)
      if (killed) await master.kill()
      else await until('a failover begins', () => group.sentinels[0].admin.call('sentinel', 'failover', group.name))
      await group.master(master)
      await history.recover(rollback)
      await mend?.()
      // Left to themselves, the sentinels would take ten seconds to demote it.
      if (!killed) await linger().then(() => master.kill())
      await group.rejoin(master)
    }

  const faults: Record<string, Fault> = {
    ...serverFaults(() => group.master()),
    'kill-master': failover(false, true),
    'promote-lagging-replica': failover(true, true),
    'depose-living-master': failover(true, false),
  }
  return {
    tier: () => ({ sentinel: { name: group.name, urls: group.urls() } }),
    lanes: [faults],
    stop: () => group.stop(),
  }
}
