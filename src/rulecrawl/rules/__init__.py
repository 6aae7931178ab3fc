"""Compiled rules: a page in, rows and missions out. Nothing here does I/O."""
