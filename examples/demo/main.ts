import { resolve } from 'node:path'
import { parseArgs } from 'node:util'
import { print, runProgram } from '../shared/terminal.js'
import { replay } from './replay.js'
import { scenes } from './scenes.js'
import { stage } from './stage.js'
import { chooseTiers } from './tiers.js'

const USAGE = `Usage:
  npm run demo               an avalanche, a breakdown and a penetration, with the defences off and on
  npm run demo -- --quick    the same in scenes about a quarter as long
  npm run demo -- FILE       replays a trace (one key a line, plain or gzipped) and prints each tier's hit ratio

Set REDIS_URL to add a Redis tier. The demo touches only keys of its own there, and removes them.`

function readArguments() {
  try {
    const options = { quick: { type: 'boolean' }, help: { type: 'boolean', short: 'h' } } as const
    const { values, positionals } = parseArgs({ options, allowPositionals: true })
    if (positionals.length > 1) throw new Error('Give one trace at a time')
    return { ...values, file: positionals[0] }
  } catch (error) {
    throw new Error(`${(error as Error).message.split('. ')[0]}\n\n${USAGE}`)
  }
}

await runProgram(async (defer) => {
  const { help, quick, file } = readArguments()
  if (help) return print(USAGE)
  const tiers = await chooseTiers(process.env.REDIS_URL?.trim() || undefined, defer)
  if (tiers.prefix) print(`Using Redis: only keys that start with ${tiers.prefix}, which are removed at the end.\n`)
  if (file === undefined) return stage(scenes(quick ? 240 : 1000), tiers, defer)
  // npm runs a script in the package's folder, and notes where the user was.
  return replay(resolve(process.env.INIT_CWD ?? '', file), tiers, defer)
})
