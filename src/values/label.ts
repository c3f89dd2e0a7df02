import { lineageOf, markOfTag } from './keys.js'

/** What happens around the end of an entry's TTL. It is stored with the entry. */
export interface Windows {
  readonly staleWhileRevalidate: number
  readonly staleIfError: number
  /** A share of the TTL; `0` is off. */
  readonly refreshAhead: number
}

export const NO_WINDOWS: Windows = { staleWhileRevalidate: 0, staleIfError: 0, refreshAhead: 0 }

/** All that entries stored alike have in common, held once for all of them. */
export class Label implements Windows {
  readonly staleWhileRevalidate: number
  readonly staleIfError: number
  readonly refreshAhead: number
  /** The marks that invalidate the entry: its namespaces' and its tags'. */
  readonly marks: readonly string[]
  /** Heap that no entry has been charged for yet. */
  unbilled: number
  private spelled: string | undefined = undefined

  constructor(
    readonly space: Space,
    windows: Windows,
    readonly tags: readonly string[],
  ) {
    this.staleWhileRevalidate = windows.staleWhileRevalidate
    this.staleIfError = windows.staleIfError
    this.refreshAhead = windows.refreshAhead
    this.marks = tags.length === 0 ? space.lineage : space.lineage.concat(tags.map(markOfTag))
    this.unbilled = tags.reduce((sum, tag) => sum + 80 + 2 * tag.length, tags.length === 0 ? 0 : 200)
  }

  /** How long the entry may be kept after its TTL. */
  get grace(): number {
    return Math.max(this.staleWhileRevalidate, this.staleIfError)
  }

  /** The stored form. JSON writes `Infinity` as `null`. */
  get text(): string {
    this.spelled ??= JSON.stringify([this.staleWhileRevalidate, this.staleIfError, this.refreshAhead, ...this.tags])
    return this.spelled
  }
}

/** A namespace as the tiers see it. It reuses the last label, since neighbouring entries are mostly alike. */
export class Space {
  readonly lineage: readonly string[]
  private last: Label
  /** The label last read from a tier, and its text there. */
  private lastRead: Label
  private lastText: string

  constructor(readonly path: string) {
    this.lineage = lineageOf(path)
    this.last = new Label(this, NO_WINDOWS, [])
    this.lastRead = this.last
    this.lastText = this.last.text
  }

  label(windows: Windows, tags: readonly string[]): Label {
    const { last } = this
    const same =
      last.staleWhileRevalidate === windows.staleWhileRevalidate &&
      last.staleIfError === windows.staleIfError &&
      last.refreshAhead === windows.refreshAhead &&
      last.tags.length === tags.length &&
      tags.every((tag, index) => tag === last.tags[index])
    if (!same) this.last = new Label(this, windows, tags)
    return this.last
  }

  /** The label stored at `bytes[start, end)`. Throws if it is none. */
  readLabel(bytes: Buffer, start: number, end: number): Label {
    const text = this.lastText
    let same = text.length === end - start
    for (let at = 0; same && at < text.length; at++) {
      const byte = bytes[start + at] as number
      same = byte < 0x80 && byte === text.charCodeAt(at)
    }
    if (same) return this.lastRead
    const stored = bytes.toString('utf8', start, end)
    const parts = JSON.parse(stored)
    const [revalidate, ifError, refreshAhead] = parts
    const windows = { staleWhileRevalidate: revalidate ?? Infinity, staleIfError: ifError ?? Infinity, refreshAhead }
    this.lastRead = this.label(windows, parts.slice(3))
    this.lastText = stored
    return this.lastRead
  }
}
