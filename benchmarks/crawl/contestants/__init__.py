"""The crawlers that rulecrawl is measured against, each a program: `MODULE job.json out.jsonl`.

Whatever they import is timed, and the peers' environment has no rulecrawl, so they import nothing
of ours from outside this package.
"""
