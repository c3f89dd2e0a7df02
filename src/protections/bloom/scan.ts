import type { BloomOptions } from '../../config/types.js'
import { breathe, LONGEST_DELAY, real } from '../../runtime/timers.js'
import { checkKey } from '../../values/keys.js'
import type { Filter } from './filter.js'

/** Milliseconds of listing and hashing before the event loop gets a turn. */
const TURN = 5
const KEYS_PER_CLOCK_READ = 16

/**
 * Adds all that `keys` lists to the filter, without holding up the event loop. It rejects if no key comes for
 * `patience`, since a listing that hangs would keep every other process from building.
 */
export function scanKeys(
  keys: BloomOptions['keys'],
  filter: Filter,
  patience: number,
  stopped: () => boolean,
): Promise<void> {
  let count = 0
  let stalled = false
  let turnEnds = real.now() + TURN
  const add = (key: unknown): boolean => {
    if (stalled || stopped()) throw new Error('the build was stopped')
    filter.add(checkKey(key))
    return ++count % KEYS_PER_CLOCK_READ === 0 && real.now() >= turnEnds
  }
  const pause = async (): Promise<void> => {
    await breathe()
    turnEnds = real.now() + TURN
  }
  const scan = async (): Promise<void> => {
    const listing = await keys()
    if (typeof listing !== 'object' || !listing || !(Symbol.iterator in listing || Symbol.asyncIterator in listing))
      throw new Error('keys() must give an array or another iterable of keys')
    if (Symbol.asyncIterator in listing) {
      for await (const key of listing) if (add(key)) await pause()
    } else {
      for (const key of listing) if (add(key)) await pause()
    }
  }
  return new Promise((resolve, reject) => {
    let before = 0
    const watch = (): void => {
      stalled = count === before
      before = count
      if (!stalled) return
      real.clearInterval(timer)
      reject(new Error(`keys() gave no key for ${patience} ms (loadTimeout)`))
    }
    const timer = real.setInterval(watch, Math.min(patience, LONGEST_DELAY)).unref()
    void scan()
      .then(resolve, reject)
      .finally(() => real.clearInterval(timer))
  })
}
