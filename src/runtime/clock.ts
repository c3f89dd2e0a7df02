// Counting from the import keeps readings small integers, which V8 stores unboxed.
const clock = { origin: Date.now(), last: 0 }

/**
 * Milliseconds on the process's own clock. It reads `Date` every time, so it is exact after a blocked event loop and
 * follows fake timers, and it never runs backwards when the wall clock is set back.
 */
export function now(): number {
  const time = Date.now() - clock.origin
  if (time >= clock.last) {
    clock.last = time
    return time
  }
  clock.origin -= clock.last - time
  return clock.last
}
