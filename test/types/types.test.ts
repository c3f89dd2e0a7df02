import { execFile } from 'node:child_process'
import { createRequire } from 'node:module'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { expect, it } from 'vitest'

const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc')
const fixtures = fileURLToPath(new URL('fixtures', import.meta.url))

it.each([
  ['standard decorators', []],
  ['experimentalDecorators', ['--experimentalDecorators']],
])('the fixtures type-check under %s, and each marked line is an error', { timeout: 180_000 }, async (_, flags) => {
  const { stdout } = await promisify(execFile)(process.execPath, [tsc, '-p', fixtures, '--listFiles', ...flags]).catch(
    (failure) => failure,
  )
  expect(stdout).toContain('fixtures/decorators.ts')
  expect(stdout.match(/^.*error TS.*$/gm) ?? []).toEqual([])
})
