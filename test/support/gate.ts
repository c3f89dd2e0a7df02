/** A promise that the test settles. */
export function gate<T = void>() {
  let open!: (value: T) => void
  let fail!: (error: unknown) => void
  const passed = new Promise<T>((resolve, reject) => {
    open = resolve
    fail = reject
  })
  return { passed, open, fail }
}

/** A loader that says when it has begun, and ends when the test lets it. */
export function gatedLoader<T = string>() {
  const began = gate()
  const result = gate<T>()
  const loader = {
    calls: 0,
    began: began.passed,
    finish: result.open,
    fail: result.fail,
    load: () => {
      loader.calls++
      began.open()
      return result.passed
    },
  }
  return loader
}
