import type { Cluster, Redis, RedisOptions } from 'ioredis'
import type { RedisSettings } from '../../config/tier-options.js'
import { ignore } from '../../runtime/errors.js'

export interface Address {
  host: string
  port: number
}

// The cache reconnects by itself, and a command that failed must never be sent again behind its back.
const OURS = {
  lazyConnect: true,
  retryStrategy: () => null,
  sentinelRetryStrategy: () => null,
  reconnectOnError: null,
  enableOfflineQueue: false,
  maxRetriesPerRequest: 0,
  autoResendUnfulfilledCommands: false,
  autoResubscribe: false,
  enableAutoPipelining: false,
  enableReadyCheck: false,
  disableClientInfo: true,
  disconnectTimeout: 0,
  commandTimeout: undefined,
  socketTimeout: undefined,
  stringNumbers: false,
  keyPrefix: '',
  role: 'master',
  protocol: 2,
  replyMapping: 'legacy',
  maintNotifications: 'disabled',
} satisfies RedisOptions

/** The list as it is when `turn` others have gone first. */
export function rotate<T>(list: readonly T[], turn: number): T[] {
  const start = turn % (list.length || 1)
  return [...list.slice(start), ...list.slice(0, start)]
}

function optionsOf(url: string, tls: object | undefined): RedisOptions & Address {
  const { protocol, hostname, port, username, password, pathname, searchParams } = new URL(url)
  return {
    host: hostname.replace(/^\[|\]$/g, ''),
    port: Number(port || 6379),
    username: decodeURIComponent(username) || undefined,
    password: decodeURIComponent(password) || undefined,
    db: Number(pathname.slice(1)),
    family: Number(searchParams.get('family')),
    tls: protocol === 'rediss:' ? { ...tls } : tls,
  }
}

function sentinelOptions(sentinel: NonNullable<RedisSettings['sentinel']>, tls: object | undefined): RedisOptions {
  const { urls = [], ...master } = sentinel
  const sentinels = urls.map((url) => ({
    ...optionsOf(url as string, tls),
    port: Number(new URL(url as string).port || 26379),
  }))
  const first = sentinels[0] as RedisOptions & { tls?: object }
  return {
    ...master,
    sentinels: sentinels.map(({ host, port }) => ({ host, port })),
    sentinelUsername: first.username,
    sentinelPassword: first.password,
    sentinelTLS: first.tls,
    enableTLSForSentinelMode: first.tls !== undefined,
    tls: first.tls,
  }
}

/** A Cluster client's startup nodes, in any of the forms that ioredis takes. */
function seedOf(node: unknown): RedisOptions & Address {
  if (typeof node === 'object') return { host: '127.0.0.1', port: 6379, ...node }
  const text = String(node as string)
  if (/^\d+$/.test(text)) return { host: '127.0.0.1', port: Number(text) }
  return optionsOf(text.includes('://') ? text : `redis://${text}`, undefined)
}

/** Makes unconnected ioredis clients from a tier's settings. The only code that loads ioredis. */
export class Dialer {
  /** Where to ask for a Cluster's layout; none for any other kind of server. */
  readonly seeds: Address[] | undefined
  readonly database: number
  readonly keyPrefix: string
  private readonly options: RedisOptions
  private readonly original: Redis | undefined
  private readonly natMap: Cluster['options']['natMap']
  private dials = 0

  constructor({ url, cluster, sentinel, client, tls }: RedisSettings) {
    const given = client as Redis | Cluster | undefined
    let seeds = cluster?.map((node) => optionsOf(node as string, tls))
    if (given?.isCluster) {
      const { options, startupNodes } = given as unknown as Pick<Cluster, 'options'> & { startupNodes: unknown[] }
      seeds = startupNodes.map(seedOf)
      this.natMap = options.natMap
    } else {
      this.original = given as Redis | undefined
    }
    const single = sentinel ? sentinelOptions(sentinel, tls) : url ? optionsOf(url, tls) : this.original?.options
    const nodeOptions = (given as Cluster | undefined)?.options.redisOptions
    this.options = single ?? { ...seeds?.[0], ...nodeOptions }
    this.seeds = seeds?.map(({ host, port }) => ({ host, port }))
    this.database = Number(this.options.db ?? 0)
    this.keyPrefix = given?.options.keyPrefix ?? ''
  }

  /** How to reach the node that a Cluster calls `host:port`. */
  translate(address: Address): Address {
    const name = `${address.host}:${address.port}`
    return (typeof this.natMap === 'function' ? this.natMap(name) : this.natMap?.[name]) ?? address
  }

  /** `watchFailover` keeps connections to the sentinels open, which hold the process open. */
  async dial(address: Address | undefined, connectTimeout: number, watchFailover: boolean): Promise<Redis> {
    // Half, so that a silent sentinel leaves time to ask the next.
    const sentinel = { connectTimeout: connectTimeout / 2, sentinelCommandTimeout: connectTimeout / 2 }
    // Each try begins with another, so that several silent ones cannot use up every try.
    const sentinels = this.options.sentinels && rotate(this.options.sentinels, this.dials++)
    const options = {
      ...OURS,
      // The connection has its own deadline, which a blocked event loop does not use up.
      ...(sentinels ? { ...sentinel, sentinels } : { connectTimeout: 0 }),
      ...address,
      failoverDetector: watchFailover,
    }
    if (this.original) return this.original.duplicate(options)
    const { default: Client } = await import('ioredis')
    return new Client({ ...this.options, ...options })
  }

  /** Loads ioredis ahead of the first deadline. A failure shows again, and is reported, when dialling. */
  async load(): Promise<void> {
    if (!this.original) await import('ioredis').catch(ignore)
  }
}
