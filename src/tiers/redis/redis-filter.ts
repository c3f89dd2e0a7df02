import { ignore } from '../../runtime/errors.js'
import { detached, real } from '../../runtime/timers.js'
import { countBits } from '../../values/hash.js'
import { tierFailure } from '../decode.js'
import type { SharedFilter } from '../store.js'
import { type Admissions, registryOf } from './admissions.js'
import type { Argument } from './connection.js'
import { HAS_FILTER } from './ledger.js'
import type { LedgerWriter } from './ledger-writer.js'
import type { Link } from './link.js'
import { BUILD_TERM, FILTER } from './scripts/filter.js'

const PIECE = 256 * 1024

type Step = 'status' | 'download' | 'verify' | 'begin' | 'renew' | 'upload' | 'commit' | 'abandon'

/** A Bloom filter's bitmap in Redis. It moves in pieces, so that neither side is held up. */
export class RedisFilter implements SharedFilter {
  constructor(
    private readonly link: Link,
    private readonly parts: { admissions: Admissions; writer: LedgerWriter },
    private readonly path: string,
    /** "<bits>x<hashes>". Each size has a bitmap of its own. */
    private readonly size: string,
  ) {}

  hears(time: number): boolean {
    return this.link.topology.home.pulse.hears(time)
  }

  async status(): ReturnType<SharedFilter['status']> {
    const live = await this.step<[Buffer, number, number] | 0>('status', '')
    return live === 0 ? undefined : { build: String(live[0]), builtAt: live[1], age: live[2] }
  }

  async download(build: string, bitmap: Uint8Array): Promise<boolean> {
    if (!(await this.parts.admissions.settled())) return false
    for (let start = 0; start < bitmap.length; start += PIECE) {
      const end = Math.min(start + PIECE, bitmap.length)
      const piece = await this.step<Buffer | 0>('download', build, `${start}`, `${end - 1}`)
      if (piece === 0) return false
      for (let at = start; at < end; at++) bitmap[at] = (bitmap[at] as number) | (piece[at - start] as number)
    }
    return (await this.step('verify', build)) === 1
  }

  async build(over: string, scan: () => Promise<Uint8Array>): Promise<boolean> {
    // Tells processes that have no filter configured to add the keys that they write all the same.
    const flagged =
      this.link.ledger.hasFilter(this.path) || (await this.parts.writer.amend(HAS_FILTER + this.path, true))
    const build = this.link.names.token()
    if (!flagged || !this.granted(await this.step('begin', build, over))) return false
    const renew = (): void => void this.step('renew', build).catch(ignore)
    const timer = detached(() => real.setInterval(renew, BUILD_TERM / 4).unref())
    try {
      return await this.publish(build, await scan())
    } catch (error) {
      await this.step('abandon', build).catch(ignore)
      throw error
    } finally {
      real.clearInterval(timer)
    }
  }

  private async publish(build: string, bitmap: Uint8Array): Promise<boolean> {
    let set = 0
    for (let start = 0; start < bitmap.length; start += PIECE) {
      const piece = Buffer.from(bitmap.subarray(start, start + PIECE))
      set += countBits(piece)
      if (!this.granted(await this.step('upload', build, piece))) return false
    }
    return this.granted(await this.step('commit', build, `${set}`, this.path))
  }

  private granted(reply: unknown): boolean {
    if (Array.isArray(reply)) throw new Error(String(reply[0]))
    return reply === 1
  }

  private async step<Reply>(step: Step, build: string, ...rest: Argument[]): Promise<Reply> {
    const { home } = this.link.topology
    if (home.pulse.broken) throw this.link.lastFailure ?? tierFailure(this.link.name, 'it is not connected')
    const request = { keys: [registryOf(this.link, this.path)], args: [step, this.size, build, ...rest] }
    return home
      .run<Reply>(FILTER, () => ({ ...request, bytes: step === 'upload' ? PIECE : 0 }))
      .catch((error) => Promise.reject(tierFailure(this.link.name, error)))
  }
}
