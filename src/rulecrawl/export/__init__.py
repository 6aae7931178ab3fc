"""This package writes a crawl's records out. Start reading at `targets`, then `exporter`."""
