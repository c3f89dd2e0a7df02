import { promisify } from 'node:util'
import { deflateRaw, inflateRaw } from 'node:zlib'
import { checksum } from './checksum.js'
import type { Cursor } from './cursor.js'
import { Entry } from './entry.js'
import type { Label, Space } from './label.js'
import { hasBoxes } from './pack.js'
import type { Pen } from './pen.js'

// A record is an entry as shared tiers hold it (docs/redis.md has the whole format):
//   <version> <checksum> <form> <storedAt> <ttl> <keep> <label>\n<body>
const VERSION = 1
const BOXED = 1
const DEFLATED = 2
const CHECKSUM_WIDTH = 10

/** A writer's clock may be this far ahead of the reader's before its entries are refused. */
const CLOCK_SLACK = 1000

/** Where a record goes: the entry's id, the tier's clock minus the process's, and when the tier must let go. */
export interface Placement {
  id: string
  shift: number
  goneAt: number
}

export function deflate(json: string): Promise<Buffer> {
  return promisify(deflateRaw)(json, { level: 1, chunkSize: 256 * 1024 })
}

export function writeRecord(
  pen: Pen,
  { entry, json }: { entry: Entry; json: string },
  place: Placement,
  deflated?: Buffer,
): void {
  pen.number(VERSION)
  const sumAt = pen.skip(CHECKSUM_WIDTH)
  pen.ascii(' ')
  const restAt = pen.at
  pen.number((hasBoxes(json) ? BOXED : 0) | (deflated ? DEFLATED : 0))
  pen.number(Math.max(0, entry.storedAt + place.shift))
  pen.number(Math.max(0, entry.staleAt - entry.storedAt))
  pen.number(Math.max(0, place.goneAt - entry.storedAt))
  if (entry.label.tags.length === 0) pen.ascii(entry.label.text)
  else pen.write(entry.label.text)
  pen.ascii('\n')
  pen.write(deflated ?? json)
  pen.digits(checksum(place.id, pen.bytes, restAt, pen.at), sumAt, CHECKSUM_WIDTH)
}

/** A record whose header has been read. */
export class StoredRecord {
  private constructor(
    private readonly bytes: Buffer,
    private readonly sum: number,
    private readonly restAt: number,
    private readonly bodyAt: number,
    private readonly form: number,
    private readonly storedAt: number,
    private readonly ttl: number,
    private readonly keep: number,
    readonly label: Label,
  ) {}

  /** `undefined` for anything that is not a record of this version. The body need not be there. */
  static read(cursor: Cursor, space: Space): StoredRecord | undefined {
    const { bytes } = cursor
    if (cursor.number() !== VERSION) return undefined
    const sum = cursor.number()
    const restAt = cursor.at
    const form = cursor.number()
    const storedAt = cursor.number()
    const ttl = cursor.number()
    const keep = cursor.number()
    if (!(sum + form + storedAt + ttl + keep >= 0)) return undefined
    let end = cursor.at
    while (end < bytes.length && bytes[end] !== 10) end++
    try {
      return new StoredRecord(
        bytes,
        sum,
        restAt,
        end + 1,
        form,
        storedAt,
        ttl,
        keep,
        space.readLabel(bytes, cursor.at, end),
      )
    } catch {
      return undefined
    }
  }

  intact(id: string): boolean {
    return this.sum === checksum(id, this.bytes, this.restAt, this.bytes.length)
  }

  /** Whether the tree has boxes. Without any it is the value itself. */
  get boxed(): boolean {
    return (this.form & BOXED) !== 0
  }

  /** The entry on the process's clock and still without its value, unless its life is over. */
  entry(key: string, time: number, shift: number, expiredAt: number | undefined): Entry | undefined {
    if (this.storedAt - shift > time + CLOCK_SLACK) return undefined
    const storedAt = Math.min(time, this.storedAt - shift)
    const entry = new Entry(key, undefined, this.label, storedAt, storedAt + this.ttl, storedAt + this.keep)
    if (expiredAt !== undefined) entry.expire(Math.min(time, expiredAt - shift))
    return time < entry.goneAt ? entry : undefined
  }

  /** The tree's text; a promise only if it has to be inflated first. */
  json(limit: number): string | Promise<string> {
    if ((this.form & DEFLATED) === 0) return this.bytes.toString('utf8', this.bodyAt)
    const options = { maxOutputLength: Math.min(limit, 2 ** 30), chunkSize: 256 * 1024 }
    return promisify(inflateRaw)(this.bytes.subarray(this.bodyAt), options).then(String)
  }
}
