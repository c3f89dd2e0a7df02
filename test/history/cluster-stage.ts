import slotOf from 'cluster-key-slot'
import { RedisCluster, SLOTS } from '../support/cluster.js'
import type { Member } from '../support/replication.js'
import { until } from '../support/until.js'
import type { Random } from './random.js'
import { type Fault, type Scene, type Stage, serverFaults } from './stage.js'

const MOST_MEMBERS = 8
const MOVED_AT_ONCE = 256
const HOME_SLOT = slotOf('{0}')

/** Three masters with a replica each. */
export async function clusterStage(): Promise<Stage> {
  const cluster = await RedisCluster.start({ nodeTimeout: 2000 })
  const anyMaster = async (random: Random) => random.pick(await cluster.masters())

  /** `fail` takes a master away and has its replica take over. Redis loses what the replica had not heard. */
  const failover =
    (lagging: boolean, fail: (master: Member, replica: Member, scene: Scene) => Promise<void>): Fault =>
    async (scene) => {
      const { master, replica } = (await until('a master has a replica', async () => {
        const master = await anyMaster(scene.random)
        const replica = await cluster.replicaOf(master)
        return replica && { master, replica }
      })) as { master: Member; replica: Member }
      const since = Date.now()
      await replica.catchUp(master)
      const mend = lagging ? await replica.lag() : undefined
      if (lagging) await scene.linger()
      const rollback = scene.history.checker.rollingBack(since)
      await fail(master, replica, scene)
      await scene.history.recover(rollback)
      await mend?.()
      if (!master.alive) await master.up()
      await master.catchUp(replica)
      await cluster.settled()
    }

  const moveSlots = (to: Member, random: Random) => {
    // Sometimes the ledger moves too.
    const first = random.chance(0.3) ? HOME_SLOT : random.below(SLOTS)
    return cluster.moveSlots(
      Array.from({ length: MOVED_AT_ONCE }, (_, offset) => (first + offset) % SLOTS),
      to,
    )
  }

  const faults: Record<string, Fault> = {
    ...serverFaults(anyMaster),
    'kill-master': failover(false, async (master, replica) => {
      await master.kill()
      await until('the replica is elected', () => replica.isMaster())
      await cluster.settled()
    }),
    'promote-lagging-replica': failover(true, async (master, replica) => {
      await master.kill()
      await cluster.promote(replica)
    }),
    'depose-living-master': failover(true, (_, replica) => cluster.promote(replica)),
    'move-slots': async ({ random }) => moveSlots(await anyMaster(random), random),
    async 'stall-migration'({ random, linger }) {
      const [from, ...others] = (await cluster.masters()).toSorted(() => random.next() - 0.5)
      // The hottest rows, and the cache's own keys.
      const keys = (
        await Promise.all(['history:/[^#]*:[0-3]', 'history:/#*'].map((keys) => from.admin.keys(keys)))
      ).flat()
      const slots = new Set(await Promise.all(keys.map((key) => from.admin.cluster('KEYSLOT', key))))
      const moves = await Promise.all(
        [...slots].map((slot) => cluster.beginMove(slot, from, others[0], random.below(3))),
      )
      await linger()
      await Promise.all(moves.map((finish) => finish()))
      await cluster.settled()
    },
    async 'add-node'({ random }) {
      const full = cluster.members.length === MOST_MEMBERS
      await moveSlots(full ? await anyMaster(random) : await cluster.addMaster(), random)
    },
  }
  return { tier: () => ({ cluster: cluster.urls() }), lanes: [faults], stop: () => cluster.stop() }
}
