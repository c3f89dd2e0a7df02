import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { ROOT } from '../support/run.js'

const manual = readdirSync(join(ROOT, 'docs')).filter((file) => file.endsWith('.md'))

export const PAGES = ['README.md', ...manual.map((file) => `docs/${file}`)]
