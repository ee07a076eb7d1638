-- JSON for scripts and for the pipe. It is written in Lua so that the runtime's memory limit covers it.
--
-- Lua has one kind of table, no null and 64-bit integers, so:
-- * a decoded table is marked as an array or an object, and stays one when it is empty;
-- * a null field reads as nil, so that `if item.field then` works, and is remembered for the way back;
-- * a null in an array is the value `null`, so that `#` and `ipairs` see all of it;
-- * a larger integer is an opaque value that keeps its digits.

local byte, find, format, gsub, match, sub =
  string.byte, string.find, string.format, string.gsub, string.match, string.sub
local concat, sort, utf8_char = table.concat, table.sort, utf8.char
local huge, math_type, tointeger = math.huge, math.type, math.tointeger

local json = {
  -- The prelude fills these in.
  limits = nil,
  awaited = nil,
}

local ARRAY, OBJECT = {}, {}
local null_fields = setmetatable({}, { __mode = "k" })

local function joined(left, right)
  return tostring(left) .. tostring(right)
end

local null = setmetatable({}, {
  __name = "null",
  __tostring = function() return "null" end,
  __concat = joined,
  __newindex = function() error("attempt to index a null value", 0) end,
  -- `x == null` is rewritten to use this operator, so that it holds for nil too.
  __bor = function(left, right) return left == nil or right == nil or rawequal(left, right) end,
})
json.null = null

function json.array(items)
  if items ~= nil and (type(items) ~= "table" or items == null) then
    error("array takes a table or nothing: array({ 1, 2 }) or array()", 0)
  end
  return setmetatable(items or {}, ARRAY)
end

-- Rows that a server printed in Python's notation arrive decoded, but still act as text where only text would do.
local texts = setmetatable({}, { __mode = "k" })

function json.text_of(value)
  return texts[value] or value
end

function json.texts_in(items)
  if type(items) ~= "table" or not next(texts) then return items end
  return setmetatable({}, {
    __len = function() return #items end,
    __index = function(_, at) return json.text_of(items[at]) end,
  })
end

function json.table_to_string(value)
  return texts[value] or format("table: %p", value)
end

-- All decoded tables share two metatables, and a script that gets no such rows should not pay for these methods.
function json.keep_text(value, text)
  texts[value] = text
  local kind = getmetatable(value)
  kind.__tostring = json.table_to_string
  function kind.__index(self, key)
    local method = texts[self] and string[key]
    if method then return function(_, ...) return method(texts[self], ...) end end
    return nil
  end
  function kind.__concat(left, right)
    left, right = json.text_of(left), json.text_of(right)
    if type(left) == "table" or type(right) == "table" then error("attempt to concatenate a table value", 2) end
    return left .. right
  end
end

local BIG = { __name = "big integer", __concat = joined, __tostring = function(self) return self.digits end }
for operator in string.gmatch("add sub mul div idiv mod pow unm lt le", "%a+") do
  BIG["__" .. operator] = function()
    error("this integer does not fit in 64 bits. Pass it on as it is, or round it with tonumber(tostring(n))", 0)
  end
end
local big_integers = setmetatable({}, { __mode = "v" }) -- one value per number, for `==` and for keys

local function big_integer(digits)
  local number = big_integers[digits] or setmetatable({ digits = digits }, BIG)
  big_integers[digits] = number
  return number
end

-- Decoding. Each reader takes a position, and returns a value and the position after it.

local UNESCAPED = { b = "\b", f = "\f", n = "\n", r = "\r", t = "\t", ['"'] = '"', ["\\"] = "\\", ["/"] = "/" }
local WORDS = { ["true"] = true, ["false"] = false, null = null }

local function invalid(text, at, expected)
  error(format("invalid JSON at byte %d: expected %s, found %q", at, expected, sub(text, at, at + 19)), 0)
end

local function skip_space(text, at)
  local first = byte(text, at)
  if first and first <= 32 then
    at = match(text, "^[ \t\r\n]*()", at)
    first = byte(text, at)
  end
  return first, at
end

