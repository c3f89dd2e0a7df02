import { randomBytes } from 'node:crypto'
import { PROCESS_LENGTH, TOKEN_LENGTH } from './envelope.js'

/** The anchor of the shard that holds the ledger and the filters. The only shard outside a Cluster. */
export const HOME = 0

/** The keys and channels of the cache's own, and this process's tokens. */
export class Names {
  /** Random, and the start of every token that this process makes. */
  readonly process = randomBytes(PROCESS_LENGTH / 2).toString('hex')
  /** Carries invalidations. Channels ignore the database, so its number is in the name. */
  readonly channel: string
  /** Carries this process's heartbeats. */
  readonly inbox: string
  private tokens = 0

  constructor(
    readonly prefix: string,
    database: number,
  ) {
    this.channel = `${prefix}/#feed:${database}`
    this.inbox = `${prefix}/#inbox:${this.process}`
  }

  /** A key that lives on the shard which has this anchor's slot. */
  anchored(anchor: number, name: string): string {
    return `${this.prefix}/#{${anchor}}${name}`
  }

  token(): string {
    return this.process + (++this.tokens).toString(36).padStart(TOKEN_LENGTH - this.process.length, '0')
  }

  /** The SCAN pattern for the cache's entries. */
  get pattern(): string {
    return `${this.prefix.replace(/[\\*?[\]]/g, '\\$&')}/[^#]*`
  }
}
