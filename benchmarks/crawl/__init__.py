"""Whole crawls of sites on loopback, timed from the start of the process to its end."""
