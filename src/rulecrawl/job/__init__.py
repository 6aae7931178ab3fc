"""Reads and validates job files."""
