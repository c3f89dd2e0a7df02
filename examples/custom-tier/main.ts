// A tier of your own, and the contract suite that checks it. Run: npx tsx examples/custom-tier/main.ts
import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createCache } from 'tiercache'
import { tierContract } from 'tiercache/testing'
import { folderTier } from './folder-tier.js'

const folder = await mkdtemp(join(tmpdir(), 'folder-tier-'))

// Each start has an empty memory, as after a restart.
for (const start of ['first', 'second']) {
  const cache = createCache({ name: 'reports', tiers: [{ type: 'memory' }, folderTier(folder)] })
  const report = await cache.getOrSet('yearly', () => `built by the ${start} start`)
  console.log(`${start} start: ${report}; hits in the folder: ${cache.stats().tiers.folder?.hits}`)
  await cache.close()
}

const checks = tierContract(() => folderTier(folder))
for (const { run } of checks) await run()
console.log(`passed all ${checks.length} checks of the contract`)

await rm(folder, { recursive: true })
