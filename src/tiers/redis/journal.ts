import { pathOfId } from '../../values/keys.js'
import type { Backlog, HeldKind } from '../backlog.js'

const MAX_REMEMBERED = 20_000

export interface Invalidation {
  readonly kind: HeldKind
  readonly subjects: readonly string[]
}

/** One string is far less work for the garbage collector than thousands. No subject has a line feed. */
interface Page {
  readonly serial: number
  readonly kind: HeldKind
  readonly count: number
  readonly lines: string
}

function subjectsOf({ count, lines }: Page): string[] {
  return lines.split('\n', count)
}

/**
 * This process's latest invalidations on one shard. The shard keeps the serial of the last one as a witness. If it
 * comes back from an older snapshot, or is replaced by a lagging replica, the witness says which ones it lost.
 */
export class Journal {
  /** The last serial that the shard confirmed. */
  confirmed = 0
  private readonly pages: Page[] = []
  private remembered = 0
  /** The last serial whose subjects are no longer known. */
  private forgotten = 0

  constructor(private readonly backlog: Backlog) {}

  record(serial: number, { kind, subjects }: Invalidation): void {
    this.pages.push({ serial, kind, count: subjects.length, lines: subjects.join('\n') })
    this.remembered += subjects.length
    if (this.remembered <= MAX_REMEMBERED * 1.1) return
    let count = 0
    for (const page of this.pages) {
      if (this.remembered <= MAX_REMEMBERED) break
      this.remembered -= page.count
      this.forgotten = Math.max(this.forgotten, page.serial)
      count++
    }
    this.pages.splice(0, count)
  }

  /** The namespace turns out to have a filter, which the keys written lately were not sent to. */
  admitLate(path: string): void {
    const ids = this.pages.flatMap((page) => (page.kind === 'key' ? subjectsOf(page) : []))
    for (const id of ids) if (pathOfId(id) === path) this.backlog.hold('filter', id)
  }

  /** A new epoch has invalidated everything that was written before it. */
  superseded(): void {
    this.forgotten = 0
  }

  /** The shard has nothing after `witnessed`: holds the rest for replay. */
  lostAfter(witnessed: number): void {
    if (witnessed < this.forgotten) this.backlog.overflow()
    this.forgotten = Math.min(this.forgotten, witnessed)
    this.confirmed = witnessed
    for (const page of this.pages.splice(0)) {
      if (page.serial <= witnessed) this.pages.push(page)
      else this.replay(page)
    }
  }

  private replay(page: Page): void {
    const { kind, count } = page
    this.remembered -= count
    for (const subject of subjectsOf(page)) this.backlog.hold(kind, subject)
  }
}
