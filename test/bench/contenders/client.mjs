import { Redis } from 'ioredis'

export const TTL = 300_000

/** Autopipelining gathers the commands of many callers. With one caller it would only add a tick. */
export function connect(url, callers) {
  return new Redis(url, { enableAutoPipelining: callers > 1 })
}
