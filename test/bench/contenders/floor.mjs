// Not a cache: the least that any cache on ioredis must do for a row, with a tick's calls batched.
// It has no copy, checksum, deadline, eviction order, tags or guard against races.
import { createRequire } from 'node:module'

const Redis = createRequire(new URL('../../../package.json', import.meta.url))('ioredis')

// Numbers are given as text, which Redis need not print.
const SET = `for i, key in ipairs(KEYS) do redis.call('SET', key, ARGV[i], 'PX', '300000') end
redis.call('PUBLISH', 'floor', table.concat(KEYS, ' ')) return {}`
const CLAIM = `local found = {}
for i, key in ipairs(KEYS) do found[i] = not redis.call('SET', key, 'lease', 'PX', '5000', 'NX') and redis.call('GET', key) end
return found`
const FILL = `for i, key in ipairs(KEYS) do
if redis.call('GET', key) == 'lease' then redis.call('SET', key, ARGV[i], 'PX', '300000') end end return {}`

/** Sends calls as soon as there are 32, so that Redis works while Node makes the next, and the rest when the tick ends. */
function batched(send) {
  const calls = []
  const flush = () => {
    const chunk = calls.splice(0)
    if (chunk.length > 0) send(chunk).then((replies) => chunk.forEach((call, index) => call.resolve(replies[index])))
  }
  return (key, json) =>
    new Promise((resolve) => {
      if (calls.push({ key, json, resolve }) === 32) flush()
      else if (calls.length === 1) process.nextTick(flush)
    })
}

export default async function open({ workload, memory, url, origin }) {
  const entries = new Map()
  const keep = (key, value) => {
    if (entries.size >= 2 * memory) entries.clear()
    entries.set(key, { value, until: Date.now() + 300_000 })
  }
  const recall = (key) => {
    const entry = entries.get(key)
    return entry !== undefined && Date.now() < entry.until ? Promise.resolve(entry.value) : undefined
  }
  if (!url) return { read: recall, fill: keep }

  const redis = new Redis(url)
  if (memory) await new Redis(url).subscribe('floor')
  const script = async (source, withValues) => {
    const sha = await redis.script('LOAD', source)
    const values = (chunk) => (withValues ? chunk.map((call) => call.json) : [])
    return batched((chunk) => redis.evalsha(sha, chunk.length, ...chunk.map((call) => call.key), ...values(chunk)))
  }
  const [set, claim, fill] = [await script(SET, true), await script(CLAIM, false), await script(FILL, true)]
  const get = batched((chunk) => redis.mget(chunk.map((call) => call.key)))
  const write = (key, value) => {
    if (memory) keep(key, value)
    return set(key, JSON.stringify(value))
  }
  const load = async (key) => {
    await claim(key)
    const value = await origin(key)
    await fill(key, JSON.stringify(value))
    keep(key, value)
    return value
  }
  const fetch = (key) => get(key).then(JSON.parse)
  const fetchMany = async (keys) => (await redis.mget(keys)).map((json) => JSON.parse(json))
  const fetchAndKeep = async (key) => {
    const value = JSON.parse(await get(key))
    keep(key, value)
    return value
  }
  return {
    read: { miss: load, mixed: (key) => recall(key) ?? fetchAndKeep(key) }[workload.op] ?? fetch,
    // In two halves, so that Redis finds the second while Node parses the first.
    async readMany(keys) {
      const [first, second] = [fetchMany(keys.slice(0, keys.length / 2)), fetchMany(keys.slice(keys.length / 2))]
      return (await first).concat(await second)
    },
    write,
    fill: write,
  }
}
