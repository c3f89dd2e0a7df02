/** In a child of `startChild`: offers these functions to the test. */
export function serve(functions: Record<string, (...args: any[]) => unknown>) {
  process.on('message', async ({ id, name, args }: any) => {
    try {
      process.send?.({ id, value: await functions[name](...args) })
    } catch (error) {
      process.send?.({ id, error })
    }
  })
  process.on('disconnect', () => process.exit())
  process.send?.({ id: 0 })
}
