import fc from 'fast-check'
import { expect, it } from 'vitest'
import { Lane } from '../../src/tiers/lane.js'

const turn = () => new Promise(setImmediate)

it('sends every job once, in order and within its limits, however they arrive', async () => {
  const limits = fc.record({
    chunk: fc.integer({ min: 1, max: 8 }),
    window: fc.integer({ min: 1, max: 20 }),
    headStart: fc.integer({ min: 1, max: 10 }),
  })
  const property = fc.asyncProperty(limits, fc.array(fc.nat(60), { maxLength: 5 }), async (given, bursts) => {
    const sent: number[] = []
    const answers: Promise<unknown>[] = []
    let [out, mostOut, longest] = [0, 0, 0]
    const lane = new Lane<{ id: number; done(result: unknown): void }, number>(async (jobs) => {
      sent.push(...jobs.map(({ id }) => id))
      mostOut = Math.max(mostOut, out)
      longest = Math.max(longest, jobs.length)
      out += jobs.length
      await turn()
      out -= jobs.length
      return jobs.map(({ id }) => id)
    }, given)
    for (const burst of bursts) {
      for (let count = 0; count < burst; count++)
        answers.push(new Promise((done) => lane.add({ id: answers.length, done })))
      await turn()
    }
    const ids = [...answers.keys()]
    expect(await Promise.all(answers)).toEqual(ids)
    expect(sent).toEqual(ids)
    expect(longest).toBeLessThanOrEqual(given.chunk)
    expect(mostOut).toBeLessThan(given.window)
  })
  await fc.assert(property, { seed: 1, numRuns: 200 })
})
