"""The command line: a thin shell. Each command imports only what it needs."""

import gc
import os
import sys
from importlib import import_module

from rulecrawl.cli.arguments import parser
from rulecrawl.cli.terminal import say
from rulecrawl.model.errors import RulecrawlError, UsageError

INTERRUPTED = 130


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    if arguments in ([], ["help"]):
        parser().print_help(sys.stderr)
        return 2
    options = parser().parse_args(arguments)
    # Most objects here die by reference count, and a full collection walks every module loaded.
    gc.set_threshold(50_000, 20, 100)
    module, _, function = options.function.partition(".")
    try:
        command = getattr(import_module(f"rulecrawl.cli.{module}"), function)
        gc.freeze()
        status: int = command(options)
        sys.stdout.flush()
    except RulecrawlError as error:
        say(str(error))
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        # Python would try to write what is left on exit, and complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            # The reader has seen enough, as `head` does.
            return 0
        say(str(error))
        return 1
    gc.freeze()
    return status
