import { real } from '../runtime/timers.js'

export interface Job<Result> {
  /** Bytes that it sends, if they are worth counting. */
  readonly bytes?: number
  /** Called once; with `undefined` if the tier failed. Must not throw. */
  done(result: Result | undefined): void
}

export interface LaneLimits {
  /** The most jobs in one command. */
  chunk: number
  /** The most jobs under way. The rest queue here, where no deadline runs, so a big batch is not an outage. */
  window: number
  /** An idle tier gets this many jobs without waiting for the tick to end, and works while Node makes the rest. */
  headStart?: number
}

const CHUNK_BYTES = 512 * 1024
const WINDOW_BYTES = 4 * CHUNK_BYTES

/** Gathers the jobs of one tick into as few commands as pay. */
export class Lane<J extends Job<Result>, Result> {
  private readonly waiting: J[] = []
  /** How many of `waiting` have been sent. Taking each from the front of a long array would move all the rest. */
  private sent = 0
  private scheduled = false
  private jobsOut = 0
  private bytesOut = 0

  /** `send` gives the results in order, or none, and never rejects. */
  constructor(
    private readonly send: (jobs: J[]) => Promise<readonly Result[]>,
    private readonly limits: LaneLimits,
    private readonly beforeResults?: () => void,
  ) {}

  add(job: J): void {
    if (this.waiting.push(job) === this.limits.headStart && this.jobsOut === 0) this.drain()
    else if (!this.scheduled) this.schedule()
  }

  private schedule(): void {
    this.scheduled = true
    // An idle lane favours latency. A busy one waits for the other sockets' callbacks, which bring more jobs.
    if (this.jobsOut === 0) real.nextTick(this.flush)
    else real.setImmediate(this.flush)
  }

  private readonly flush = (): void => {
    this.scheduled = false
    this.drain()
  }

  private drain(): void {
    const { waiting, limits } = this
    while (waiting.length > 0 && this.jobsOut < limits.window && this.bytesOut < WINDOW_BYTES) {
      const first = this.sent
      const end = Math.min(first + limits.chunk, waiting.length)
      let bytes = 0
      while (this.sent < end && bytes < CHUNK_BYTES) bytes += waiting[this.sent++]?.bytes ?? 0
      const jobs = waiting.slice(first, this.sent)
      if (2 * this.sent >= waiting.length) {
        waiting.splice(0, this.sent)
        this.sent = 0
      }
      this.dispatch(jobs, bytes)
    }
  }

  private dispatch(jobs: J[], bytes: number): void {
    this.jobsOut += jobs.length
    this.bytesOut += bytes
    void this.send(jobs).then((results) => {
      this.jobsOut -= jobs.length
      this.bytesOut -= bytes
      this.beforeResults?.()
      for (let index = 0; index < jobs.length; index++) jobs[index]?.done(results[index])
      if (this.waiting.length > 0 && !this.scheduled) this.schedule()
    })
  }
}
