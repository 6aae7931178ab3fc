"""This package holds the exporters that write files or standard output, one to a module."""
