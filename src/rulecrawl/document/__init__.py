"""Bytes to a document, and the queries that read one."""
