import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { readPage } from '../support/markdown.js'
import { ROOT } from '../support/run.js'
import { PAGES } from './pages.js'

const { scripts } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'))
const all = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map((match) => match[1])

/** As GitHub makes them. */
function anchorsOf(page: string) {
  return all(readPage(page).prose, /^#+ (.*)$/gm).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\d _-]/gu, '')
      .replaceAll(' ', '-'),
  )
}

function leadsSomewhere(page: string, link: string) {
  const [path, anchor] = link.split('#')
  const target = path === '' ? page : join(page, '..', path)
  return existsSync(join(ROOT, target)) && (!anchor || !target.endsWith('.md') || anchorsOf(target).includes(anchor))
}

describe.each(PAGES)('%s', (page) => {
  const { text, prose } = readPage(page)

  test('its relative links lead to files and headings', () => {
    const links = all(prose.replace(/`[^`\n]*`/g, ''), /\]\((?![a-z]+:)([^)\s]+)/g)
    expect(links.filter((link) => !leadsSomewhere(page, link))).toEqual([])
  })

  test('the files and npm scripts that it names exist', () => {
    const paths = all(text, /(?<![\w/.-])((?:test|src|examples)\/[\w/.-]*\.(?:ts|mjs|json))\b/g)
    expect(paths.filter((path) => !existsSync(join(ROOT, path)))).toEqual([])
    expect(all(text, /npm run (?:-s )?([\w:-]*\w)/g).filter((name) => !(name in scripts))).toEqual([])
  })
})
