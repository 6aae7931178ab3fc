"""Runs the command line, for `python -m rulecrawl`."""

from rulecrawl.cli import main

raise SystemExit(main())
