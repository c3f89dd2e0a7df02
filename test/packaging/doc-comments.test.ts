import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import ts from 'typescript'
import { expect, test } from 'vitest'
import { compile } from '../support/compiler.js'
import { ROOT } from '../support/run.js'

const folders = readdirSync(join(ROOT, 'src/integrations'), { withFileTypes: true }).filter((item) =>
  item.isDirectory(),
)
const entries = ['src/index.ts', ...folders.map(({ name }) => `src/integrations/${name}/index.ts`)]
const program = compile(entries.map((entry) => join(ROOT, entry)))
const checker = program.getTypeChecker()

test('package.json exports every integration, also to the older module resolution', () => {
  const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'))
  const names = folders.map(({ name }) => name).sort()
  expect(Object.keys(manifest.exports)).toEqual(['.', ...names.map((name) => `./${name}`), './package.json'])
  expect(Object.keys(manifest.typesVersions['*'])).toEqual(names)
})

test.each(entries)('every export of %s has a doc comment', (entry) => {
  const module = checker.getSymbolAtLocation(program.getSourceFile(join(ROOT, entry)) as ts.SourceFile) as ts.Symbol
  const exports = checker.getExportsOfModule(module)
  expect(exports).not.toEqual([])
  const bare = exports.filter((symbol) => {
    const original = symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol
    return ts.displayPartsToString(original.getDocumentationComment(checker)).trim() === ''
  })
  expect(bare.map(({ name }) => name)).toEqual([])
})

test('integrations use the public API alone', () => {
  const folder = join(ROOT, 'src/integrations/')
  const reached = program
    .getSourceFiles()
    .filter(({ fileName }) => fileName.startsWith(folder))
    .flatMap(({ fileName, text }) =>
      ts
        .preProcessFile(text)
        .importedFiles.filter((imported) => imported.fileName.startsWith('.'))
        .map((imported) => join(fileName, '..', imported.fileName)),
    )
  expect(new Set(reached.filter((path) => !path.startsWith(folder)))).toEqual(new Set([join(ROOT, 'src/index.js')]))
})
