import { messageOf } from '../../runtime/errors.js'
import { MAY_NOT_PUBLISH } from './scripts/prelude.js'

const NO_PUB_SUB = new RegExp(`${MAY_NOT_PUBLISH}|^NOPERM.*('subscribe'|to access .*channel)`)
/** Redis repeats the arguments of a command that it does not know, and those of AUTH are the password. */
const ECHOED_ARGUMENTS = /,? with args beginning with.*/

/** Why Redis failed, in words that are safe to log and that name the fix where there is one. */
export function explain(error: unknown, prefix: string): string {
  const message = messageOf(error)
  if (!NO_PUB_SUB.test(message)) return message.replace(ECHOED_ARGUMENTS, '')
  return `the ACL user may not use pub/sub, which carries invalidations: grant +subscribe +publish &${prefix}*`
}
