import { LRUCache } from 'lru-cache'
import { isTagMark } from '../values/keys.js'
import type { Label } from '../values/label.js'

export const MAX_MARKS = 100_000

/**
 * When each namespace was last cleared and each tag last deleted. An entry is valid if it is no older than any of its
 * marks. The oldest marks make way for new ones by raising a floor, so that forgetting one revives nothing.
 */
export class Marks {
  private tagFloor = 0
  private spaceFloor = 0
  private readonly versions = new LRUCache<string, number>({
    maxSize: MAX_MARKS,
    sizeCalculation: () => 1,
    dispose: (version, mark, reason) => {
      if (reason === 'evict') this.raiseFloors(isTagMark(mark) ? version : 0, isTagMark(mark) ? 0 : version)
    },
  })

  /** `false` if that much was known. */
  record(mark: string, version: number): boolean {
    if (version <= (this.versions.peek(mark) ?? 0)) return false
    this.versions.set(mark, version)
    return true
  }

  raiseFloors(tags: number, spaces: number): void {
    this.tagFloor = Math.max(this.tagFloor, tags)
    this.spaceFloor = Math.max(this.spaceFloor, spaces)
  }

  /** The latest version at which entries with this label were invalidated. */
  latest(label: Label): number {
    let latest = label.tags.length === 0 ? this.spaceFloor : Math.max(this.spaceFloor, this.tagFloor)
    if (this.versions.size === 0) return latest
    for (const mark of label.marks) latest = Math.max(latest, this.versions.peek(mark) ?? 0)
    return latest
  }
}
