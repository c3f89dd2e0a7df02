import { once } from 'node:events'
import { createServer } from 'node:net'
import slotOf from 'cluster-key-slot'
import { freePort } from './redis-server.js'
import { Member, replicationArgs, type Security } from './replication.js'
import { until } from './until.js'

export const SLOTS = 16_384
const BUS_OFFSET = 10_000

/** Redis 6.2 cannot be told where to put the Cluster bus, so that port has to be free too. */
async function portWithBus(): Promise<number> {
  const port = await freePort()
  if (port >= 20_000) return portWithBus()
  const bus = createServer().listen(port + BUS_OFFSET, '127.0.0.1')
  try {
    await once(bus, 'listening')
  } catch {
    return portWithBus()
  }
  await new Promise((resolve) => bus.close(resolve))
  return port
}

export interface ClusterOptions extends Security {
  replicas?: boolean
  /** How long a master may be silent before it is replaced. The default leaves failovers to the test. */
  nodeTimeout?: number
  args?: string[]
}

/** A real Cluster on loopback: three masters, each with a replica unless told otherwise. */
export class RedisCluster {
  readonly members: Member[] = []
  private readonly ids = new Map<Member, string>()

  private constructor(private readonly options: ClusterOptions) {}

  static async start(options: ClusterOptions = {}) {
    const cluster = new RedisCluster(options)
    const masters = [await cluster.spawn(), await cluster.spawn(), await cluster.spawn()]
    for (const [index, master] of masters.entries()) {
      const slots = Array.from({ length: SLOTS }, (_, slot) => slot)
      await master.admin.call('cluster', 'set-config-epoch', index + 1)
      await master.admin.call(
        'cluster',
        'addslots',
        ...slots.filter((slot) => Math.floor((slot * 3) / SLOTS) === index),
      )
    }
    const replicas: Member[] = []
    if (options.replicas ?? true) for (const _ of masters) replicas.push(await cluster.spawn())
    await cluster.introduce(cluster.members)
    for (const [index, replica] of replicas.entries())
      await replica.admin.call('cluster', 'replicate', cluster.id(masters[index]))
    await Promise.all(replicas.map((replica, index) => replica.catchUp(masters[index])))
    await cluster.settled()
    return cluster
  }

  /** Seeds. `credentials` is "user:password@". */
  urls(credentials = '') {
    const scheme = this.options.certificate ? 'rediss' : 'redis'
    return this.members.slice(0, 3).map((member) => `${scheme}://${credentials}127.0.0.1:${member.publicPort}`)
  }

  get living() {
    return this.members.filter((member) => member.alive)
  }

  /** Each slot's master, as one node sees it. */
  async owners(witness = this.living[0]) {
    const owners: Member[] = []
    for (const [first, last, [, , id]] of (await witness.admin.call('cluster', 'slots')) as any[]) {
      const owner = this.members.find((member) => this.id(member) === id) as Member
      for (let slot = first; slot <= last; slot++) owners[slot] = owner
    }
    return owners
  }

  async masters() {
    return [...new Set(await this.owners())]
  }

  async masterOf(key: string) {
    return (await this.owners())[slotOf(key)]
  }

  async replicaOf(master: Member) {
    for (const member of this.living) if (member !== master && (await member.follows(master))) return member
    return undefined
  }

  /** Resolves once all living nodes agree on who has which slot. */
  async settled() {
    await until('the Cluster has settled', async () => {
      const views = await Promise.all(
        this.living.map(async (member) => {
          const ok = String(await member.admin.call('cluster', 'info')).includes('cluster_state:ok')
          return ok && (await this.owners(member)).map((owner) => owner.port).join()
        }),
      )
      return views.every((view) => view && view === views[0])
    })
  }

  /** Promotes a replica at once, without an election. */
  async promote(replica: Member) {
    await replica.admin.call('cluster', 'failover', 'takeover')
    await this.settled()
  }

  /** Adds a master that has no slots yet. */
  async addMaster() {
    const member = await this.spawn()
    await this.introduce([member])
    await this.settled()
    return member
  }

  /** Opens a slot's migration and moves its keys, or `most` of them. Gives the step that completes it. */
  async beginMove(slot: number, from: Member, to: Member, most = Infinity) {
    await to.admin.call('cluster', 'setslot', slot, 'importing', this.id(from))
    await from.admin.call('cluster', 'setslot', slot, 'migrating', this.id(to))
    const auth = this.options.password ? ['auth', this.options.password] : []
    const migrate = async (count: number) => {
      const keys = (await from.admin.call('cluster', 'getkeysinslot', slot, Math.min(count, 100))) as string[]
      if (keys.length === 0) return
      await from.admin.call('migrate', '127.0.0.1', to.publicPort, '', 0, 10_000, ...auth, 'keys', ...keys)
      await migrate(count - keys.length)
    }
    await migrate(most)
    return async () => {
      await migrate(Infinity)
      for (const member of [to, from]) await member.admin.call('cluster', 'setslot', slot, 'node', this.id(to))
    }
  }

  /** Moves slots with their keys, by the steps of `redis-cli --cluster reshard`. */
  async moveSlots(slots: number[], to: Member, atOnce = 64) {
    const owners = await this.owners()
    for (const from of new Set(slots.map((slot) => owners[slot]))) {
      const own = from === to ? [] : slots.filter((slot) => owners[slot] === from)
      while (own.length > 0)
        await Promise.all(own.splice(0, atOnce).map(async (slot) => (await this.beginMove(slot, from, to))()))
    }
    await this.settled()
  }

  async stop() {
    await Promise.all(this.members.map((member) => member.stop()))
  }

  private id(member: Member) {
    return this.ids.get(member) as string
  }

  private async spawn() {
    const { certificate, nodeTimeout = 15_000, args = [] } = this.options
    const settings = [
      `--cluster-enabled yes --cluster-node-timeout ${nodeTimeout} --cluster-require-full-coverage no`,
      '--cluster-replica-validity-factor 0 --cluster-allow-replica-migration no',
      ...(certificate ? ['--tls-cluster yes'] : []),
    ].flatMap((line) => line.split(' '))
    const member = await Member.create(
      this.options,
      [...settings, ...replicationArgs(this.options), ...args],
      portWithBus,
    )
    this.members.push(await member.up())
    this.ids.set(member, String(await member.admin.call('cluster', 'myid')))
    return member
  }

  /** Every pair meets directly, which is quicker than gossip. */
  private async introduce(newcomers: Member[]) {
    const { living } = this
    for (const member of newcomers) {
      for (const other of living.slice(0, living.indexOf(member)))
        await member.admin.call('cluster', 'meet', '127.0.0.1', other.publicPort)
    }
    for (const member of living) {
      await until('the nodes have met', async () => {
        const known = String(await member.admin.call('cluster', 'nodes'))
        return living.every((other) => known.includes(this.id(other)))
      })
    }
  }
}
