import { randomBytes } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Member, replicationArgs, type Security } from './replication.js'
import { until } from './until.js'

export interface SentinelOptions extends Security {
  /** The sentinels' own password. */
  sentinelPassword?: string
  /** How long the master may be silent before it is replaced. */
  downAfter?: number
}

/** A master, a replica and three sentinels on loopback. */
export class SentinelGroup {
  readonly name = 'main'
  readonly members: Member[] = []
  readonly sentinels: Member[] = []

  private constructor(private readonly options: SentinelOptions) {}

  static async start(options: SentinelOptions = {}) {
    const group = new SentinelGroup(options)
    const { members, sentinels, name } = group
    const { password, certificate, sentinelPassword, downAfter = 15_000 } = options
    for (let count = 0; count < 2; count++)
      members.push(await (await Member.create(options, replicationArgs(options))).up())
    const [master, replica] = members
    await replica.admin.replicaof('127.0.0.1', master.publicPort)
    await replica.catchUp(master)

    for (let count = 0; count < 3; count++)
      sentinels.push(await Member.create({ certificate, password: sentinelPassword }, []))
    const ids = sentinels.map(() => randomBytes(20).toString('hex'))
    for (const [index, sentinel] of sentinels.entries()) {
      // Knowing each other from the start saves seconds of discovery.
      const peers = sentinels.map((peer, at) => `known-sentinel ${name} 127.0.0.1 ${peer.publicPort} ${ids[at]}`)
      const lines = [
        `myid ${ids[index]}`,
        `monitor ${name} 127.0.0.1 ${master.publicPort} 2`,
        `down-after-milliseconds ${name} ${downAfter}`,
        `failover-timeout ${name} 2000`,
        `known-replica ${name} 127.0.0.1 ${replica.publicPort}`,
        ...peers.toSpliced(index, 1),
        ...(password ? [`auth-pass ${name} ${password}`] : []),
      ]
      const file = join(sentinel.dir, 'sentinel.conf')
      writeFileSync(file, lines.map((line) => `sentinel ${line}\n`).join(''))
      sentinel.leading = [file, '--sentinel']
      await sentinel.up()
    }
    await group.settled()
    return group
  }

  /** `credentials` is "user:password@". */
  urls(credentials = '') {
    const scheme = this.options.certificate ? 'rediss' : 'redis'
    return this.sentinels.map((sentinel) => `${scheme}://${credentials}127.0.0.1:${sentinel.publicPort}`)
  }

  /** The master, once all living sentinels name the same one and it is not `former`. */
  master(former?: Member) {
    return until('the sentinels agree on a master', async () => {
      const answers = await this.ask('get-master-addr-by-name')
      const named = this.members.find((member) => answers.every(([, port]) => Number(port) === member.publicPort))
      return named !== former && named
    }) as Promise<Member>
  }

  other(member: Member) {
    return this.members.find((other) => other !== member) as Member
  }

  /** Resolves once every sentinel sees a replica that it could promote. */
  async settled() {
    await until('the sentinels see a replica', async () =>
      (await this.ask('replicas')).every(([fields]) => {
        const field = (name: string) => fields[fields.indexOf(name) + 1]
        return field('flags') === 'slave' && field('master-link-status') === 'ok'
      }),
    )
  }

  /** Starts a killed master again, as a replica. */
  async rejoin(former: Member) {
    const master = this.other(former)
    const { args } = former
    former.args = [...args, '--replicaof', '127.0.0.1', `${master.publicPort}`]
    await former.up()
    former.args = args
    await former.catchUp(master)
  }

  async stop() {
    await Promise.all([...this.sentinels, ...this.members].map((member) => member.stop()))
  }

  private ask(question: string) {
    const living = this.sentinels.filter((sentinel) => sentinel.alive)
    return Promise.all(living.map(({ admin }) => admin.call('sentinel', question, this.name) as Promise<any[]>))
  }
}
