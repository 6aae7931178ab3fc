local registry, crawl, epoch = unpack(ARGV)
for _, node in ipairs(redis.call('HKEYS', nodes)) do
  redis.call('UNLINK', replies_to(node))
end
redis.call('UNLINK', unpack(KEYS))
if redis.call('HGET', registry, crawl) == epoch then
  redis.call('HDEL', registry, crawl)
end
