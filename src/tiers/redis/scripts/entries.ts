import { LEASE_LENGTH, PROCESS_LENGTH, SEEN_LENGTH, TOKEN_LENGTH } from '../envelope.js'
import { PRELUDE, WITNESS_LIFE } from './prelude.js'
import { script } from './script.js'

/** MGET for a Cluster node. A key that has moved to another node reads as 0. */
export const READ = script(`
local found = {}
for i = 1, count do
  local value = redis.pcall('GET', keys[i])
  if type(value) == 'table' then value = not string.find(value.err, 'WRONGTYPE', 1, true) and 0 end
  found[i] = value
end
return found
`)

/** Each operation on an entry, by its letter in the `CHANGE` script, and the arguments that it takes. */
export const Op = {
  /** a frame (see `Parcel`) */
  set: 's',
  delete: 'd',
  /** time */
  expire: 'x',
  claim: 'c',
  /** seen */
  claimOver: 'C',
  /** a frame, after the token */
  fill: 'f',
  /** token */
  renew: 'n',
  /** token */
  release: 'r',
  /** seen */
  discard: 'g',
} as const

/** In a frame, in place of an entry that travels as an argument of its own. */
export const APART = '*'

const code = (op: string): number => op.charCodeAt(0)

export const Outcome = { refused: 0, done: 1, full: 2 } as const

/**
 * Runs a tick's operations, a line each: its letter and its key.
 * Gives an outcome, bytes, or `[error]` for each, or 0 if it came too late to run.
 */
