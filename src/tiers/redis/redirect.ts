import { messageOf } from '../../runtime/errors.js'
import type { Connection } from './connection.js'
import { Outcome } from './scripts/entries.js'
import { ANNOUNCE } from './scripts/ledger.js'
import type { Shard } from './shard.js'

const REDIRECTION = /^(?:ASK|MOVED) \d+ (.*):(\d+)$/

/** Whether a script failed on a key because another node has it now. */
export function hasMoved(reason: string): boolean {
  return /non.local key|hash slot not served|migrat/i.test(reason)
}

/**
 * Invalidates a key whose slot is half-way between two masters, where scripts cannot follow. It is deleted wherever it
 * is, and announced on the feed of the master that still owns the slot.
 */
export async function deleteMigrating(owner: Shard, id: string): Promise<number | undefined> {
  const { link } = owner
  const key = link.names.prefix + id
  let target: Connection | undefined
  try {
    const redirection = await (await owner.connect()).call('del', [key]).then(
      () => null,
      (error) => REDIRECTION.exec(messageOf(error)) ?? Promise.reject(error),
    )
    if (redirection) {
      const host = redirection[1] || (owner.address?.host as string)
      target = await link.connect(link.dialer.translate({ host, port: Number(redirection[2]) }))
      await Promise.all([target.call('asking', []), target.call('del', [key])])
    }
    await owner.run(ANNOUNCE, () => ({ args: ['keys', key], invalidation: { kind: 'key', subjects: [id] } }))
    return Outcome.done
  } catch (error) {
    link.report(error)
    return undefined
  } finally {
    target?.end()
  }
}
