-- Builds a script's globals from an allow-list, runs it and reports the outcome.
--
-- Each message is a line of JSON. The gateway sends the job, and after that only answers `await`. So a call starts
-- when it is made and waiting is a blocking read, which needs no coroutine and works in any callback.

local json = ...
local concat, pack, unpack, format, match = table.concat, table.pack, table.unpack, string.format, string.match
local encode, quote, null = json.encode, json.quote, json.null

-- Deeper than any value may be, to leave room for the message around it.
local WIRE_DEPTH = 1000
local job = json.decode(io.read("l"), WIRE_DEPTH)
json.limits = job.limits

-- The fields are JSON already.
local function send(kind, ...)
  io.stdout:write('["' .. kind .. '",' .. concat({ ... }, ",") .. "]\n")
  io.stdout:flush()
end

-- It waits to be killed: asyncio logs a warning when a kill races with an exit.
local function finish(...)
  send(...)
  io.read(0)
  os.exit(0)
end

local function fail(message, line)
  finish("failed", quote(message), line or "null")
end

local function current_line()
  for level = 2, 200 do
    local frame = debug.getinfo(level, "Sl")
    if not frame then break end
    if frame.source == "=script" then return frame.currentline end
  end
end

-- Requests

local requests, started, has_seen_failure = {}, 0, false

local function start(kind, ...)
  local request = { number = started + 1, line = current_line() }
  send(kind, request.number, ...)
  started, requests[request.number] = request.number, request
  return request
end

local function exchange(number)
  send("await", number)
  return io.read("l")
end

local function settle(request)
  if request.answer then return request.answer end
  -- A script that caught this error would go on with half an answer left in the pipe.
  local ok, line = pcall(exchange, request.number)
  if not ok then fail(line) end
  requests[request.number] = nil
  request.answer = { error = "the answer could not be read" }
  request.answer = json.decode(line, WIRE_DEPTH)
  if request.answer.printed then json.keep_text(request.answer.value, request.answer.printed) end
  return request.answer
end

local function await(request)
  local answer = settle(request)
  if answer.error then
    has_seen_failure = true
    error(answer.error, 0)
  end
  return answer.value
end

-- Calls that were never awaited still finish, and their failures are not lost.
local function settle_the_rest()
  local failed
  for number = 1, started do
    local request = requests[number]
    if request and settle(request).error then failed = failed or request end
  end
  if not failed then return end
  local message = "a call that was never awaited failed: " .. failed.answer.error
  -- A script that caught one failure of a batch has dealt with the batch.
  if not has_seen_failure then fail(message, failed.line) end
  send("print", quote("Note: " .. message .. "\n"))
end

-- Handles. Using one as if it were its value awaits it.

local handles = setmetatable({}, { __mode = "k" })

local function awaited(value)
  local request = handles[value]
  if request then return await(request) end
  return value
end
json.awaited = awaited

local HANDLE = {
  __name = "call that needs :await()",
  __metatable = false,
  __newindex = function(self, key, value) awaited(self)[key] = value end,
  __len = function(self) return #awaited(self) end,
  __pairs = function(self) return pairs(awaited(self)) end,
  __tostring = function(self) return tostring(awaited(self)) end,
  __unm = function(self) return -awaited(self) end,
}
for name, operator in pairs({
  add = "+", sub = "-", mul = "*", div = "/", idiv = "//", mod = "%", pow = "^", concat = "..", lt = "<", le = "<=",
}) do
  local apply = load("local left, right = ... return left " .. operator .. " right", "=sandbox")
  HANDLE["__" .. name] = function(left, right) return apply(awaited(left), awaited(right)) end
end

function HANDLE.__index(self, key)
  if key == "await" then return function() return awaited(self) end end
  local value = awaited(self)
  if type(value) ~= "table" and type(value) ~= "string" then
    error(format("attempt to index the result of a call, which is %s", tostring(value)), 0)
  end
  local member = value[key]
  if type(member) ~= "function" then return member end
  return function(_, ...) return member(value, ...) end
end

local function handle_for(request)
  if not job.overlap then return await(request) end
  local handle = setmetatable({}, HANDLE)
  handles[handle] = request
  return handle
end

-- Globals

local env = {}
for name in string.gmatch([[
  _VERSION assert collectgarbage coroutine error getmetatable ipairs math pairs rawequal rawget rawlen rawset select
  setmetatable string table tostring utf8 xpcall
]], "%S+") do
  env[name] = _G[name]
end
string.dump = nil
env.string = setmetatable({}, { __index = string, __newindex = string })
for name in string.gmatch("find gmatch gsub match sub len lower upper", "%a+") do
  local original = string[name]
  rawset(env.string, name, function(text, ...) return original(json.text_of(text), ...) end)
end
function env.table.concat(items, ...)
  return concat(json.texts_in(awaited(items)), ...)
end
env._G, env.unpack, env.null, env.array = env, unpack, null, json.array
env.os = { clock = os.clock, date = os.date, difftime = os.difftime, time = os.time }

