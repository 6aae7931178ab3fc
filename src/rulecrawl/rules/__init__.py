"""This package compiles a job's rules and applies them: a page in, rows and missions out.

Start reading at `ruleset`, then `pages`. It never uses the network or the crawl folder, but it
does some I/O: `extraction` reads a rules file, reads the clock and logs warnings, and
`convert.dates` reads the time zone database.
"""
