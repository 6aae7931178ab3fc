"""Crawls by several processes, through Redis or through pipes."""
