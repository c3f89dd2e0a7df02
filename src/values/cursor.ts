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
    for (; byte >= 48 && byte <= 57 && at - start < 17; byte = bytes[++at] ?? 0) value = value * 10 + (byte - 48)
    if (at === start && byte === 126) {
      value = Infinity
      byte = bytes[++at] ?? 0
    }
    this.at = at + 1
    return byte === 32 && at > start ? value : Number.NaN
  }
}
