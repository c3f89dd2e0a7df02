import type { StandardSchemaV1 } from '@standard-schema/spec'
import { messageOf } from '../runtime/errors.js'
import { badEntry } from '../tiers/decode.js'
import type { Reply, Store } from '../tiers/store.js'
import type { Entry } from '../values/entry.js'
import type { Tree } from '../values/pack.js'
import { unpack } from '../values/unpack.js'
import type { Scope } from './scope.js'

export interface Admitted {
  readonly entry: Entry
  /** A value of the entry that nobody holds, which saves a copy. */
  readonly spare: unknown
}

/** Checks that an entry from a shared tier can be rebuilt here and fits the schema. If not, it is a miss. */
export function admit(scope: Scope, store: Store, reply: Reply): Admitted | undefined | Promise<Admitted | undefined> {
  const { core, schema, shared } = scope
  const entry = reply.entry as Entry
  if (!reply.boxed && schema === undefined) return { entry, spare: undefined }

  const refuse = (error: unknown): undefined => {
    core.events.report(badEntry(store.name, entry.key, messageOf(error)), scope.space)
  }
  try {
    const value = unpack(entry.value as Tree, core.kinds)
    if (shared) entry.value = value
    const judge = ({ issues }: StandardSchemaV1.Result<unknown>): Admitted | undefined =>
      issues ? refuse(`it fails the schema: ${issues[0]?.message}`) : { entry, spare: value }
    if (schema === undefined || value === null || value === undefined) return { entry, spare: value }
    const result = schema['~standard'].validate(value)
    return 'then' in result ? Promise.resolve(result).then(judge, refuse) : judge(result)
  } catch (error) {
    return refuse(error)
  }
}
