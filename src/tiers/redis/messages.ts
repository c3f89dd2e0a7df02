import type { Link } from './link.js'

// A message is a header line and a body of lines:
//   1 <kind> <anchor> <previous token> <token>
// "wake" invalidates nothing, and has no more in its header than the kind.
const HEADER = /^1 (?:wake|(keys|marks|admitted|rebuilt|ledger) (\d{1,9}) (\S+) (\w+))$/

/** Acts on one message from the fleet. */
export function hear(link: Link, message: Buffer): void {
  const { host, names, bells } = link
  const end = message.indexOf(10)
  const header = HEADER.exec(message.toString('latin1', 0, Math.min(Math.max(end, 0), 128)))
  // Perhaps from a later release. Whatever it invalidates, dropping memory covers it.
  if (header === null) return host.gap()
  const [, kind, anchor, previous, token] = header

  const shard = link.topology.byAnchor(Number(anchor))
  if (shard?.heard !== undefined) {
    const missed = shard.heard !== previous
    shard.heard = token
    if (missed) link.gap()
  }

  const own = token?.startsWith(names.process) ?? false
  const body = (): string => message.toString('utf8', end + 1)
  if (kind === undefined || kind === 'keys') {
    if (own && !bells.any) return
    for (const key of body().split('\n')) {
      const id = key.slice(names.prefix.length)
      if (kind === 'keys' && !own) host.keyChanged(id)
      bells.ring(id)
    }
  } else if (kind === 'marks') link.ledger.hearMarks(body(), own)
  else if (kind === 'ledger') link.ledger.suspect()
  else if (own) return
  else if (kind === 'rebuilt') host.filterRebuilt(body())
  else for (const id of body().split('\n')) host.keyAdmitted(id)
}
