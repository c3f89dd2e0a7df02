import { expect, it } from 'vitest'
import { LedgerWriter } from '../../../src/tiers/redis/ledger-writer.js'
import { keysUpTo } from '../../support/rig.js'

/** A link of two shards. The one called `failing` refuses the first command that it gets, and takes the rest. */
function linkWith(failing) {
  const shard = (name) => {
    let commands = 0
    return {
      name,
      pulse: { broken: false },
      async run() {
        if (++commands === 1 && name === failing) throw new Error('refused')
        return 'body'
      },
    }
  }
  const [home, other] = [shard('home'), shard('other')]
  return {
    topology: { home, shards: [home, other] },
    ledger: { hearMarks() {}, async current() {} },
    backlog: { hold() {} },
  }
}

it.each([
  ['no', { everywhere: true }],
  ['other', { everywhere: false }],
  ['home', false],
])(
  'marks that take several commands report the worst of them, when %s shard refuses the first',
  async (name, reach) => {
    expect(await new LedgerWriter(linkWith(name)).mark(keysUpTo(1200))).toEqual(reach)
  },
)
