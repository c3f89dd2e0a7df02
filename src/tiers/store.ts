import type { CacheError } from '../runtime/errors.js'
import type { Entry } from '../values/entry.js'
import type { Space } from '../values/label.js'
import type { Backlog } from './backlog.js'

/** One key of one namespace. */
export interface Ref {
  readonly space: Space
  readonly key: string
  readonly id: string
}

/** A value on its way into shared tiers. */
export interface Item {
  readonly entry: Entry
  readonly json: string
  /** Asked at the last moment: whether a `clear` or `deleteByTag` has overtaken it. */
  obsolete(): boolean
}

export type Change = Item | 'delete' | 'expire'

/** The right to store one load, which any invalidation of the key ends. */
export interface Ticket {
  /** The load begins now. */
  begin(): void
  /** Stores the result, or with none removes the old entry. `done` gets `false` if the right was lost. */
  fill(item: Item | undefined, done: (accepted: boolean) => void): void
  release(): void
}

/** A read of one key. */
export interface Question extends Ref {
  /** When it was asked. */
  readonly time: number
  /** Asks for a ticket too. None comes with an entry other than `seen` or, if `exclusive`, during another's load. */
  readonly claims: boolean
  readonly exclusive: boolean
  /** Whether what it finds may be copied into a faster shared tier. */
  readonly copies?: boolean
  readonly seen: Buffer | undefined
  /** Called once. Must not throw. */
  replied(reply: Reply): void
}

/** What a shared tier knows of a key. */
export class Reply {
  /** Valid, though perhaps stale. Its value is a tree. */
  entry: Entry | undefined = undefined
  /** That tree's text. */
  json = ''
  /** Whether it has boxes. */
  boxed = false
  /** A value of the entry that nobody holds, which saves a copy. */
  spare: unknown = undefined
  /** When it arrived, if that was a moment ago. */
  time: number | undefined = undefined
  /** The bytes that were there, so that a claim can say "I know of these, and want to load all the same". */
  seen: Buffer | undefined = undefined
  ticket: Ticket | undefined = undefined
  /** Another load holds the key, for at most this long unless it renews. */
  busyFor: number | undefined = undefined
  /** The tier cannot be asked about this key now. */
  down = false
}

export const DOWN: Reply = Object.assign(new Reply(), { down: true })

/** Rings when the load that holds a key ends. A ring that comes before `wait` is not lost. */
export interface Bell {
  wait(limit: number): Promise<void>
  close(): void
}

/** A shared tier, as the cache sees it. No method but `ready` rejects: a failure is reported, and is a miss. */
export interface Store {
  readonly name: string
  /** Whether its breaker is closed. */
  readonly up: boolean
  /** Invalidations waiting for replay. */
  readonly backlog: Backlog
  /** Whether a read that may end in a load should claim at once, and save a round trip. */
  readonly expectsMiss: boolean
  /** Set on a tier through which processes hear each other. */
  readonly fleet?: Fleet
  /** Connects. Resolves when calls may go ahead, whether it worked or not. */
  start(): Promise<void>
  ready(): Promise<void>
  ask(question: Question): void
  /** `done` gets `false` if the invalidation is held for replay. */
  write(ref: Ref, change: Change, done: (reached: boolean) => void): void
  /** Invalidates namespaces and tags. `false` if that is held for replay. */
  mark(marks: readonly string[]): Promise<boolean>
  /** Another process may have invalidated something. */
  doubt?(): void
  close(): Promise<void>
}

/** What only a tier with messages can do. */
export interface Fleet {
  /** Until then, every invalidation older than `maxLag` is known to have been heard. */
  readonly trustedUntil: number
  /** The same for one key, which in a Cluster depends on its own shard alone. */
  trusts(id: string, time: number): boolean
  /** Whether the key's link is sound right now, rather than just within `maxLag`. */
  hears(id: string, time: number): boolean
  listen(id: string): Bell
  setSwitch(path: string, on: boolean): Promise<boolean>
  /** Adds a key to the namespace's shared filters. Unless `configured` here, only if some process has built one. */
  admit(path: string, key: string, configured: boolean): Promise<boolean> | undefined
  filter(path: string, bits: number, hashes: number): SharedFilter
}

/** One namespace's Bloom filter of one size, as a fleet shares it. Its methods reject when the tier fails. */
export interface SharedFilter {
  /** Whether every key added elsewhere is being heard of. */
  hears(time: number): boolean
  /** The build in force, if there is one. */
  status(): Promise<{ build: string; builtAt: number; age: number } | undefined>
  /** Sets the build's bits in `bitmap`. `false` if the build was replaced, evicted or damaged meanwhile. */
  download(build: string, bitmap: Uint8Array): Promise<boolean>
  /**
   * Publishes what `scan` returns, with every key added since it began. `false` if another process is building,
   * or has already replaced the build `over`.
   */
  build(over: string, scan: () => Promise<Uint8Array>): Promise<boolean>
}

/** The cache, as its shared tiers see it. */
export interface Host {
  readonly prefix: string
  readonly maxLag: number
  readonly maxValueBytes: number
  /** Whether idle connections should hold the process open. */
  readonly holdsProcess: boolean
  /** Whether this process has a Bloom filter configured for the namespace. */
  hasFilter(path: string): boolean
  keyChanged(id: string): void
  keyAdmitted(id: string): void
  filterRebuilt(path: string): void
  marked(marks: readonly string[]): void
  /** Messages were missed, so anything may have been invalidated. */
  gap(): void
  trustChanged(): void
  /** `news` is false for the state found on first connecting. */
  switched(path: string, on: boolean, news: boolean): void
  stateChanged(store: Store): void
  report(error: CacheError): void
}
