import { quote } from '../runtime/errors.js'
import type { Kinds } from './kinds.js'
import type { Tree } from './pack.js'

/** A new value from a tree, sharing nothing mutable with it. Every memory hit runs this. */
export function unpack(tree: Tree, kinds: Kinds): unknown {
  return typeof tree === 'object' && tree !== null ? unpackNode(tree, kinds) : tree
}

function unpackNode(node: Tree[] | Record<string, Tree>, kinds: Kinds): unknown {
  if (Array.isArray(node)) {
    const items: unknown[] = node.slice()
    for (let index = 0; index < items.length; index++) {
      const item = items[index]
      if (typeof item === 'object' && item !== null) items[index] = unpackNode(item as Tree[], kinds)
    }
    return items
  }
  if (node.$ !== undefined) return unbox(node.$ as string, node.v as Tree, kinds)
  const fields: Record<string, unknown> = { ...node }
  for (const name in node) {
    const field = node[name]
    if (typeof field === 'object' && field !== null) fields[name] = unpackNode(field, kinds)
  }
  return fields
}

function unbox(name: string, data: Tree, kinds: Kinds): unknown {
  const kind = kinds.byName.get(name)
  if (kind === undefined)
    throw new Error(`it holds a ${quote(name.replace(/^\./, ''))}, which is not under \`classes\``)
  return kind.decode(unpack(data, kinds))
}
