import Redis6 from 'ioredis'
import Redis5 from 'ioredis5'
import { onTestFinished } from 'vitest'

export const IOREDIS = [
  { version: 5, Redis: Redis5 as unknown as typeof Redis6 },
  { version: 6, Redis: Redis6 },
]

/** A user's own client, which the test disconnects. */
export function own<Client extends { disconnect(): void }>(client: Client) {
  onTestFinished(() => client.disconnect())
  return client
}

/** An ACL user who may touch only the keys and channels of the cache called `shop`. */
export const SHOP_USER = ['shop', 'on', '>p@ss/word', 'resetchannels', '~shop:*', '&shop:*', '+@all', '-@dangerous']
export const SHOP_CREDENTIALS = 'shop:p%40ss%2Fword@'
