import type { Pen } from '../../values/pen.js'
import { deflate, writeRecord } from '../../values/record.js'
import type { Item } from '../store.js'

const LENGTH_BYTES = 4

/** What all parcels of one command have in common. */
export interface Dispatch {
  readonly time: number
  /** The fleet's clock minus the process's. */
  readonly shift: number
  readonly maxTtl: number
  readonly stamp: string
}

/** A value on its way into Redis. All those of one command travel in one argument, each as a frame. */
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
  frame(pen: Pen, { time, shift, maxTtl, stamp }: Dispatch): void {
    const { item, id } = this
    const goneAt = item === undefined || item.obsolete() ? time : item.entry.goneAtIn(time, maxTtl)
    pen.number(goneAt === Infinity ? 0 : Math.max(0, goneAt - time))
    // Lua's struct library reads a string up to a zero byte.
    pen.bytes[pen.at - 1] = 0
    const start = pen.skip(LENGTH_BYTES)
    if (item !== undefined && goneAt > time) {
      pen.ascii(this.stamp ?? stamp)
      writeRecord(pen, item, { id, shift, goneAt }, this.deflated)
    }
    pen.bytes.writeUInt32LE(pen.at - start - LENGTH_BYTES, start)
  }
}
