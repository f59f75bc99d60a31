// Redis expires keys by the real time. So an expiry is stored as a time that lies thousands of years ahead, from which
// the episode's own can be read back, and the server deletes a key when the episode's time passes that.

/**
 * Lua that gives `stampOf`, the stored form of one of the episode's times, and `expiryOf`, which reads a key's back.
 * Each millisecond is stored as a second, so that the real time between two commands is lost in rounding.
 */
export const STAMPS = `
local function realNow() local time = redis.call('time') return time[1] * 1000 + time[2] / 1000 end
local function stampOf(ms) return (math.min(ms, 8e15) + 1e10) * 1000 end
local function expiryOf(key)
  local left = redis.call('pttl', key)
  return left > 1e12 and math.floor((left + realNow()) / 1000 + 0.5) - 1e10
end`;

/**
 * Goes before a script, and gives it a `redis` whose commands follow the time that it takes off the end of `ARGV`.
 * A queue's locks keep the real time, like the timers that renew them. An argument that is not valid is left for Redis
 * to refuse.
 */
const SHIM = `local redis = (function() ${STAMPS}
local now = tonumber(table.remove(ARGV))
local function digits(number) return string.format('%.0f', number) end
local function instantOf(unit, amount)
  local count = tonumber(amount)
  if not count or count % 1 ~= 0 then return nil end
  return (unit:find('at$') and 0 or now) + count * (unit:find('^p') and 1 or 1000)
end
local function isLock(key)
  local queue = tostring(key):match('^(.+):[^:]+:lock$')
  return queue and redis.call('exists', queue .. ':id') == 1
end
local function run(call, name, ...)
  local command = tostring(name):lower()
  if command == 'time' then return { digits(math.floor(now / 1000)), digits(now % 1000 * 1000) } end
  local kind = (command == 'set' or command == 'getex') and 'option' or command:match('^p?(setex)$') or command:match('^p?(ttl)$')
    or command:match('^p?(expiretime)$') or command:match('^p?(expire)$') or command:match('^p?(expire)at$')
  if not kind or select('#', ...) == 0 or isLock((...)) then return call(name, ...) end
  local args = { ... }
  if kind == 'ttl' or kind == 'expiretime' then
    local at = expiryOf(args[1])
    if not at then return call(name, ...) end
    local ms = kind == 'ttl' and math.max(at - now, 1) or at
    return command:find('^p') and ms or math.floor(ms / 1000 + 0.5)
  elseif kind == 'expire' then
    local at = instantOf(command, args[2])
    if at then name = 'pexpireat' args[2] = at > now and digits(stampOf(at)) or '1' end
  elseif kind == 'setex' then
    local at = instantOf(command, args[2])
    if at and at > now then name = 'psetex' args[2] = digits(stampOf(at) - realNow()) end
  else
    for place = command == 'set' and 3 or 2, #args - 1 do
      local unit = tostring(args[place]):lower()
      local at = (unit:find('^[ep]x$') or unit:find('^[ep]xat$')) and instantOf(unit, args[place + 1])
      if at and tonumber(args[place + 1]) > 0 then
        args[place] = at > now and 'px' or 'pxat'
        args[place + 1] = at > now and digits(stampOf(at) - realNow()) or '1'
        break
      end
    end
  end
  return call(name, unpack(args))
end
return setmetatable({
  call = function(...) return run(redis.call, ...) end,
  pcall = function(...) return run(redis.pcall, ...) end,
}, { __index = redis })
end)() local server = redis `.replaceAll(/\s*\n\s*/g, ' ');

/** A script on the episode's clock. Its lines keep their numbers, and a first line with flags stays first. */
export function onClock(script: string): string {
  return script.replace(/^(#!.*\n)?/, (flags) => flags + SHIM);
}

/** Runs the command in its arguments on the episode's clock. */
export const ONE_COMMAND = 'return redis.pcall(unpack(ARGV))';

/** Whether a command reads the time, or sets or reads an expiry. `words` are its first few, in lower case. */
export function usesTime([name = '', ...rest]: string[]): boolean {
  if (name === 'set') return rest.slice(2).some((word) => /^[ep]x(at)?$/.test(word));
  return /^(time|getex|p?(setex|ttl|expire|expireat|expiretime))$/.test(name);
}
