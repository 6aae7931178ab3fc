"""Parses JSON, and runs JSONPath on it."""
