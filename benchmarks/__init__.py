"""Measures rulecrawl beside other tools. Run `python -m benchmarks --help`."""
