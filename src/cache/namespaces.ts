import type { EntrySettings } from '../config/entry-options.js'
import { parseNamespaceOptions } from '../config/namespace-options.js'
import { entryOptionsOf } from './policy.js'
import type { Scope } from './scope.js'

function sameFields(a: object, b: object): boolean {
  let count = 0
  for (const name in a) {
    if (a[name as keyof object] !== b[name as keyof object]) return false
    count++
  }
  for (const _ in b) count--
  return count === 0
}

/** The handles on a namespace's children. Asking for one inline, even with options, costs only a lookup. */
export class Namespaces<Handle> {
  /** By name, with the options that each was last given. */
  private readonly known = new Map<string, { plain: Handle; options?: object; withOptions?: Handle }>()

  constructor(
    private readonly parent: Scope,
    private readonly open: (scope: Scope, given?: Partial<EntrySettings>) => Handle,
  ) {}

  get(name: string, options: object | undefined): Handle {
    let child = this.known.get(name)
    if (options === undefined && child) return child.plain
    if (child?.options && options && sameFields(options, child.options)) return child.withOptions as Handle
    const settings = options === undefined ? undefined : parseNamespaceOptions(options)
    const scope = this.parent.child(name)
    child ??= { plain: this.open(scope) }
    this.known.set(name, child)
    if (settings === undefined) return child.plain
    const defining = Object.keys(scope.own).length === 0
    scope.define(settings)
    child.options = { ...options }
    child.withOptions = defining ? child.plain : this.open(scope, entryOptionsOf(settings))
    return child.withOptions
  }
}
