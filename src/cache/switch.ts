import type { Scope } from './scope.js'

/** Decides `scope.enabled`: from the config, from calls in this process, and from the fleet. */
export class Switch {
  /** What the last `enable()` or `disable()` said. */
  private override: boolean | undefined
  /** A `disable()` here or in an ancestor, which nothing nested can undo. */
  private stopped = false
  /** What the last call in this process said, whatever the fleet has said since. */
  private asked = true

  constructor(private readonly scope: Scope) {
    if (scope.core.switchedOff.has(scope.space.path)) this.override = false
  }

  set(on: boolean): void {
    this.asked = on
    this.override = on
    this.review()
  }

  /** An `enable` from elsewhere lifts a `disable()`, but does not turn on what the config has off. */
  followFleet(on: boolean): void {
    if (!on) this.override = false
    else if (this.override === false) this.override = undefined
    this.review()
  }

  /** Reaches every process. `false` if that could not be done now. */
  async broadcast(on: boolean): Promise<boolean> {
    const { core, space } = this.scope
    const [fleet] = core.fleets
    if (fleet === undefined) return core.stores.length === 0
    await core.start()
    // It may have been undone by the state that the first connection found.
    this.set(this.asked)
    const synced = await fleet.setSwitch(space.path, on)
    // Its own message must not undo a call that was made here since.
    if (this.asked !== on) this.set(this.asked)
    return synced
  }

  review(): void {
    for (const scope of this.scope.family()) scope.switch.apply()
  }

  apply(): void {
    const { scope } = this
    const { core, parent } = scope
    const configured = core.settings.forcedOff && scope.own.enabled ? undefined : scope.own.enabled
    this.stopped = this.override === false || (parent?.switch.stopped ?? false)
    const wanted = this.override ?? configured ?? parent?.enabled ?? !core.settings.forcedOff
    const enabled = wanted && !this.stopped && !core.closed
    // With memory emptied and nothing stored meanwhile, a hit never has to ask whether the cache is on.
    if (scope.enabled && !enabled) core.markHere([scope.space.path], true)
    scope.enabled = enabled
    if (!enabled) return
    core.holdsProcess = true
    void core.start()
    scope.filter?.start()
  }
}
