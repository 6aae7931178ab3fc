"""The owner's loop, the worker's visit, and the Python API."""
