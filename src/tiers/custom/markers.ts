import { randomInt } from 'node:crypto'
import { LRUCache } from 'lru-cache'
import { now } from '../../runtime/clock.js'
import { hashPair } from '../../values/hash.js'
import { isTagMark } from '../../values/keys.js'
import { Cursor } from '../../values/cursor.js'
import type { GuardedTier } from './guarded-tier.js'

/** Tags share this many markers, which bounds what they leave in a tier that cannot be scanned. */
const TAG_BUCKETS = 65_536
const TOKENS = 2 ** 47

interface Known {
  readonly until: number
  readonly creates: boolean
  readonly token: Promise<number>
  /** The token, once it has arrived. NaN if there is none. */
  value?: number
}

/**
 * Tags and `clear` for a tier with no atomic step. Each mark has a marker in the tier, holding a random token, and an
 * entry carries the sum of its markers' tokens. Invalidating is deleting the marker. No token is ever written twice,
 * so a marker that is lost for any other reason revives nothing either.
 */
export class Markers {
  private known = new LRUCache<string, Known>({ maxSize: 10_000, sizeCalculation: () => 1 })

  constructor(
    private readonly tier: GuardedTier,
    private readonly prefix: string,
    private readonly trustFor: number,
  ) {}

  keyOf(mark: string): string {
    return `${this.prefix}/#mark${isTagMark(mark) ? `#${hashPair(mark)[0] % TAG_BUCKETS}` : mark}`
  }

  /** The sum for a new entry; NaN if the tier failed. */
  issue(marks: readonly string[]): Promise<number> {
    return this.sum(marks, true)
  }

  async match(marks: readonly string[], sum: number): Promise<boolean> {
    if ((await this.sum(marks, false)) === sum) return true
    // The entry may be newer than what is remembered here.
    for (const mark of marks) {
      if (this.known.peek(this.keyOf(mark))?.value !== undefined) this.known.delete(this.keyOf(mark))
    }
    return (await this.sum(marks, false)) === sum
  }

  async revoke(mark: string): Promise<boolean> {
    const done = await this.tier.delete(this.keyOf(mark))
    this.known.delete(this.keyOf(mark))
    return done === true
  }

  forget(): void {
    this.known.clear()
  }

  private async sum(marks: readonly string[], create: boolean): Promise<number> {
    let sum = 0
    for (const known of marks.map((mark) => this.lookUp(this.keyOf(mark), create))) {
      sum = (sum + (known.value ?? (await known.token))) % TOKENS
    }
    return sum
  }

  private lookUp(key: string, creates: boolean): Known {
    const time = now()
    const old = this.known.get(key)
    if (old !== undefined) {
      const usable = old.value === undefined ? old.creates || !creates : old.value >= 0 && time < old.until
      if (usable) return old
    }
    const token = this.fetch(key, creates).then((value) => {
      known.value = value
      return value
    })
    const known: Known = { until: time + this.trustFor, creates, token }
    this.known.set(key, known)
    return known
  }

  private async fetch(key: string, create: boolean): Promise<number> {
    const bytes = await this.tier.get(key)
    const found = bytes ? new Cursor(bytes, 0).number() : Number.NaN
    if (found < TOKENS) return found
    if (bytes === undefined || !create) return Number.NaN
    const token = randomInt(TOKENS)
    return (await this.tier.set(key, Buffer.from(`${token} `), Infinity)) ? token : Number.NaN
  }
}
