import { createHash } from 'node:crypto'

/** A seeded stream of choices. Each actor has its own, so that its choices do not depend on the others' timing. */
export class Random {
  private state: number

  constructor(seed: number, actor: string) {
    this.state = createHash('sha1').update(`${seed} ${actor}`).digest().readUInt32LE() || 1
  }

  /** From 0 up to 1, by xorshift. */
  next() {
    this.state ^= this.state << 13
    this.state ^= this.state >>> 17
    this.state ^= this.state << 5
    return (this.state >>> 0) / 2 ** 32
  }

  below(limit: number) {
    return Math.floor(this.next() * limit)
  }

  chance(share: number) {
    return this.next() < share
  }

  pick<T>(choices: readonly T[]) {
    return choices[this.below(choices.length)]
  }
}