export const CHANGE = script(
  PRELUDE,
  `
-- Redis takes longer to print a number than to run most commands, so they are given text.
local lines, leaseText, notAfter, stamp = take(), take(), tonumber(take()), take()
local lease = tonumber(leaseText)
local frames, frameAt = take(), 1
-- Its sender may have given up, and somebody may have written since.
if notAfter > 0 and now > notAfter then return finish(0) end
-- A value set just after a clear, by a process that has not heard of it yet, is newer than that clear.
local latest = epoch > 0 and int(epoch) .. ' ' .. int(head) .. ' ' or stamp

local call, byte, sub, unframe = redis.call, string.byte, string.sub, struct.unpack
local results, changed, woken = {}, {}, {}
local term = string.format('%013d%013d', now, now + lease)

local function isLease(bytes) return #bytes >= ${LEASE_LENGTH} and byte(bytes) == 76 end

local function read(key)
  local bytes = redis.pcall('GET', key)
  if type(bytes) == 'table' then
    if not string.find(bytes.err, 'WRONGTYPE', 1, true) then error(bytes) end
    call('DEL', key)
    return nil, ''
  end
  if bytes and isLease(bytes) then return sub(bytes, 1, ${LEASE_LENGTH}), sub(bytes, ${LEASE_LENGTH + 1}) end
  return nil, bytes or ''
end

local function store(key, bytes, ttl)
  if full or bytes == '' then
    call('DEL', key)
    return bytes == '' and 1 or 2
  end
  if ttl == '0' then call('SET', key, bytes) else call('SET', key, bytes, 'PX', ttl) end
  return 1
end

local function rewrite(key, bytes)
  if bytes == '' then call('DEL', key) else call('SET', key, bytes, 'KEEPTTL') end
end

local function outlast(key)
  local left = call('PTTL', key)
  if left >= 0 and left < lease then call('PEXPIRE', key, leaseText) end
end

local function holds(key, holder, ending)
  local held = call('GETRANGE', key, '0', '${LEASE_LENGTH - 1}')
  if sub(held, 2, ${TOKEN_LENGTH + 1}) ~= holder or not isLease(held) then return false end
  if ending and byte(held, ${LEASE_LENGTH}) == 119 then woken[#woken + 1] = key end
  return true
end

-- A process that holds very many leases takes longer ones. Its heartbeat renews its witness, which shows if it has died.
local function beats(held)
  local holder = sub(witness, 1, -${PROCESS_LENGTH + 1}) .. sub(held, 2, ${PROCESS_LENGTH + 1})
  return ${WITNESS_LIFE} - call('PTTL', holder) < math.max(lease, 2000)
end

local grant = 'L' .. token .. term .. '-'
local function claim(key, seen)
  if not seen and not full and call('SET', key, grant, 'PX', leaseText, 'NX') then return 1 end
  local held, entry = read(key)
  if held then
    local since = tonumber(sub(held, ${TOKEN_LENGTH + 2}, ${TOKEN_LENGTH + 14}))
    local ends = tonumber(sub(held, ${TOKEN_LENGTH + 15}, ${TOKEN_LENGTH + 27}))
    if since and ends and since <= now + 1000 and now < ends and ends - since <= 600000
      and (ends - since <= lease or beats(held)) then
      call('SETRANGE', key, ${LEASE_LENGTH - 1}, 'w')
      return held .. entry
    end
  end
  if entry ~= '' and sub(entry, 1, ${SEEN_LENGTH}) ~= seen then return entry end
  if full then return 2 end
  if entry == '' then
    call('SET', key, grant, 'PX', leaseText)
  else
    rewrite(key, grant .. entry)
    outlast(key)
  end
  return 1
end

-- One chain of branches, since a function for each operation would be built anew on every run.
local find, lineAt, done = string.find, 1, 0
local function run()
  while lineAt < #lines do
    local from = lineAt
    lineAt = (find(lines, '\\n', from, true) or #lines) + 1
    done = done + 1
    local op, key, result = byte(lines, from), sub(lines, from + 1, lineAt - 2), 1
    if op == ${code(Op.claim)} then
      result = claim(key)
    elseif op == ${code(Op.fill)} then
      local holder, ttl, entry
      holder, ttl, entry, frameAt = unframe('<c${TOKEN_LENGTH}sI4c0', frames, frameAt)
      if entry == '${APART}' then entry = take() end
      result = holds(key, holder, true) and store(key, entry, ttl) or 0
    elseif op == ${code(Op.set)} then
      local ttl, entry
      ttl, entry, frameAt = unframe('<sI4c0', frames, frameAt)
      if entry == '${APART}' then entry = take() end
      changed[#changed + 1] = key
      result = store(key, (latest == stamp or entry == '') and entry or latest .. sub(entry, #stamp + 1), ttl)
    elseif op == ${code(Op.delete)} then
      changed[#changed + 1] = key
      call('DEL', key)
    elseif op == ${code(Op.expire)} then
      local time = take()
      local _, entry = read(key)
      changed[#changed + 1] = key
      rewrite(key, (entry == '' or sub(entry, 1, 1) == 'X') and entry or 'X' .. time .. ' ' .. entry)
    elseif op == ${code(Op.claimOver)} then
      result = claim(key, take())
    elseif op == ${code(Op.discard)} then
      local seen = take()
      result = call('GETRANGE', key, 0, ${SEEN_LENGTH - 1}) == seen and store(key, '') or 0
    elseif not holds(key, take(), op == ${code(Op.release)}) then
      result = 0
    elseif op == ${code(Op.release)} then
      rewrite(key, (select(2, read(key))))
    else
      call('SETRANGE', key, ${TOKEN_LENGTH + 1}, term)
      outlast(key)
    end
    results[done] = result
  end
end
-- An operation that fails does not stop the others.
repeat
  local ok, failure = pcall(run)
  if not ok then results[done] = { failed(failure) or tostring(failure) } end
until ok
if #changed > 0 then announce('keys', table.concat(changed, '\\n')) end
if #woken > 0 then call('PUBLISH', channel, '1 wake\\n' .. table.concat(woken, '\\n')) end
return finish(results)
`,
)

/** One step of a scan: the next cursor, then each key with the head of its bytes. */
export const SCAN = script(`
local page = redis.call('SCAN', take(), 'MATCH', take(), 'COUNT', 500)
local found = { page[1] }
for _, key in ipairs(page[2]) do
  local head = redis.pcall('GETRANGE', key, 0, 255)
  if type(head) == 'string' then
    if #head == 256 and not string.find(head, '\\n', 1, true) then head = redis.call('GETRANGE', key, 0, 4194304) end
    found[#found + 1] = key
    found[#found + 1] = head
  end
end
return found
`)
