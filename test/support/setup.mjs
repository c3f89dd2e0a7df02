// Makes a fresh clone ready: installs the npm packages, and each program named on the command line.
import { spawnSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { fileURLToPath } from 'node:url'

const root = fileURLToPath(new URL('../..', import.meta.url))
const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin`, DEBIAN_FRONTEND: 'noninteractive' }

const MANAGERS = [
  {
    name: 'apt-get',
    install: 'apt-get update && apt-get install -y',
    nginx: 'nginx-light',
    'redis-server': 'redis-server',
  },
  { name: 'dnf', install: 'dnf install -y', 'redis-server': 'redis' },
  { name: 'apk', install: 'apk add', 'redis-server': 'redis' },
  { name: 'pacman', install: 'pacman -S --noconfirm', 'redis-server': 'redis' },
  { name: 'brew', install: 'brew install', 'redis-server': 'redis', asUser: true },
]

const succeeds = (command, stdio = 'inherit') => spawnSync(command, { shell: true, stdio, cwd: root, env }).status === 0
const has = (program) => succeeds(`command -v ${program}`, 'ignore')

function stop(message) {
  console.error(message)
  process.exit(1)
}

function install(program) {
  const manager = MANAGERS.find(({ name }) => has(name))
  if (!manager) stop(`${program} is missing, and no known package manager is here. Install it, and put it on the PATH.`)
  const plain = `${manager.install} ${manager[program] ?? program}`
  const privileged = manager.asUser || process.getuid?.() === 0
  console.log(`${program} is missing. Installing it with ${manager.name}.`)
  if (succeeds(privileged ? plain : `sudo -n sh -c '${plain}'`) && has(program)) return
  stop(`Could not install ${program}. Run this, then try again:\n\n  ${privileged ? plain : `sudo sh -c '${plain}'`}\n`)
}

if (!existsSync(`${root}/node_modules/.bin/vitest`)) {
  console.log('Installing the npm packages.')
  if (!succeeds('npm ci --include=dev')) stop('npm ci failed.')
}
for (const program of process.argv.slice(2)) {
  const chosen = program === 'redis-server' && process.env.REDIS_SERVER
  if (!chosen && !has(program)) install(program)
}
