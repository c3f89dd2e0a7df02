const SPACE = 32
const ZERO = 48
const FOREVER = 126
/** The most that a number and its space take. */
const NUMBER_ROOM = 20

/** Writes what `Cursor` reads, straight into bytes. Building the same as a string allocates several times its size. */
export class Pen {
  at = 0

  /** It moves to a larger buffer if this one runs out. */
  constructor(public bytes: Buffer) {}

  get written(): Buffer {
    return this.bytes.subarray(0, this.at)
  }

  /** Leaves room for something that is known later, and gives where that starts. */
  skip(length: number): number {
    this.reserve(length)
    this.at += length
    return this.at - length
  }

  /** A whole number, or `~` for `Infinity`, and a space. */
  number(value: number): void {
    this.reserve(NUMBER_ROOM)
    let width = 1
    for (let limit = 10; limit <= value && value !== Infinity; limit *= 10) width++
    if (value === Infinity) this.bytes[this.at] = FOREVER
    else this.digits(value, this.at, width)
    this.bytes[this.at + width] = SPACE
    this.at += width + 1
  }

  /** Fills a gap with a whole number, padded with zeros. */
  digits(value: number, start: number, width: number): void {
    const { bytes } = this
    // Nine digits at a time, since integers divide several times as fast as floats.
    const high = width > 9 ? Math.floor(value / 1e9) : 0
    if (width > 9) this.digits(high, start, width - 9)
    let rest = (value - high * 1e9) | 0
    for (let at = start + width - 1, end = Math.max(start, at - 8); at >= end; at--) {
      const tens = (rest / 10) | 0
      bytes[at] = ZERO + rest - tens * 10
      rest = tens
    }
  }

  /** For a few ASCII characters, which are quicker to copy than to hand to native code. */
  ascii(text: string): void {
    const start = this.skip(text.length)
    for (let index = 0; index < text.length; index++) this.bytes[start + index] = text.charCodeAt(index)
  }

  write(data: string | Buffer): void {
    if (this.at + 3 * data.length > this.bytes.length) this.reserve(Buffer.byteLength(data))
    this.at += typeof data === 'string' ? this.bytes.write(data, this.at) : data.copy(this.bytes, this.at)
  }

  private reserve(length: number): void {
    if (this.at + length <= this.bytes.length) return
    const larger = Buffer.allocUnsafe(2 * this.at + length)
    this.bytes.copy(larger, 0, 0, this.at)
    this.bytes = larger
  }
}
