"""Renders pages in Chromium, which gets every response from the crawl's own transport."""
