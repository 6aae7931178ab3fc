"""This package searches a crawl folder in process, with a tantivy index kept inside it."""
