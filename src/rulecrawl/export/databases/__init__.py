"""This package holds the exporters that keep SQL tables in step with a crawl."""
