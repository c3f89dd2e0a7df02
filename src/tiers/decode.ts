import { CacheError, messageOf, quote } from '../runtime/errors.js'
import type { Entry } from '../values/entry.js'
import type { StoredRecord } from '../values/record.js'
import type { Host, Ref, Reply } from './store.js'

export function badEntry(tier: string, key: string, reason: string): CacheError {
  return new CacheError('BAD_ENTRY', `Ignored the entry ${quote(key)} in tier ${quote(tier)}: ${reason}`, { tier })
}

export function tierFailure(tier: string, error: unknown): CacheError {
  // The original is left out: a driver's error can carry the command that it sent, password included.
  return new CacheError('TIER_FAILED', `Tier ${quote(tier)} failed: ${messageOf(error)}`, { tier })
}

/** Turns a tier's records into replies, and reports those that are damaged. */
export class Decoder {
  constructor(
    private readonly tier: string,
    private readonly host: Host,
  ) {}

  /** Whether the record is whole and belongs to this key. */
  accepts(ref: Ref, record: StoredRecord | undefined): record is StoredRecord {
    if (record?.intact(ref.id)) return true
    this.host.report(badEntry(this.tier, ref.key, 'it is damaged, foreign, or in the format of another release'))
    return false
  }

  /** Puts the entry, with its value, into `reply`. */
  complete(reply: Reply, record: StoredRecord, entry: Entry | undefined): Reply | Promise<Reply> {
    if (entry === undefined) return reply
    const json = record.json(this.host.maxValueBytes)
    reply.boxed = record.boxed
    if (typeof json === 'string') return this.parse(reply, entry, json)
    reply.time = undefined
    return json.then(
      (inflated) => this.parse(reply, entry, inflated),
      (error) => this.refuse(reply, entry, error),
    )
  }

  private parse(reply: Reply, entry: Entry, json: string): Reply {
    try {
      entry.value = JSON.parse(json)
    } catch (error) {
      return this.refuse(reply, entry, error)
    }
    reply.entry = entry
    reply.json = json
    return reply
  }

  private refuse(reply: Reply, entry: Entry, error: unknown): Reply {
    this.host.report(badEntry(this.tier, entry.key, messageOf(error)))
    return reply
  }
}
