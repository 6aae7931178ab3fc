"""Writes a crawl's records out."""
