import { expect, test } from 'vitest'
import { History } from './history.js'
import { mutant } from './mutant.js'
import { singleStage } from './single-stage.js'

test.each([
  {
    guard: 'the lease check',
    file: 'tiers/redis/scripts/entries.ts',
    from: 'result = holds(key, holder, true) and store(',
    to: 'holds(key, holder, true) result = store(',
    only: ['slow'],
    broken: /^G[238]/,
  },
  {
    guard: 'the drop of memory after a gap',
    file: 'cache/validity.ts',
    from: 'this.gapAt = ++this.revision',
    to: '++this.revision',
    only: ['lose-messages'],
    broken: /G3: served \d+ ms after/,
  },
  {
    guard: 'the replay after a rollback',
    file: 'tiers/redis/journal.ts',
    from: 'this.backlog.hold(kind, subject)',
    to: 'void [kind, subject]',
    only: ['restart-from-snapshot'],
    broken: /^G[38]/,
  },
  {
    guard: 'the adding of written keys to the filter',
    file: 'protections/bloom/guard.ts',
    from: 'this.current?.add(key)',
    to: '',
    only: ['slow'],
    broken: /^G8/,
  },
])('the checker fails without $guard', { timeout: 90_000 }, async ({ only, broken, ...mutation }) => {
  const { createCache } = await mutant(mutation)
  // It ends at the first violation.
  const { violations } = await History.run({ createCache, startStage: singleStage, seed: 1, seconds: 60, only })
  expect(violations[0]).toMatch(broken)
})

test('a mutation that no longer matches the source is an error', async () => {
  await expect(mutant({ file: 'index.ts', from: 'no such text', to: '' })).rejects.toThrow('update the mutation')
})
