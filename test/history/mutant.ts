import { mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs'
import { createRequire } from 'node:module'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { build, type Plugin } from 'esbuild'
import { onTestFinished } from 'vitest'

const root = fileURLToPath(new URL('../..', import.meta.url))

export interface Mutation {
  /** Under src/. */
  file: string
  from: string
  to: string
}

/** The library with one piece of its source replaced, in a temporary bundle. */
export async function mutant({ file, from, to }: Mutation): Promise<typeof import('../../src/index.js')> {
  const path = join(root, 'src', file)
  const parts = readFileSync(path, 'utf8').split(from)
  if (parts.length !== 2) throw new Error(`src/${file} has ${parts.length - 1} of "${from}": update the mutation`)
  const mutate: Plugin = {
    name: 'mutate',
    setup: (bundler) =>
      bundler.onLoad({ filter: /\.ts$/ }, (source) =>
        source.path === path ? { contents: parts.join(to), loader: 'ts' } : undefined,
      ),
  }
  const dir = mkdtempSync(join(tmpdir(), 'tiercache-mutant-'))
  onTestFinished(() => rmSync(dir, { recursive: true }))
  symlinkSync(join(root, 'node_modules'), join(dir, 'node_modules'))
  const outfile = join(dir, 'index.cjs')
  await build({
    entryPoints: [join(root, 'src/index.ts')],
    outfile,
    bundle: true,
    platform: 'node',
    target: 'node20',
    packages: 'external',
    plugins: [mutate],
  })
  return createRequire(import.meta.url)(outfile)
}
