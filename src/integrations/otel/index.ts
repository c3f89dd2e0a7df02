import { type Attributes, type MeterProvider, metrics, type TracerProvider, trace } from '@opentelemetry/api'
import { type Cache, CacheError } from '../../index.js'
import { expectCache } from '../expect-cache.js'
import { observeStats, recordEvents } from './metrics.js'
import { traceLoads, traceTierCalls } from './spans.js'

/** The options of `instrument`. */
export interface InstrumentOptions {
  /** Put on every metric and span. Two caches in one process need different ones, such as `{ cache: 'shop' }`. */
  attributes?: Attributes
  /** Whether metrics are labelled by namespace. Turn it off if there is one per tenant or user. Default `true`. */
  byNamespace?: boolean
  /** Default the global one, which must be registered first. `false` is no metrics. */
  meterProvider?: MeterProvider | false
  /** Default the global one. `false` is no spans. */
  tracerProvider?: TracerProvider | false
}

/**
 * Reports a cache, or one namespace and those nested in it, to OpenTelemetry. Keys, values and error messages are never
 * reported, and a memory hit runs no more code than before.
 *
 * @returns A function that stops the reporting.
 */
export function instrument(cache: Cache<any, any>, options: InstrumentOptions = {}): () => void {
  expectCache('instrument', cache)
  const {
    attributes = {},
    byNamespace = true,
    meterProvider = metrics.getMeterProvider(),
    tracerProvider = trace.getTracerProvider(),
    ...unknownOptions
  } = options
  for (const name in unknownOptions) {
    const known = 'attributes, byNamespace, meterProvider, tracerProvider'
    throw new CacheError('INVALID_CONFIG', `instrument has no option ${JSON.stringify(name)}: use one of ${known}`)
  }

  const stops: (() => void)[] = []
  if (meterProvider) {
    const metering = { meter: meterProvider.getMeter('tiercache'), attributes, byNamespace }
    stops.push(observeStats(cache, metering), ...recordEvents(cache, metering))
  }
  if (tracerProvider) {
    const tracer = tracerProvider.getTracer('tiercache')
    stops.push(traceLoads(cache, tracer, attributes), traceTierCalls(cache, tracer, attributes))
  }
  return () => stops.forEach((stop) => stop())
}
