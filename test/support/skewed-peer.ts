// A cache named "app" in a process of its own. Arguments: the URL, more options of the tier as JSON, and a clock skew.
import { gatedLoader } from './gate.js'
import { serve } from './serve.js'

const [url, options, skew = '0'] = process.argv.slice(2)
const trueNow = Date.now
Date.now = () => trueNow() + Number(skew)

const { createCache } = await import('../../src/index.js')
const cache = createCache({
  name: 'app',
  tiers: [{ type: 'memory' }, { type: 'redis', url, timeout: '5s', ...JSON.parse(options) }],
})
await cache.ready()

const loader = gatedLoader()
let loading: Promise<unknown>

serve({
  get: (key) => cache.get(key),
  inspect: (key) => cache.inspect(key),
  set: (key, value, entryOptions) => cache.set(key, value, entryOptions),
  deleteByTag: (tag) => cache.deleteByTag(tag),
  beginLoad(key) {
    loading = cache.getOrSet(key, loader.load)
    return loader.began
  },
  finishLoad(value) {
    loader.finish(value)
    return loading
  },
})
