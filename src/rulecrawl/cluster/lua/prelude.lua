-- Comes before every script. The keys belong to one epoch of one crawl.
local manifest, missions, pages, outcomes, policy, seen, nodes, deadlines = unpack(KEYS)
local group = 'workers'

local function now()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

local function has_ended()
  return redis.call('EXISTS', manifest, missions, pages, outcomes, policy, seen) < 6
end

local function replies_to(node)
  return manifest .. ':replies:' .. node
end