local function read_escape(text, at)
  local plain = UNESCAPED[sub(text, at + 1, at + 1)]
  if plain then return plain, at + 2 end
  local code = tonumber(match(text, "^\\u(%x%x%x%x)", at) or invalid(text, at, "an escape"), 16)
  if code < 0xD800 or code > 0xDFFF then return utf8_char(code), at + 6 end
  local low = code < 0xDC00 and match(text, "^\\u([dD][c-fC-F]%x%x)", at + 6)
  if not low then return "\u{FFFD}", at + 6 end
  return utf8_char(0x10000 + (code - 0xD800) * 0x400 + tonumber(low, 16) - 0xDC00), at + 12
end

local function read_string(text, at)
  local whole, after = match(text, '^"([^"\\]*)"()', at)
  if whole then return whole, after end
  local parts, count = {}, 0
  at = at + 1
  while true do
    parts[count + 1], at = match(text, '^([^"\\]*)()', at)
    local stop = byte(text, at) or invalid(text, at, "a closing quote")
    if stop == 34 then return concat(parts), at + 1 end
    parts[count + 2], at = read_escape(text, at)
    count = count + 2
  end
end

local function read_scalar(text, at)
  local word, after = match(text, "^([%w.+-]*)()", at)
  if WORDS[word] ~= nil then return WORDS[word], after end
  local number = find(word, "^-?%d[%d.eE+-]*$") and tonumber(word)
  if not number then
    -- Python writes these, though JSON has no such numbers.
    if word == "NaN" or word == "Infinity" or word == "-Infinity" then return null, after end
    invalid(text, at, "a value")
  end
  if math_type(number) == "float" and not find(word, "[.eE]") then return big_integer(word), after end
  return number, after
end

local read_value

local function read_array(text, at, depth)
  local items, count, mark = setmetatable({}, ARRAY), 0, nil
  mark, at = skip_space(text, at + 1)
  if mark == 93 then return items, at + 1 end
  while true do
    count = count + 1
    items[count], at = read_value(text, at, depth)
    mark, at = skip_space(text, at)
    if mark == 93 then return items, at + 1 end
    if mark ~= 44 then invalid(text, at, "',' or ']'") end
    at = at + 1
  end
end

