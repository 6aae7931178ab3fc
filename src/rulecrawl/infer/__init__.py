"""This package infers rules from a page, a click, example values or a cURL command.

Start reading at `api`. Nothing here does I/O.
"""
