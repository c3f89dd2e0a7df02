import { onTestFinished, expect, vi } from 'vitest'
import type { Cache } from '../../src/index.js'
import { eventually } from './caches.js'

let probes = 0

/** Resolves once `listener` has heard all that `speaker` has sent so far, since messages keep their order. */
export async function heard(speaker: Cache<any>, listener: Cache<any>) {
  const [from, to] = [speaker, listener].map((cache) => cache.namespace('probe', { ttl: '1h', singleflight: 'fleet' }))
  const key = ++probes
  await eventually(async () => {
    await to.getOrSet(key, () => true)
    expect(to.peek(key)).toBe(true)
  })
  await from.delete(key)
  await eventually(() => expect(to.peek(key)).toBeUndefined())
}

/** Fake timers until the test ends. Gives the function that advances them. */
export function fakeTime(now?: number) {
  vi.useFakeTimers({ now })
  onTestFinished(() => void vi.useRealTimers())
  return (time = 0) => vi.advanceTimersByTimeAsync(time)
}

/** The process warnings emitted until the test ends, which are kept off the console. */
export function warnings() {
  const messages: string[] = []
  const spy = vi.spyOn(process, 'emitWarning').mockImplementation((message) => void messages.push(String(message)))
  onTestFinished(() => spy.mockRestore())
  return messages
}

/** A promise's outcome so far, to look at without waiting. */
export function watch<T>(promise: Promise<T>) {
  const outcome: { value?: T; error?: any } = {}
  promise.then(
    (value) => (outcome.value = value),
    (error) => (outcome.error = error),
  )
  return outcome
}

export function times<T>(count: number, make: (index: number) => T) {
  return Array.from({ length: count }, (_, index) => make(index))
}

export function never(): Promise<never> {
  return new Promise(() => {})
}
