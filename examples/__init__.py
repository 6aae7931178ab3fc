"""Example jobs, each with a small site of its own."""
