import { Pen } from '../../values/pen.js'
import { deflate, writeRecord } from '../../values/record.js'
import type { Item } from '../store.js'
import type { Argument } from './connection.js'
import { APART } from './scripts/entries.js'

const LENGTH_BYTES = 4
/** Lua hashes every byte of an argument, and again of each piece cut from it. From here on that outweighs an argument. */
const APART_ABOVE = 1024

// Shared by all commands, since ioredis copies an argument as it sends it. A full command of large values fits.
const framesScratch = Buffer.allocUnsafe(128 * 1024)
const apartScratch = Buffer.allocUnsafe(768 * 1024)

/** The values of one command, and what they have in common. */
export class Shipment {
  /** One argument, with a frame for each value. */
  readonly frames = new Pen(framesScratch)
  /** The large entries, which each go in `args`. */
  readonly apart = new Pen(apartScratch)

  constructor(
    readonly args: Argument[],
    readonly time: number,
    /** The fleet's clock minus the process's. */
    readonly shift: number,
    readonly maxTtl: number,
    readonly stamp: string,
  ) {}
}

/** A value on its way into Redis. */
export class Parcel {
  private deflated: Buffer | undefined = undefined

  /** A fill has the stamp from when its load began. With no item, it removes the entry. */
  constructor(
    private readonly id: string,
    private readonly item: Item | undefined,
    private readonly stamp?: string,
  ) {}

  get bytes(): number {
    return (this.deflated ?? this.item?.json)?.length ?? 0
  }

  /** A promise only if the value is large enough to be compressed. If that fails, it goes as it is. */
  compress(above: number): Promise<unknown> | undefined {
    if (this.item === undefined || this.item.json.length <= above) return undefined
    const keep = (deflated?: Buffer): void => {
      this.deflated = deflated
    }
    return deflate(this.item.json).then(keep, () => keep())
  }

  /** The time to live as digits (0 is for ever), a length, and the entry: none if it is no longer worth storing. */
  frame({ frames, apart, args, time, shift, maxTtl, stamp }: Shipment): void {
    const { item, id } = this
    const goneAt = item === undefined || item.obsolete() ? time : item.entry.goneAtIn(time, maxTtl)
    frames.number(goneAt === Infinity ? 0 : Math.max(0, goneAt - time))
    // Lua's struct library reads a string up to a zero byte.
    frames.bytes[frames.at - 1] = 0
    const start = frames.skip(LENGTH_BYTES)
    if (item !== undefined && goneAt > time) {
      const pen = this.bytes > APART_ABOVE ? apart : frames
      const from = pen.at
      pen.ascii(this.stamp ?? stamp)
      writeRecord(pen, item, { id, shift, goneAt }, this.deflated)
      if (pen === apart) {
        args.push(apart.bytes.subarray(from, apart.at))
        frames.ascii(APART)
      }
    }
    frames.bytes.writeUInt32LE(frames.at - start - LENGTH_BYTES, start)
  }
}
