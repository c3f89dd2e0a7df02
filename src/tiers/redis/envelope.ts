import { Cursor } from '../../values/cursor.js'

// The bytes at an entry's key. Scripts add and remove the first two parts without reading the rest.
//   [L<token><since><until><w if somebody waits>] [X<expiredAt> ] <epoch> <version> <record>
export const TOKEN_LENGTH = 20
/** A token starts with the id of the process that made it. */
export const PROCESS_LENGTH = 12
const TIME_LENGTH = 13
export const LEASE_LENGTH = 1 + TOKEN_LENGTH + 2 * TIME_LENGTH + 1
/** Enough of an entry's head to tell it from any other: it covers the stamp and the checksum. */
export const SEEN_LENGTH = 64

const LEASE = 76
const EXPIRED = 88

export class Envelope {
  /** Where the entry starts; the end of the bytes if there is only a lease. */
  readonly start: number
  readonly expiredAt: number | undefined
  readonly epoch: number
  readonly version: number
  /** At the record. */
  readonly cursor: Cursor

  constructor(readonly bytes: Buffer) {
    this.start = bytes[0] === LEASE && bytes.length >= LEASE_LENGTH ? LEASE_LENGTH : 0
    const expired = bytes[this.start] === EXPIRED
    this.cursor = new Cursor(bytes, expired ? this.start + 1 : this.start)
    this.expiredAt = expired ? this.cursor.number() || 0 : undefined
    this.epoch = this.cursor.number()
    this.version = this.cursor.number()
  }

  get empty(): boolean {
    return this.start === this.bytes.length
  }

  lease(): { token: string; until: number } | undefined {
    if (this.start === 0) return undefined
    const text = this.bytes.toString('latin1', 1, LEASE_LENGTH - 1)
    return { token: text.slice(0, TOKEN_LENGTH), until: Number(text.slice(-TIME_LENGTH)) }
  }

  seen(): Buffer {
    return this.bytes.subarray(this.start, this.start + SEEN_LENGTH)
  }
}
