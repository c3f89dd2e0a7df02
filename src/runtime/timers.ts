import { AsyncResource } from 'node:async_hooks'
import { performance } from 'node:perf_hooks'

/** Timers taken at import. I/O runs on these, so that a user's fake timers stop no connection. */
export const real = {
  setTimeout: globalThis.setTimeout,
  clearTimeout: globalThis.clearTimeout,
  setInterval: globalThis.setInterval,
  clearInterval: globalThis.clearInterval,
  setImmediate: globalThis.setImmediate,
  nextTick: process.nextTick.bind(process),
  now: performance.now.bind(performance),
}

/** Node runs a timer with a longer delay than this at once. */
export const LONGEST_DELAY = 2 ** 31 - 1

const neutral = new AsyncResource('tiercache')

/** Runs outside the caller's async context, so that long-lived timers and sockets retain no request's state. */
export function detached<T>(work: () => T): T {
  return neutral.runInAsyncScope(work)
}

/** A timer for housekeeping: it retains no context and does not hold the process open. */
export function later(delay: number, work: () => void): NodeJS.Timeout {
  return detached(() => real.setTimeout(work, Math.min(delay, LONGEST_DELAY)).unref())
}

/** Waits on behalf of a caller, so it holds the process open. */
export function sleep(delay: number): Promise<void> {
  return new Promise((resolve) => real.setTimeout(resolve, delay))
}

/** Lets the event loop serve others in the middle of a long job. */
export function breathe(): Promise<void> {
  return new Promise((resolve) => real.setImmediate(resolve))
}

/** Waits for `work`, however it ends, but no longer than `limit`. */
export function atMost(limit: number, work: Promise<unknown>): Promise<void> {
  return new Promise((resolve) => {
    const timer = real.setTimeout(resolve, limit)
    const done = (): void => {
      real.clearTimeout(timer)
      resolve()
    }
    work.then(done, done)
  })
}
