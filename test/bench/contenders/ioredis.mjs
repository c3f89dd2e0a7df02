// The same copy that tiercache uses, since this is its floor.
import { createRequire } from 'node:module'

const Redis = createRequire(new URL('../../../package.json', import.meta.url))('ioredis')

export default function open({ url }) {
  const redis = new Redis(url)
  return {
    read: async (key) => JSON.parse(await redis.get(key)),
    fill: (key, value) => redis.set(key, JSON.stringify(value)),
  }
}
