import { execFileSync } from 'node:child_process'
import { mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { freePort, RedisServer } from './redis-server.js'
import { until } from './until.js'

/** A self-signed certificate for 127.0.0.1, which is also its own authority. */
export class Certificate {
  private readonly dir = mkdtempSync(join(tmpdir(), 'tiercache-tls-'))
  private readonly cert = join(this.dir, 'cert.pem')
  private readonly key = join(this.dir, 'key.pem')

  constructor() {
    const request = 'req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -addext subjectAltName=IP:127.0.0.1'
    execFileSync('openssl', [...request.split(' '), '-keyout', this.key, '-out', this.cert], { stdio: 'pipe' })
  }

  get ca() {
    return readFileSync(this.cert, 'utf8')
  }

  serverArgs(port: number) {
    const files = ['--tls-cert-file', this.cert, '--tls-key-file', this.key, '--tls-ca-cert-file', this.cert]
    return [...files, '--tls-port', `${port}`, '--tls-auth-clients', 'no', '--tls-replication', 'yes']
  }

  remove() {
    rmSync(this.dir, { recursive: true, force: true })
  }
}

export interface Security {
  password?: string
  certificate?: Certificate
}

/** A server of a topology. Under TLS it keeps a plain port too, for `admin` alone. */
export class Member extends RedisServer {
  /** The port that clients and other servers use. */
  publicPort = this.port

  static async create({ password, certificate }: Security, args: string[], pickPort = freePort) {
    const publicPort = await pickPort()
    const member = new Member(certificate ? await freePort() : publicPort, [
      ...(password ? ['--requirepass', password] : []),
      ...(certificate?.serverArgs(publicPort) ?? []),
      ...args,
    ])
    member.publicPort = publicPort
    return member
  }

  get alive() {
    return this.process?.exitCode === null && this.process.signalCode === null
  }

  async info(field: string, section = 'replication') {
    return new RegExp(`^${field}:(.*)\r`, 'm').exec(await this.admin.info(section))?.[1]
  }

  async isMaster() {
    return (await this.info('role')) === 'master'
  }

  async follows(master: Member) {
    return (
      (await this.info('master_port')) === `${master.publicPort}` && (await this.info('master_link_status')) === 'up'
    )
  }

  /** Resolves once this replica has all that its master has now. */
  async catchUp(master: Member) {
    await until('the replica is linked', () => this.follows(master))
    const offset = Number(await master.info('master_repl_offset'))
    await until('the replica has caught up', async () => Number(await this.info('slave_repl_offset')) >= offset)
  }

  /** Stops this replica from hearing its master, and gives the undo. */
  async lag() {
    const [, password] = (await this.admin.config('GET', 'masterauth')) as string[]
    await this.admin.config('SET', 'masterauth', 'wrong')
    await this.admin.call('client', 'kill', 'type', 'master')
    return () => this.admin.config('SET', 'masterauth', password)
  }
}

export function replicationArgs({ password }: Security) {
  const prompt = ['--repl-diskless-sync-delay', '0', '--repl-ping-replica-period', '1']
  return [...prompt, ...(password ? ['--masterauth', password] : [])]
}
