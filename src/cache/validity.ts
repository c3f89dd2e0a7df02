import { Marks } from '../tiers/marks.js'
import type { Fleet } from '../tiers/store.js'
import type { Entry } from '../values/entry.js'
import { idOf } from '../values/keys.js'
import type { Label } from '../values/label.js'

/**
 * Whether what this process holds may still be served. Clearing, deleting a tag and missing a message only raise the
 * revision, in constant time; each entry is checked when it is next read or swept.
 */
export class Validity {
  revision = 0
  /** Until then every link has vouched for all of memory. */
  trustedUntil = Infinity
  private readonly marks = new Marks()
  private gapAt = 0

  constructor(private readonly fleets: readonly Fleet[]) {}

  mark(marks: readonly string[]): void {
    this.revision++
    for (const mark of marks) this.marks.record(mark, this.revision)
  }

  gap(): void {
    this.gapAt = ++this.revision
  }

  reviewTrust(): void {
    this.trustedUntil = Math.min(...this.fleets.map((fleet) => fleet.trustedUntil))
  }

  markedSince(label: Label, revision: number): boolean {
    return revision !== this.revision && this.marks.latest(label) > revision
  }

  /** Whether nothing heard so far has invalidated the entry. */
  survives(entry: Entry): boolean {
    if (entry.checked === this.revision) return true
    if (this.markedSince(entry.label, entry.checked)) return false
    if (this.gapAt > entry.checked && !entry.offline) return false
    entry.checked = this.revision
    return true
  }

  /** Whether an invalidation of the key, if older than `maxLag`, would have been heard. */
  trusts(path: string, key: string, time: number): boolean {
    return time < this.trustedUntil || this.fleets.every((fleet) => fleet.trusts(idOf(path, key), time))
  }

  /** Whether the key's links are sound right now, rather than just within `maxLag`. */
  hears(id: string, time: number): boolean {
    for (const fleet of this.fleets) if (!fleet.hears(id, time)) return false
    return true
  }

  /** Lets an entry that did not come by a link serve without one, until `limit`. */
  vouch(entry: Entry, limit: number, time: number): void {
    if (time < this.trustedUntil) return
    entry.goneAt = Math.min(entry.goneAt, limit)
    entry.offline = true
  }

  /** Whether the entry may be served, if only as a stale one. */
  allows(entry: Entry, time: number): boolean {
    if (time >= entry.goneAt || !this.survives(entry)) return false
    return this.trusts(entry.label.space.path, entry.key, time) || entry.offline
  }
}
