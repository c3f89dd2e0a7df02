import { promisify } from 'node:util'
import { crc32, deflateRaw, inflateRaw } from 'node:zlib'
import { Entry } from './entry.js'
import type { Label, Space } from './label.js'
import type { Tree } from './pack.js'

// A record is an entry as shared tiers hold it (docs/redis.md has the whole format):
//   <version> <checksum> <form> <storedAt> <ttl> <keep> <label>\n<body>
const VERSION = 1
const BOXED = 1
const DEFLATED = 2

/** A writer's clock may be this far ahead of the reader's before its entries are refused. */
const CLOCK_SLACK = 1000

/** Reads the space-ended decimal numbers of a header. Anything else gives NaN, which fails every comparison. */
export class Cursor {
  constructor(
    readonly bytes: Buffer,
    public at: number,
  ) {}

  number(): number {
    const { bytes } = this
    const start = this.at
    let at = start
    let value = 0
    let byte = bytes[at] ?? 0
    for (; byte >= 48 && byte <= 57 && at - start < 17; byte = bytes[++at] ?? 0) value = value * 10 + byte - 48
    if (at === start && byte === 126) {
      value = Infinity
      byte = bytes[++at] ?? 0
    }
    this.at = at + 1
    return byte === 32 && at > start ? value : Number.NaN
  }
}

function spell(span: number): number | string {
  return span === Infinity ? '~' : span
}

/** Covers the id too, so that bytes which turn up under another key are refused. */
function checksum(id: string, rest: string | Uint8Array): number {
  return crc32(rest, crc32(id)) >>> 1
}

/** Where a record goes: the entry's id, the tier's clock minus the process's, and when the tier must let go. */
export interface Placement {
  id: string
  shift: number
  goneAt: number
}

function header(entry: Entry, form: number, { shift, goneAt }: Placement): string {
  const ttl = Math.max(0, entry.staleAt - entry.storedAt)
  const keep = Math.max(0, goneAt - entry.storedAt)
  return `${form} ${Math.max(0, entry.storedAt + shift)} ${spell(ttl)} ${spell(keep)} ${entry.label.text}\n`
}

function formOf(json: string): number {
  return json.includes('{"$":') ? BOXED : 0
}

export function writeRecord(entry: Entry, json: string, place: Placement): string {
  const rest = header(entry, formOf(json), place) + json
  return `${VERSION} ${checksum(place.id, rest)} ${rest}`
}

export async function writeDeflatedRecord(entry: Entry, json: string, place: Placement): Promise<Buffer> {
  const body = await promisify(deflateRaw)(json, { level: 1, chunkSize: 256 * 1024 })
  const rest = Buffer.concat([Buffer.from(header(entry, formOf(json) | DEFLATED, place)), body])
  return Buffer.concat([Buffer.from(`${VERSION} ${checksum(place.id, rest)} `), rest])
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
    const { buffer, byteOffset, length } = this.bytes
    return this.sum === checksum(id, new Uint8Array(buffer, byteOffset + this.restAt, length - this.restAt))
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

  /** The tree; a promise only if it has to be inflated first. */
  tree(limit: number): Tree | Promise<Tree> {
    if ((this.form & DEFLATED) === 0) return JSON.parse(this.bytes.toString('utf8', this.bodyAt))
    const options = { maxOutputLength: Math.min(limit, 2 ** 30), chunkSize: 256 * 1024 }
    return promisify(inflateRaw)(this.bytes.subarray(this.bodyAt), options).then((json) => JSON.parse(json.toString()))
  }
}
