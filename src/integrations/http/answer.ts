import { isDeepStrictEqual } from 'node:util'
import { type Absent, type Cache, CacheError, type Key } from '../../index.js'
import { cacheControl, type Life, NO_STORE } from './cache-control.js'
import { etagOf, type HttpRequest, isRead, statusFor } from './conditions.js'
import type { HttpSettings } from './options.js'

/** A response that any framework can send. */
export interface HttpAnswer {
  /** `404` is for an absent value, and `304` and `412` answer conditional requests. */
  status: 200 | 304 | 404 | 412
  /** By lower-case name. */
  headers: Record<string, string>
  /** `null` unless the status is 200, and for `HEAD`. */
  body: Uint8Array | null
}

/** A value, with a life only if the cache holds that very value. */
interface Found<V> {
  value: V | Absent
  life?: Life
}

/** Pairs what a read gave with its entry, which may have been replaced, or never stored. */
export async function withLife<V>(cache: Cache<V, null>, key: Key, value: V | Absent): Promise<Found<V>> {
  // Looking up an absent key would cost the round trip that the Bloom filter has just saved.
  const entry = value === null || value === undefined ? undefined : await cache.inspect(key)
  // A stale entry may be older than the value, if a tier could not store that.
  if (entry === undefined || (entry.stale && !isDeepStrictEqual(entry.value, value))) return { value }
  return { value: entry.value, life: entry }
}

function bytesOf(rendered: unknown): Uint8Array {
  if (typeof rendered === 'string') return new TextEncoder().encode(rendered)
  // A copy: under `values: 'shared'` these may be the cache's own bytes.
  if (rendered instanceof Uint8Array) return new Uint8Array(rendered)
  throw new CacheError('INVALID_ARGUMENT', `render must return a string or bytes, but gave ${typeof rendered}`)
}

function refusal(status: 404 | 412): HttpAnswer {
  return { status, headers: { 'cache-control': NO_STORE, 'content-length': '0' }, body: null }
}

export function answerWith<V>(request: HttpRequest, { value, life }: Found<V>, settings: HttpSettings<V>): HttpAnswer {
  // Not stored: made-up keys would fill the edge, and a row created later would stay hidden.
  if (value === null || value === undefined) return refusal(404)
  const { render, contentType } = settings
  const body = bytesOf(render(value))
  const etag = etagOf(contentType, body)
  const status = statusFor(request, etag)
  if (status === 412) return refusal(status)
  const headers = { 'cache-control': life && isRead(request) ? cacheControl(life, settings) : NO_STORE, etag }
  if (status === 304) return { status, headers, body: null }
  return {
    status,
    headers: { ...headers, 'content-type': contentType, 'content-length': `${body.length}` },
    body: request.method === 'HEAD' ? null : body,
  }
}
