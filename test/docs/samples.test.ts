import { join } from 'node:path'
import ts from 'typescript'
import { expect, test, vi } from 'vitest'
import { compile } from '../support/compiler.js'
import { readPage } from '../support/markdown.js'
import { ROOT } from '../support/run.js'
import { PAGES } from './pages.js'

vi.setConfig({ testTimeout: 120_000 })

/** What a sample may use without declaring it. */
const AMBIENT = `
  type Product = { id: number; name: string; category: string }
  declare const cache: import('tiercache').Cache
  declare const products: import('tiercache').Cache<Product>
  declare const db: {
    findProduct(id: number): Promise<Product | null>
    findProducts(ids: number[]): Promise<Product[]>
    updateProduct(id: number, patch: Partial<Product>): Promise<Product>
    productIds(): AsyncIterable<number>
  }`

const ambient = join(ROOT, 'docs/ambient.d.ts')
const files = new Map([[ambient, AMBIENT]])

/** Each sample is a module of its own, padded so that an error has the page's line number. */
function add(page: string, { code, line }: { code: string; line: number }) {
  const file = join(ROOT, `${page}.${line}.ts`)
  files.set(file, `${'\n'.repeat(line - 1)}${code}\nexport {}`)
  // Nest needs the older kind of decorators.
  return { page, file, legacy: /from '(@nestjs\/|tiercache\/nest)/.test(code) }
}

const samples = PAGES.flatMap((page) => readPage(page).samples.map((sample) => add(page, sample)))
const wrong = add('wrong.md', { code: "await products.set(1, 'no product')", line: 7 })

const [standard, legacy] = [false, true].map((experimentalDecorators) => {
  const roots = [...samples, wrong].filter((sample) => sample.legacy === experimentalDecorators)
  const options = { experimentalDecorators, noUnusedLocals: false, noUnusedParameters: false }
  return compile([ambient, ...roots.map(({ file }) => file)], files, options)
})

function errorsOf(sample: typeof wrong) {
  const program = sample.legacy ? legacy : standard
  const file = program.getSourceFile(sample.file) as ts.SourceFile
  return [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)].map((error) => {
    const { line } = file.getLineAndCharacterOfPosition(error.start ?? 0)
    return `${sample.page}:${line + 1}: ${ts.flattenDiagnosticMessageText(error.messageText, '\n')}`
  })
}

test.each([...new Set(samples.map(({ page }) => page))])('the samples of %s type-check', (page) => {
  expect(samples.filter((sample) => sample.page === page).flatMap(errorsOf)).toEqual([])
})

test('a wrong sample is caught, by page and line', () => {
  expect(errorsOf(wrong)).toEqual([expect.stringMatching(/^wrong\.md:7: .*not assignable/)])
})
