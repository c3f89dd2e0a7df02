import { PROCESS_LENGTH } from '../envelope.js'

/** The keys that every writing script starts with: the shard's feed, this process's witness, and the ledger. */
export const PRELUDE_KEYS = 3
export const WITNESS_LIFE = 3_600_000
/** In the error of a script whose PUBLISH was refused, which each release of Redis words in its own way. */
export const MAY_NOT_PUBLISH = 'NOPUBLISH'

/** What every writing script shares. `Shard.run` supplies the arguments and reads what `finish` returns. */
export const PRELUDE = `
local feed, witness, ledger = keys[1], keys[2], keys[3]
local channel, anchor, token = take(), take(), take()
local serial, expected, reconnected = tonumber(take()), tonumber(take()), take() == '1'
local clock = redis.call('TIME')
local micros = clock[1] * 1000000 + clock[2]
local now = math.floor(micros / 1000)
local witnessed = -1

local function int(number) return string.format('%d', number) end
local function failed(reply) return type(reply) == 'table' and reply.err end

-- The witness is this process's name and the serial of its last write. A command from before that was given up on, and
-- has turned up late on an old connection.
local process = string.sub(witness, -${PROCESS_LENGTH}) .. ' '
local testimony = redis.pcall('GET', witness)
testimony = type(testimony) == 'string' and tonumber(string.match(testimony, '^' .. process .. '(%d+)$') or '')
if testimony and testimony > serial then return redis.error_reply('LATE this command was given up on') end

-- A full server refuses writes only until a script has made one. So this one learns that it is full, then deletes
-- nothing, after which it can still invalidate. It must store no value.
local full = failed(redis.pcall('SET', feed .. '?', '', 'XX'))
if full then
  if not string.find(full, 'OOM', 1, true) then return redis.error_reply(full) end
  redis.call('DEL', feed .. '?')
end

-- The ledger is a sorted set. Marks have positive scores, and named numbers negative ones.
local function named(name)
  local score = redis.call('ZSCORE', ledger, name)
  return score and -score - 1
end
local function setNamed(name, number) redis.call('ZADD', ledger, int(-number - 1), name) end

local epoch, head = 0, 0
if anchor == '0' then
  local scores = redis.pcall('ZMSCORE', ledger, 'epoch', 'head')
  local function whole(score)
    local number = tonumber(score or '')
    return number and number < 0 and number > -2 ^ 53 and number % 1 == 0
  end
  if whole(scores[1]) and whole(scores[2]) then epoch, head = -scores[1] - 1, -scores[2] - 1 end
end

-- If the witness is behind what this process has been told, the server has lost some of its writes.
local function testify()
  local old = testimony or (reconnected and 0 or expected)
  witnessed = old < expected and old or serial
  if old >= expected then redis.call('SET', witness, process .. int(serial), 'PX', '${WITNESS_LIFE}') end
end

local function lastToken()
  local last = redis.pcall('GET', feed)
  return type(last) == 'string' and #last <= 32 and string.match(last, '^%w+$')
end

local function publish(to, message)
  local refusal = failed(redis.pcall('PUBLISH', to, message))
  if refusal then error('${MAY_NOT_PUBLISH} ' .. refusal) end
end

-- Each message names the one before it, so a listener can tell that it missed one.
local function announce(kind, body)
  local last = lastToken() or '?'
  redis.call('SET', feed, token)
  publish(channel, '1 ' .. kind .. ' ' .. anchor .. ' ' .. last .. ' ' .. token .. '\\n' .. body)
  testify()
end

local function finish(result) return { micros, witnessed, epoch, head, result } end
`
