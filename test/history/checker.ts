/** A value says where it came from, so a read can be judged at once and no history has to be kept. */
export interface Value {
  /** Namespace and key. */
  id: string
  version: number
  /** The tags and namespaces whose invalidation covers it. */
  marks: string[]
  /** The node that loaded or set it. */
  node: number
  /** The tick at which its loader read the origin, or its `set` was called. */
  born: number
  /** The tick at which its loader returned; 0 if it was set. */
  loaded: number
}

export interface Invalidation {
  /** The call that made it. */
  call: string
  node: number
  /** The ticks of its call and of its return. */
  called: number
  returned: number
  calledAt: number
  /** Whether the call itself said so. */
  synced: boolean
  /** When Redis was known to have it, by its call or by its replay. */
  syncedAt: number
}

export interface Read {
  call: string
  node: number
  id: string
  /** The tick and the time just before its call. */
  called: number
  calledAt: number
  /** Whether the stale options may answer it. */
  mayBeStale: boolean
}

/** Redis went back to how it was at `since`. */
export interface Rollback {
  since: number
  /** When it had stopped losing writes. */
  endedAt: number
  /** By node: when it had reached Redis again and replayed what was lost. */
  recoveredAt: number[]
}

const KEPT_INVALIDATIONS = 128
const KEPT_ROLLBACKS = 64

/**
 * Holds each read against the invalidations of its key, tags and namespaces. Ticks order events exactly, since all nodes
 * share one process; times are only for `maxLag`. A value that was born before an invalidation is wrong
 * - for the node that invalidated, from the call on, whatever happens to Redis (G2, G3);
 * - for all but the node that loaded it, with no lag, if its loader returned after its key's invalidation did (G2);
 * - for everyone, `maxLag` after the invalidation was synced or replayed (G3, and G7 after a rollback).
 * A `null` is judged as a value born when its row last did not exist (G8).
 */
export class Checker {
  /** Reads of values that had been invalidated, but within what the guarantees allow. */
  excused = 0
  private ticks = 0
  private readonly bySubject = new Map<string, Invalidation[]>()
  private readonly rollbacks: Rollback[] = []
  private readonly unsynced = new Set<Invalidation>()

  constructor(private readonly maxLag: number) {}

  tick() {
    return ++this.ticks
  }

  /** Call it just before the cache. A `set` passes the tick at which its values were born. */
  invalidating(call: string, node: number, subjects: string[], called = this.tick()) {
    const invalidation = {
      call,
      node,
      called,
      returned: Infinity,
      calledAt: Date.now(),
      synced: false,
      syncedAt: Infinity,
    }
    for (const subject of subjects) {
      const list = this.bySubject.get(subject) ?? []
      if (list.push(invalidation) > KEPT_INVALIDATIONS) list.shift()
      this.bySubject.set(subject, list)
    }
    return invalidation
  }

  invalidated(invalidation: Invalidation, synced: boolean) {
    invalidation.returned = this.tick()
    invalidation.synced = synced
    if (synced) invalidation.syncedAt = Date.now()
    else this.unsynced.add(invalidation)
  }

  /** The node holds nothing for replay, so all that it has invalidated binds the others. */
  replayed(node: number) {
    for (const invalidation of this.unsynced) {
      if (invalidation.node !== node) continue
      invalidation.syncedAt = Date.now()
      this.unsynced.delete(invalidation)
    }
  }

  /** Call it just before Redis goes back, and fill in the result as it recovers. */
  rollingBack(since: number) {
    const rollback: Rollback = { since, endedAt: Infinity, recoveredAt: [] }
    if (this.rollbacks.push(rollback) > KEPT_ROLLBACKS) this.rollbacks.shift()
    return rollback
  }

  /** What is wrong with this answer, if anything. */
  judge(read: Read, value: Value) {
    if (value.id !== read.id) return this.describe('G6: the value of another key', read, value)
    let overtaken = false
    for (const subject of [read.id, ...value.marks]) {
      const list = this.bySubject.get(subject) ?? []
      for (let at = list.length - 1; at >= 0 && list[at].called > value.born; at--) {
        const invalidation = list[at]
        if (invalidation.called > read.called || !this.covers(invalidation, read, value)) continue
        overtaken = true
        const broken = this.binds(invalidation, read) ?? (subject === read.id && this.fences(invalidation, read, value))
        if (broken) return this.describe(broken, read, value, { subject, ...invalidation })
      }
    }
    if (overtaken) this.excused++
    return undefined
  }

  /** What is wrong with the answer `null`. `absentUntil` is the tick at which the row came to exist, or 0. */
  judgeAbsence(read: Read, absentUntil: number) {
    if (absentUntil === 0) return this.describe('G8: null for a row that has always existed', read, null)
    for (const invalidation of this.bySubject.get(read.id) ?? []) {
      if (invalidation.called < absentUntil || invalidation.called > read.called) continue
      const broken = this.binds(invalidation, read)
      if (broken) return this.describe(`G8: null for a row that exists (${broken})`, read, null, invalidation)
    }
    return undefined
  }

  private covers(invalidation: Invalidation, read: Read, value: Value) {
    // What was stored before an `expire` may still serve as stale.
    if (invalidation.call === 'expire' && read.mayBeStale && value.loaded < invalidation.returned) return false
    if (value.loaded > 0 || value.node === invalidation.node) return true
    // A `set` that overlaps another node's invalidation may come after it.
    const set = this.bySubject.get(value.id)?.findLast(({ called }) => called === value.born)
    return set !== undefined ? set.returned < invalidation.called : true
  }

  private binds(invalidation: Invalidation, read: Read) {
    if (invalidation.node === read.node) return 'G3: a node did not see its own invalidation'
    const lag = read.calledAt - this.lastSynced(invalidation)
    return (lag > this.maxLag && `G3: served ${lag} ms after the invalidation was synced`) || undefined
  }

  private fences(invalidation: Invalidation, read: Read, value: Value) {
    const refused = invalidation.synced && value.loaded > invalidation.returned && value.node !== read.node
    const lost = this.rollbacks.some((rollback) => this.undoes(rollback, invalidation, invalidation.syncedAt))
    return refused && !lost && 'G2: a load that began before the invalidation was stored'
  }

  /** An invalidation that Redis lost counts from its replay, which may be lost in turn. */
  private lastSynced(invalidation: Invalidation) {
    let { syncedAt } = invalidation
    for (const rollback of this.rollbacks) {
      if (this.undoes(rollback, invalidation, syncedAt))
        syncedAt = Math.max(syncedAt, rollback.recoveredAt[invalidation.node] ?? Infinity)
    }
    return syncedAt
  }

  private undoes(rollback: Rollback, invalidation: Invalidation, syncedAt: number) {
    return syncedAt >= rollback.since && invalidation.calledAt <= rollback.endedAt
  }

  private describe(broken: string, read: Read, value: Value | null, invalidation?: object) {
    const parts = Object.entries({ read, value, invalidation, lastRollback: this.rollbacks.at(-1) })
    return [broken, ...parts.map(([name, part]) => `  ${name}: ${JSON.stringify(part)}`)].join('\n')
  }
}