for name, original in pairs({ next = next, tonumber = tonumber, type = type }) do
  env[name] = function(value, ...) return original(awaited(value), ...) end
end

-- Lua would find no items in text, and say nothing.
function env.ipairs(value)
  value = awaited(value)
  if type(value) == "string" then
    error(format("this is text, not a list: %q. Use json.decode or gmatch on it", string.sub(value, 1, 60)), 2)
  end
  return ipairs(value)
end

function env.load(code, name, _, globals)
  return load(code, name, "t", globals or env)
end

-- `pcall(server.tool, arguments)` is meant to catch the tool's failure, so it waits for it.
local function checked(ok, ...)
  local request = ok and handles[(...)]
  if request then
    local succeeded, problem = pcall(await, request)
    if not succeeded then return false, problem end
  end
  return ok, ...
end

function env.pcall(...)
  return checked(pcall(...))
end

env.json = { null = null }

function env.json.encode(value)
  return encode(value, "the value")
end

function env.json.decode(text)
  text = awaited(text)
  if type(text) == "table" then return text end -- a tool's JSON arrives decoded
  if type(text) ~= "string" then error("json.decode takes a string, not " .. tostring(text), 0) end
  return json.decode(text, job.limits.depth)
end

function env.require(name)
  if name == "json" or name == "cjson" or name == "dkjson" then return env.json end
  error("There are no modules to load: json, string, table, math, utf8 and os.date are there already.", 0)
end

-- A table's address would tell the reader nothing.
local function shown(value)
  value = json.text_of(awaited(value))
  local kind = getmetatable(value)
  local own_way = type(kind) == "table" and kind.__tostring
  if type(value) == "table" and (not own_way or own_way == json.table_to_string) then
    local ok, text = pcall(encode, value, "the value")
    if ok then return text end
  end
  return tostring(value)
end

local function line_of(...)
  local parts = pack(...)
  for index = 1, parts.n do
    parts[index] = shown(parts[index])
  end
  return concat(parts, "\t")
end

function env.print(...)
  send("print", encode(line_of(...) .. "\n", "the printed text"))
end

function env.progress(...)
  send("progress", encode(line_of(...), "the message"))
end

local chosen
local function result(value)
  chosen = value
end
env.result = result

local function text_argument(value, usage)
  value = awaited(value)
  if type(value) ~= "string" then error("the id must be a string: " .. usage, 0) end
  return encode(value, "the id")
end

function env.call(name, arguments, extra)
  name = text_argument(name, 'call("server.tool", { name = value })')
  arguments = awaited(arguments)
  -- NaN stands for a new empty table, which the gateway settles by the tool's schema.
  local text = arguments == nil and "{}" or encode(arguments, "the table of arguments", "NaN")
  if text == "NaN" or text == "[]" then text = "{}" end
  if extra ~= nil or not match(text, "^{") then
    error(name .. " takes one table of named arguments: { name = value }", 0)
  end
  local texts = {}
  for key, value in next, arguments or {} do
    value = awaited(value)
    if not rawequal(json.text_of(value), value) then texts[tostring(key)] = json.text_of(value) end
  end
  return handle_for(start("call", name, text, encode(texts, "the table of arguments", "{}")))
end
local call = env.call

function env.load_result(id)
  return handle_for(start("load_result", text_argument(id, 'load_result("r_...")')))
end

for server_name, tools in pairs(job.servers) do
  local server = {}
  for function_name, id in pairs(tools) do
    server[function_name] = function(first, ...)
      if rawequal(first, server) then return call(id, ...) end -- written with a colon
      return call(id, first, ...)
    end
  end
  env[server_name] = setmetatable(server, {
    __index = function(_, name) return await(start("unknown_tool", quote(server_name), quote(tostring(name)))) end,
  })
end

-- Running

local function value_of(first, ...)
  if select("#", ...) > 0 and (...) ~= nil then
    -- `return nil, "why"` is how Lua functions fail.
    if first == nil then error((...), 0) end
    return json.array({ first, ... })
  end
  if first ~= nil then return first end
  if chosen ~= nil then return chosen end
  local assigned = rawget(env, "result")
  if assigned ~= result and type(assigned) ~= "function" then return assigned end
  return nil
end

local function main()
  local chunk, problem = load(job.code, "=script", "t", env)
  if not chunk then fail(problem) end
  local arguments = {}
  if job.parameters then
    chunk = chunk()
    for index, name in ipairs(job.parameters) do
      arguments[index] = job.arguments[name]
    end
  end
  local value = value_of(chunk(unpack(arguments, 1, #(job.parameters or arguments))))
  local text = encode(value, "the script's value")
  settle_the_rest()
  finish("done", text)
end

local failed_line
local _, problem = xpcall(main, function(problem)
  failed_line = current_line()
  return problem
end)
local showable, text = pcall(shown, problem)
fail(showable and text or "the script raised an error that cannot be shown", failed_line)
