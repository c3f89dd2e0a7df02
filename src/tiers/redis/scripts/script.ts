import { createHash } from 'node:crypto'

export interface Script {
  readonly source: string
  readonly sha: string
}

// On one server `keys` are declared. In a Cluster one script serves every slot of its node, which Redis allows only for
// undeclared keys, so there they lead ARGV. The last argument is their number either way.
const KEYS_AND_ARGUMENTS = `
local count = tonumber(ARGV[#ARGV])
local keys, at = KEYS, 0
if #KEYS == 0 then keys, at = ARGV, count end
local function take()
  at = at + 1
  return ARGV[at]
end
`

/** Users' text reaches a script only through its keys and arguments, never through its source. */
export function script(...parts: string[]): Script {
  const source = [KEYS_AND_ARGUMENTS, ...parts].join('').replace(/^\s*--.*$|^\s+/gm, '')
  return { source, sha: createHash('sha1').update(source).digest('hex') }
}
