import type { StandardSchemaV1 } from '@standard-schema/spec'
import { messageOf } from '../runtime/errors.js'
import { badEntry } from '../tiers/decode.js'
import type { Reply, Store } from '../tiers/store.js'
import type { Entry } from '../values/entry.js'
import type { Tree } from '../values/pack.js'
import { unpack } from '../values/unpack.js'
import type { Scope } from './scope.js'

/** Takes the entry out of a reply unless it can be rebuilt here and fits the schema. A promise if the schema is async. */
export function admit(scope: Scope, store: Store, reply: Reply): Promise<void> | void {
  if (reply.boxed || scope.schema !== undefined) return rebuild(scope, store, reply)
  // A tree without boxes is the value, and memory will keep its text instead.
  reply.spare = reply.entry?.value
}

function rebuild({ core, schema, shared, space }: Scope, store: Store, reply: Reply): Promise<void> | void {
  const entry = reply.entry as Entry
  const refuse = (error: unknown): void => {
    reply.entry = undefined
    core.events.report(badEntry(store.name, entry.key, messageOf(error)), space)
  }
  const judge = ({ issues }: StandardSchemaV1.Result<unknown>): void => {
    if (issues) refuse(`it fails the schema: ${issues[0]?.message}`)
  }
  try {
    const value = unpack(entry.value as Tree, core.kinds)
    reply.spare = value
    if (shared) entry.value = value
    if (schema === undefined || value === null || value === undefined) return
    const result = schema['~standard'].validate(value)
    if (!('then' in result)) return judge(result)
    // The check may take a while, so the time of the reply no longer counts.
    reply.time = undefined
    return Promise.resolve(result).then(judge).catch(refuse)
  } catch (error) {
    refuse(error)
  }
}
