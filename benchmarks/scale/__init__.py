"""Time and memory as a crawl grows to a million pages."""