local function read_object(text, at, depth)
  local fields, nulls, mark, key, value = setmetatable({}, OBJECT), nil, nil, nil, nil
  mark, at = skip_space(text, at + 1)
  if mark == 125 then return fields, at + 1 end
  while true do
    if mark ~= 34 then invalid(text, at, "a key") end
    key, at = read_string(text, at)
    mark, at = skip_space(text, at)
    if mark ~= 58 then invalid(text, at, "':'") end
    value, at = read_value(text, at + 1, depth)
    if value == null then
      nulls = nulls or {}
      nulls[#nulls + 1], null_fields[fields] = key, nulls
    else
      fields[key] = value
    end
    mark, at = skip_space(text, at)
    if mark == 125 then return fields, at + 1 end
    if mark ~= 44 then invalid(text, at, "',' or '}'") end
    mark, at = skip_space(text, at + 1)
  end
end

function read_value(text, start, depth)
  local first, at = skip_space(text, start)
  if first == 34 then return read_string(text, at) end
  if first ~= 91 and first ~= 123 then return read_scalar(text, at) end
  if depth == 0 then error("the JSON is nested too deeply", 0) end
  return (first == 91 and read_array or read_object)(text, at, depth - 1)
end

function json.decode(text, depth)
  local value, after = read_value(text, 1, depth)
  local more, at = skip_space(text, after)
  if more then invalid(text, at, "the end") end
  if value ~= null then return value end
  return nil
end

-- Encoding. `job` holds what is left of the budget, and the tables that are being written or have been.

local ESCAPED = { ['"'] = '\\"', ["\\"] = "\\\\", ["\n"] = "\\n", ["\r"] = "\\r", ["\t"] = "\\t" }
for code = 0, 31 do
  ESCAPED[string.char(code)] = ESCAPED[string.char(code)] or format("\\u%04x", code)
end

local function spend(job, bytes, values)
  job.bytes, job.values = job.bytes - bytes, job.values - values
  if job.bytes < 0 or job.values < 0 then
    local message = "%s is too large: the limit is %d MiB of JSON and %d values. Keep only what you need"
    error(format(message, job.what, json.limits.bytes >> 20, json.limits.values), 0)
  end
end

local function quote(text)
  return '"' .. gsub(text, '[\0-\31"\\]', ESCAPED) .. '"'
end

local function number_text(job, number)
  if math_type(number) == "integer" then return format("%d", number) end
  if number ~= number or number == huge or number == -huge then
    error(job.what .. " holds NaN or infinity, which JSON lacks. Check for a division by zero", 0)
  end
  -- `6 / 2` is a float in Lua, and a tool that wants an integer should get one.
  if -2 ^ 53 <= number and number <= 2 ^ 53 and tointeger(number) then return format("%d", number) end
  local short = format("%.15g", number)
  if tonumber(short) == number then return short end
  short = format("%.16g", number)
  return tonumber(short) == number and short or format("%.17g", number)
end

-- The length if this is to be an array, where only a marked one may have holes.
local function array_length(value, kind)
  local count, last = 0, 0
  for key in next, value do
    if math_type(key) ~= "integer" or key < 1 then return nil end
    count, last = count + 1, key > last and key or last
  end
  if kind == ARRAY or (count == last and kind ~= OBJECT) then return last end
end

local write_value

local function write_object(job, value, depth)
  local fields, names = {}, {}
  for key, item in next, value do
    local kind = type(key)
    if kind ~= "string" and kind ~= "number" and kind ~= "boolean" and getmetatable(key) ~= BIG then
      error(format("%s has a %s as a key. Use strings", job.what, kind), 0)
    end
    local name = tostring(key)
    if fields[name] ~= nil then error(format("%s has the key %s twice, once as a string", job.what, name), 0) end
    fields[name], names[#names + 1] = item, name
  end
  for _, name in ipairs(null_fields[value] or ARRAY) do
    if fields[name] == nil then fields[name], names[#names + 1] = null, name end
  end
  sort(names) -- Lua's own order changes from run to run
  for index, name in ipairs(names) do
    spend(job, #name + 3, 0)
    names[index] = quote(name) .. ":" .. write_value(job, fields[name], depth)
  end
  return "{" .. concat(names, ",") .. "}"
end

local function write_table(job, value, depth)
  local kind = getmetatable(value)
  local length = array_length(value, kind)
  if not length then return write_object(job, value, depth) end
  if length == 0 and kind ~= ARRAY then return job.empty end
  local parts = {}
  for index = 1, length do
    parts[index] = write_value(job, rawget(value, index), depth)
  end
  return "[" .. concat(parts, ",") .. "]"
end

-- A large table that appears again is not written again, so one that doubles itself is refused at once.
local function write_shared(job, value, depth)
  local known = job.tables[value]
  if known == true then error(job.what .. " holds a table that contains itself. Remove the cycle", 0) end
  if depth + (known and known.height or 1) > json.limits.depth then
    error(format("%s is nested more than %d deep. Flatten it", job.what, json.limits.depth), 0)
  end
  if known then
    spend(job, #known.text, known.values)
    job.deepest = math.max(job.deepest, depth + known.height)
    return known.text
  end
  local values, deepest = job.values, job.deepest
  job.tables[value], job.deepest = true, depth + 1
  local text = write_table(job, value, depth + 1)
  job.tables[value] = nil
  if #text > 1000 then
    job.tables[value] = { text = text, values = values - job.values, height = job.deepest - depth }
  end
  if deepest > job.deepest then job.deepest = deepest end
  return text
end

function write_value(job, value, depth)
  value = json.awaited(value)
  local kind, text = type(value), nil
  if kind == "string" then
    if #value > job.bytes then spend(job, #value, 1) end
    text = quote(value)
  elseif kind == "number" then
    text = number_text(job, value)
  elseif value == nil or value == null then
    text = "null"
  elseif kind == "boolean" or getmetatable(value) == BIG then
    text = tostring(value)
  elseif kind == "table" then
    spend(job, 2, 1)
    return write_shared(job, value, depth)
  else
    error(format("%s holds a %s, which is not data. Call it, or leave it out", job.what, kind), 0)
  end
  spend(job, #text + 1, 1)
  return text
end

-- `what` names the value in errors. `empty` is written for an empty table that is not marked.
function json.encode(value, what, empty)
  local job = { what = what, empty = empty or "[]", tables = {}, deepest = 0 }
  job.bytes, job.values = json.limits.bytes, json.limits.values
  return write_value(job, value, 0)
end

json.quote = quote

return json
