"""Whole jobs: scheduling, a large download, the archive and replay."""
