"""What commands need of their JOB argument, short of loading the whole job."""

import shlex
from argparse import Namespace
from pathlib import Path

from rulecrawl.job.job import folder_of, mistakes_in
from rulecrawl.job.job_file import read_data
from rulecrawl.job.spec import JobSpec
from rulecrawl.job.validation import validate


def crawl_folder(options: Namespace) -> Path:
    return Path(options.dir).expanduser() if options.dir else folder_of(Path(options.job))


def spec_of(options: Namespace) -> JobSpec:
    """Unlike the whole job, it needs no variables and runs no hooks."""
    with mistakes_in(path := Path(options.job)):
        return validate(read_data(path), JobSpec)


def as_typed(options: Namespace) -> str:
    """The job, with any option that a later command needs to find the same crawl."""
    return shlex.join([options.job, *(["--dir", options.dir] if options.dir else [])])
