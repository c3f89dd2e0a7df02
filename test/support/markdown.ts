import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { ROOT } from './run.js'

const FENCED = /^( *)```(\w*).*\n([\s\S]*?)^\1```/gm

/** A page's TypeScript samples, each with the line that it starts on, and the text outside all fenced blocks. */
export function readPage(path: string) {
  const text = readFileSync(join(ROOT, path), 'utf8')
  const samples = [...text.matchAll(FENCED)]
    .filter((block) => block[2] === 'ts' || block[2] === 'typescript')
    .map((block) => ({ code: block[3], line: text.slice(0, block.index).split('\n').length + 1 }))
  return { text, samples, prose: text.replace(FENCED, '') }
}
