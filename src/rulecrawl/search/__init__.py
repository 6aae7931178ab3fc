"""Full-text search over a crawl's records: embedded, or on a search server."""
