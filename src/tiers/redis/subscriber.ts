import type { Connection } from './connection.js'
import type { Link } from './link.js'
import { hear } from './messages.js'
import type { Shard } from './shard.js'

/** The one connection that listens: to the fleet's invalidations, and to this process's own heartbeats. */
export class Subscriber {
  private connection: Connection | undefined
  private opening: Promise<unknown> | undefined
  private readonly expected = new Map<string, (last: string) => void>()

  constructor(private readonly link: Link) {}

  get listening(): boolean {
    return this.connection !== undefined
  }

  /** Gives the reason if it cannot listen. */
  async ensure(): Promise<unknown> {
    if (this.connection) return undefined
    this.opening ??= this.open()
      .catch((error: unknown) => error)
      .finally(() => {
        this.opening = undefined
      })
    return this.opening
  }

  /** Resolves when the beat with this token comes back. */
  expect(token: string, shard: Shard): Promise<void> {
    return new Promise((resolve) => {
      this.expected.set(token, (last) => {
        const missed = shard.heard === undefined ? !this.link.starting : shard.heard !== last
        shard.heard = last
        if (missed) this.link.gap()
        resolve()
      })
    })
  }

  forget(token: string): void {
    this.expected.delete(token)
  }

  /** A beat that does not come back in time ends the connection, which may have gone silent. */
  within(echo: Promise<void>): Promise<void> {
    return (
      this.connection?.within(this.link.settings.timeout, echo) ??
      Promise.reject(new Error('the subscription was lost'))
    )
  }

  private async open(): Promise<void> {
    const { link } = this
    const { channel, inbox } = link.names
    const connection = await link.connect(link.topology.listeningPost(), (error) => this.lose(connection, error))
    const ownInbox = Buffer.from(inbox)
    connection.onMessage((from, message) => {
      if (!from.equals(ownInbox)) return hear(link, message)
      const [token = '', last = ''] = message.toString('latin1').split(' ')
      this.expected.get(token)?.(last)
      this.expected.delete(token)
    })
    try {
      await connection.call('subscribe', [channel, inbox])
    } catch (error) {
      connection.end()
      throw error
    }
    this.connection = connection
  }

  private lose(connection: Connection, error: Error): void {
    if (connection !== this.connection) return
    this.connection = undefined
    for (const shard of this.link.topology.shards) shard.pulse.wentDeaf(error)
  }
}
