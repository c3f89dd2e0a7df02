import { createHash } from 'node:crypto'
import { CacheError, quote } from '../runtime/errors.js'

const MAX_KEY_BYTES = 8192

/** A key as text, or an error that says why it cannot be one. */
export function checkKey(key: unknown): string {
  if (typeof key === 'number' && Number.isFinite(key)) return String(key)
  if (typeof key !== 'string') {
    const got = typeof key === 'number' || key === null ? String(key) : typeof key
    throw new CacheError('INVALID_ARGUMENT', `A key is a string or a finite number, not ${got}: make one with keyOf()`)
  }
  if (key.length > MAX_KEY_BYTES || (key.length * 3 > MAX_KEY_BYTES && Buffer.byteLength(key) > MAX_KEY_BYTES)) {
    throw new CacheError('INVALID_ARGUMENT', `The key ${quote(key)} is over 8 KiB: shorten it with keyOf()`)
  }
  return key
}

// "{" would choose a Cluster slot, a line feed would split a message, and UTF-8 merges all lone surrogates into one.
const UNSAFE = /[%{\n\p{Cs}]/gu
const MAYBE_UNSAFE = /[%{\n\ud800-\udfff]/

function percent(char: string): string {
  const code = char.charCodeAt(0)
  return `%${code > 0xff ? 'u' : ''}${code.toString(16).padStart(2, '0')}`
}

function escapeText(text: string): string {
  return MAYBE_UNSAFE.test(text) ? text.replace(UNSAFE, percent) : text
}

export const ROOT_PATH = '/'

/** What comes before every id in a shared tier. The first ":/" always ends the name. */
export function prefixOf(name: string): string {
  return `${escapeText(name).replaceAll(':/', ':%2f')}:`
}

/** A namespace's path: "/", "/product", "/product/eu". A path never starts with "/#", which is the cache's own. */
export function childPath(parent: string, name: string): string {
  return `${parent === ROOT_PATH ? '' : parent}/${escapeText(name).replace(/[/:#]/g, percent)}`
}

/** A path and all its ancestors: clearing any of them invalidates the path's entries. */
export function lineageOf(path: string): string[] {
  return path === ROOT_PATH ? [path] : [path, ...lineageOf(path.slice(0, path.lastIndexOf('/')) || ROOT_PATH)]
}

/** An entry's identity within the whole cache: "/product:42". */
export function idOf(path: string, key: string): string {
  return `${path}:${escapeText(key)}`
}

export function pathOfId(id: string): string {
  return id.slice(0, id.indexOf(':'))
}

export function keyOfId(id: string): string {
  const key = id.slice(id.indexOf(':') + 1)
  return key.includes('%') ? unescape(key) : key
}

export function digest(text: string): string {
  return createHash('sha256').update(text).digest('base64url')
}

/** The mark that invalidates a tag. A namespace's mark is its path. */
export function markOfTag(tag: string): string {
  const text = escapeText(tag)
  return text.length > 64 ? `#{${digest(text)}` : `#${text}`
}

export function isTagMark(mark: string): boolean {
  return mark[0] === '#'
}
