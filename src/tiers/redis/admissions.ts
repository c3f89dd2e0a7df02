import { ignore } from '../../runtime/errors.js'
import { hashPair } from '../../values/hash.js'
import { keyOfId, pathOfId } from '../../values/keys.js'
import { type Job, Lane } from '../lane.js'
import type { Link } from './link.js'
import { HOME } from './names.js'
import { FILTER_ADD } from './scripts/filter.js'

interface Admission extends Job<boolean> {
  readonly id: string
}

export function registryOf(link: Link, path: string): string {
  return link.names.anchored(HOME, `filter${path}`)
}

/** Adds keys to the shared Bloom filters, a tick at a time. */
export class Admissions {
  private readonly lane = new Lane<Admission, boolean>((jobs) => this.send(jobs), {
    chunk: 128,
    window: 1024,
    headStart: 32,
  })
  private readonly underWay = new Set<Promise<boolean>>()

  constructor(private readonly link: Link) {}

  /** `false` if Redis was not reached, and the key is held for replay. */
  add(id: string, started: Promise<void> | undefined): Promise<boolean> {
    const adding = (started?.then(() => this.try(id)) ?? this.try(id)).then((added) => {
      this.underWay.delete(adding)
      if (!added) this.link.backlog.hold('filter', id)
      return added
    })
    this.underWay.add(adding)
    return adding
  }

  try(id: string): Promise<boolean> {
    return new Promise((resolve) => this.lane.add({ id, done: (added) => resolve(added === true) }))
  }

  /** Whether Redis has every key that this process has added so far. */
  async settled(): Promise<boolean> {
    await Promise.all(this.underWay)
    return !this.link.backlog.coversFilters
  }

  private async send(jobs: Admission[]): Promise<boolean[]> {
    const byPath = new Map<string, string[]>()
    for (const { id } of jobs) {
      const ids = byPath.get(pathOfId(id)) ?? []
      ids.push(id)
      byPath.set(pathOfId(id), ids)
    }
    const { home } = this.link.topology
    if (home.pulse.broken) return []
    const runs = [...byPath].map(([path, subjects]) => {
      const args = [subjects.join('\n'), ...subjects.flatMap((id) => hashPair(keyOfId(id)).map(String))]
      return home.run(FILTER_ADD, () => ({
        keys: [registryOf(this.link, path)],
        args,
        invalidation: { kind: 'filter', subjects },
      }))
    })
    return (await Promise.all(runs).catch(ignore)) ? jobs.map(() => true) : []
  }
}
