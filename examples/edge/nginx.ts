import { spawn } from 'node:child_process'
import { existsSync } from 'node:fs'
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { delimiter, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { freePort } from '../../test/support/redis-server.js'
import type { Defer } from '../shared/terminal.js'

/** The first process's weight; the others have 1. */
export const WEIGHT = 3

/** Runs nginx in front of these loopback ports, and gives its own. */
export async function startNginx(upstreams: number[], defer: Defer) {
  const dir = await mkdtemp(join(tmpdir(), 'tiercache-edge-'))
  defer(() => rm(dir, { recursive: true, force: true }))
  const port = await freePort()
  const servers = (weight: number) =>
    upstreams.map((upstream, index) => `server 127.0.0.1:${upstream} weight=${index === 0 ? weight : 1};`).join(' ')
  const template = await readFile(new URL('nginx.conf', import.meta.url), 'utf8')
  const config = template
    .replaceAll('{{port}}', `${port}`)
    .replaceAll('{{servers}}', servers(1))
    .replaceAll('{{weighted_servers}}', servers(WEIGHT))
  await writeFile(join(dir, 'nginx.conf'), config)

  // Under root the worker would become `nobody`, who cannot enter the folder.
  const directives = `daemon off; error_log stderr; ${process.getuid?.() === 0 ? 'user root;' : ''}`
  const nginx = spawn('nginx', ['-p', dir, '-c', 'nginx.conf', '-g', directives], {
    env: { ...process.env, PATH: `${process.env.PATH}${delimiter}/usr/sbin` },
    stdio: ['ignore', 'ignore', 'pipe'],
  })
  let log = ''
  let running = true
  nginx.stderr.on('data', (text) => (log += text))
  nginx.on('error', (error) => (log += error.message))
  const closed = new Promise((resolve) => nginx.on('close', resolve)).then(() => (running = false))
  defer(() => nginx.kill() && closed)

  // It writes this file once it listens.
  while (!existsSync(join(dir, 'nginx.pid'))) {
    if (!running) throw new Error(`nginx did not start: ${log}`)
    await sleep(20)
  }
  return port
}
