import { setTimeout as sleep } from 'node:timers/promises'

/** Polls until `condition` gives something truthy. A throw counts as "not yet". It needs no test runner. */
export async function until<T>(what: string, condition: () => T | Promise<T>, timeout = 30_000) {
  const deadline = performance.now() + timeout
  for (let cause: unknown; ; await sleep(20)) {
    try {
      const result = await condition()
      if (result) return result
    } catch (error) {
      cause = error
    }
    if (performance.now() > deadline) throw new Error(`gave up waiting until ${what}`, { cause })
  }
}
