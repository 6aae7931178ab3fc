"""A page's life from a lease to an outcome. A worker keeps nothing that a crawl needs."""
