export type { HttpAnswer } from './answer.js'
export type { HttpRequest } from './conditions.js'
export { type HttpCache, httpCache, type NodeResponse, type ReadArguments } from './http-cache.js'
export type { HttpOptions } from './options.js'
