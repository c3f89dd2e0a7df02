import { performance } from 'node:perf_hooks'
import { type Attributes, SpanKind, SpanStatusCode, type Tracer, trace } from '@opentelemetry/api'
import type { Cache } from '../../index.js'
import { KEY_COUNT, NAMESPACE, OPERATION, TIER } from './labels.js'

/** The span is active while the loader runs, so the origin's own spans nest under it. */
export function traceLoads(cache: Cache<unknown, null>, tracer: Tracer, common: Attributes): () => void {
  return cache.intercept(({ namespace, keys }, load) => {
    const attributes = { ...common, [NAMESPACE]: namespace, [KEY_COUNT]: keys.length }
    return tracer.startActiveSpan('tiercache load', { attributes }, async (span) => {
      try {
        return await load()
      } catch (error) {
        // Only the type: a message may quote the key, or a connection string.
        span.setAttribute('error.type', error instanceof Error ? error.name : '_OTHER')
        span.setStatus({ code: SpanStatusCode.ERROR })
        throw error
      } finally {
        span.end()
      }
    })
  })
}

export function traceTierCalls(cache: Cache<unknown, null>, tracer: Tracer, common: Attributes): () => void {
  return cache.on('tierCall', ({ namespace, tier, operation, duration, failed }) => {
    // Outside a trace, every call to a tier would start one of its own.
    if (trace.getActiveSpan() === undefined) return
    const endTime = performance.now()
    const span = tracer.startSpan(`tiercache ${operation} ${tier}`, {
      kind: SpanKind.CLIENT,
      startTime: endTime - duration,
      attributes: { ...common, [NAMESPACE]: namespace, [TIER]: tier, [OPERATION]: operation },
    })
    if (failed) span.setStatus({ code: SpanStatusCode.ERROR })
    span.end(endTime)
  })
}
