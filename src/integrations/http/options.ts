import { CacheError, cacheConfigSchema, type Duration } from '../../index.js'

/** How a cache's entries become HTTP responses. */
export interface HttpOptions<V = unknown> {
  /** Lets shared caches (nginx, a CDN) give a response to every user. Default `false`: only the browser keeps it. */
  public?: boolean
  /** Caps `max-age`. No invalidation reaches a browser or a proxy, so this bounds their lag. Default `'1h'`. */
  maxAge?: Duration
  /** Caps `stale-while-revalidate` and `stale-if-error`. `0` sends neither. Default `'1h'`. */
  maxStale?: Duration
  /** Makes the body. Equal values should give equal bytes, since the ETag is their hash. Default `JSON.stringify`. */
  render?: (value: NonNullable<V>) => string | Uint8Array
  /** Default `'application/json'`. */
  contentType?: string
}

/** The options after checking, with durations in milliseconds. */
export interface HttpSettings<V> extends Required<HttpOptions<V>> {
  maxAge: number
  maxStale: number
}

const MEDIA_TYPE = /^[\w.+-]+\/[\w.+-]+( *;[ -~]*)?$/

function refuse(reason: string): never {
  throw new CacheError('INVALID_CONFIG', `Invalid tiercache/http options: ${reason}`)
}

/** The config's own schema reads it, so that a duration means the same here as everywhere else. */
function milliseconds(name: string, duration: Duration): number {
  const { data, error } = cacheConfigSchema.safeParse({ maxLag: duration })
  return error ? refuse(`${name}: ${error.issues[0]?.message}`) : (data.maxLag as number)
}

export function checkOptions<V>(options: HttpOptions<V>): HttpSettings<V> {
  if (typeof options !== 'object' || options === null) refuse('expected an object')
  const {
    public: shared = false,
    maxAge = '1h',
    maxStale = '1h',
    render = (value) => JSON.stringify(value),
    contentType = 'application/json',
    ...unknown
  } = options
  for (const name of Object.keys(unknown)) {
    refuse(`unknown option ${JSON.stringify(name)}: use one of public, maxAge, maxStale, render, contentType`)
  }
  if (typeof shared !== 'boolean') refuse('public: expected true or false')
  if (typeof render !== 'function') refuse('render: expected a function from a value to a string or bytes')
  if (typeof contentType !== 'string' || !MEDIA_TYPE.test(contentType)) {
    refuse('contentType: expected a media type on one line, such as "text/html; charset=utf-8"')
  }
  return {
    public: shared,
    maxAge: milliseconds('maxAge', maxAge),
    maxStale: milliseconds('maxStale', maxStale),
    render,
    contentType,
  }
}
