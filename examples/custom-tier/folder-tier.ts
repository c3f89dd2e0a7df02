import { createHash, randomUUID } from 'node:crypto'
import { readFile, rename, rm, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import type { Tier } from 'tiercache'

/** A file for each key. It ignores TTLs: the cache never serves an expired entry, but the file stays. */
export function folderTier(folder: string): Tier {
  // A key may be long, and may hold "../".
  const fileOf = (key: string): string => join(folder, createHash('sha256').update(key).digest('hex'))
  return {
    name: 'folder',
    timeout: '5s',
    get: (key) =>
      readFile(fileOf(key)).catch((error) => {
        // Any other error must reach the cache, or an outage would pass for a miss.
        if (error.code !== 'ENOENT') throw error
        return undefined
      }),
    async set(key, bytes) {
      // A rename is atomic, so no reader sees half a file.
      const draft = join(folder, randomUUID())
      await writeFile(draft, bytes)
      await rename(draft, fileOf(key))
    },
    delete: (key) => rm(fileOf(key), { force: true }),
  }
}
