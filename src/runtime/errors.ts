/** What kind of failure a {@link CacheError} reports. */
export type CacheErrorCode =
  | 'INVALID_CONFIG'
  | 'INVALID_ARGUMENT'
  | 'UNSTORABLE'
  | 'LOAD_TIMEOUT'
  | 'LOAD_FAILED'
  | 'TIER_FAILED'
  | 'BAD_ENTRY'
  | 'FILTER_FAILED'
  | 'FILTER_OVER_CAPACITY'
  | 'LISTENER_FAILED'

/** Every error that the cache itself raises. A loader's own error reaches its callers unwrapped. */
export class CacheError extends Error {
  override readonly name = 'CacheError'
  /** The kind of failure; stable, unlike the message. */
  readonly code: CacheErrorCode
  /** The tier concerned, if there is one. */
  readonly tier: string | undefined

  constructor(code: CacheErrorCode, message: string, details: { tier?: string; cause?: unknown } = {}) {
    super(message, 'cause' in details ? { cause: details.cause } : undefined)
    this.code = code
    this.tier = details.tier
  }
}

/** Users' text as it may appear in a message: short, and unable to start a new log line. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 200 ? `${text.slice(0, 200)}…` : text)
}

/** The message of whatever was thrown, on one line and without the credentials of any URL in it. */
export function messageOf(error: unknown): string {
  const { message, code } = Object(error) as { message?: unknown; code?: unknown }
  const text = [message, code, error].find((part) => typeof part === 'string' && part !== '') ?? 'unknown error'
  return (text as string).replace(/\/\/\S*@/g, '//***@').replace(/[\r\n]+/g, ' ')
}

export function ignore(): void {}

/** A bad argument rejects, as it would in an async function, at the cost of no extra promise. */
export function attempt<T>(work: () => Promise<T>): Promise<T> {
  try {
    return work()
  } catch (error) {
    return Promise.reject(error)
  }
}
