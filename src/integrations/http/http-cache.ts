import { type Absent, type Cache, CacheError, type EntryOptions, type Key, type LoadContext } from '../../index.js'
import { answerWith, type HttpAnswer, withLife } from './answer.js'
import type { HttpRequest } from './conditions.js'
import { checkOptions, type HttpOptions } from './options.js'

/** The arguments of `getOrSet`. */
export type ReadArguments<V, K extends Key> = [
  key: K,
  loader: (context: LoadContext<V, K>) => V | Absent | PromiseLike<V | Absent>,
  options?: EntryOptions<V>,
]

/** A response of `node:http`, `node:http2` or a framework built on them. */
export interface NodeResponse {
  writeHead(status: number, headers: Record<string, string>): unknown
  end(body: Uint8Array): unknown
  end(): unknown
}

/** `getOrSet` as an HTTP response. If the loader fails, each method rejects with its error and sends nothing. */
export interface HttpCache<V = unknown> {
  /** For `node:http` and Express: writes and ends the response. Other headers already set on it are kept. */
  send<K extends Key>(request: HttpRequest, response: NodeResponse, ...read: ReadArguments<V, K>): Promise<void>
  /** For Fetch-style handlers. */
  respond<K extends Key>(request: HttpRequest, ...read: ReadArguments<V, K>): Promise<Response>
  /** For any other framework, or to change the answer before it is sent. */
  answer<K extends Key>(request: HttpRequest, ...read: ReadArguments<V, K>): Promise<HttpAnswer>
}

/**
 * Serves a cache's entries over HTTP, with an `ETag`, answers to conditional requests, and a `Cache-Control` that
 * gives only what is left of the entry's life. Responses are `private` unless `public` is set.
 *
 * @example
 * const pages = httpCache(products, { public: true, maxAge: '10s' })
 * await pages.send(request, response, id, () => db.findProduct(id))
 */
export function httpCache<V>(cache: Cache<V, null>, options: HttpOptions<NoInfer<V>> = {}): HttpCache<V> {
  if (typeof cache?.inspect !== 'function') {
    throw new CacheError('INVALID_ARGUMENT', 'httpCache takes a cache or a namespace as its first argument')
  }
  const settings = checkOptions<V>(options)

  const answer: HttpCache<V>['answer'] = async (request, key, loader, entryOptions) => {
    if (typeof request?.headers !== 'object') {
      throw new CacheError('INVALID_ARGUMENT', 'The first argument must be the request, from node:http or Fetch')
    }
    const value = await cache.getOrSet(key, loader, entryOptions as EntryOptions<V | Absent>)
    return answerWith(request, await withLife(cache, key, value as V | Absent), settings)
  }

  return {
    answer,
    async send(request, response, ...read) {
      const { status, headers, body } = await answer(request, ...read)
      response.writeHead(status, headers)
      if (body === null) response.end()
      else response.end(body)
    },
    async respond(request, ...read) {
      const { body, ...init } = await answer(request, ...read)
      return new Response(body, init)
    },
  }
}
