"""Streams files to disk, resumes them, and tells them from what is sent in their place."""
