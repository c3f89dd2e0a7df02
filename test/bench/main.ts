// npm run bench -- [section…] [--trace FILE]… [--only REGEX] [--rounds N] [--seconds N] [--warm-up N] [--chart FILE]
import { execFileSync, execSync } from 'node:child_process'
import { existsSync, writeFileSync } from 'node:fs'
import { cpus } from 'node:os'
import { resolve } from 'node:path'
import { parseArgs } from 'node:util'
import { SERVER_BINARY } from '../support/redis-server.js'
import { behaviour } from './behaviour.js'
import { chart } from './chart.js'
import { compression } from './compression.js'
import { footprint } from './footprint.js'
import { hitRatio } from './hit-ratio.js'
import { refusal } from './refusal.js'
import { speed } from './speed.js'

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: 'string', default: '3' },
    seconds: { type: 'string', default: '1' },
    'warm-up': { type: 'string', default: '2' },
    only: { type: 'string' },
    chart: { type: 'string' },
    trace: { type: 'string', multiple: true, default: [] },
  },
})
const settings = {
  rounds: Number(flags.rounds),
  seconds: Number(flags.seconds),
  warmUp: Number(flags['warm-up']),
  only: flags.only,
}
const fromCaller = (path: string) => resolve(process.env.INIT_CWD ?? '.', path)

const sections = {
  async targets() {
    const rows = await speed('targets', settings)
    if (flags.chart) writeFileSync(fromCaller(flags.chart), chart(rows))
  },
  floor: () => speed('floor', settings),
  ways: () => speed('ways', settings),
  wide: () => speed('wide', settings),
  behaviour,
  memory: () => footprint(settings.rounds),
  compression: () => compression(settings.seconds),
  refusal: () => refusal(settings.rounds),
}

if (
  !positionals.every((name) => name in sections) ||
  !(settings.rounds >= 1 && settings.seconds > 0 && settings.warmUp > 0)
) {
  console.error(
    `The sections are ${Object.keys(sections).join(', ')}. --rounds, --seconds and --warm-up take positive numbers.`,
  )
  process.exit(2)
}
if (!existsSync(new URL('node_modules', import.meta.url)))
  execSync('npm ci', { cwd: new URL('.', import.meta.url), stdio: 'inherit' })

const server = /v=(\S+)/.exec(execFileSync(SERVER_BINARY, ['--version']).toString())?.[1]
console.log(`Node ${process.versions.node}, Redis ${server}, ${cpus().length} cores of ${cpus()[0].model}`)
if (flags.trace.length > 0) await hitRatio(flags.trace.map(fromCaller))
for (const name of positionals.length + flags.trace.length > 0 ? positionals : ['targets']) await sections[name]()
