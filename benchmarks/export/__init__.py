"""Exports, against pandas."""
