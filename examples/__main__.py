"""Serves one example's site on this machine."""

import argparse
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from examples.server import Server

NAMES = sorted(path.parent.name for path in Path(__file__).parent.glob("*/website.py"))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m examples", description=__doc__)
    parser.add_argument("name", choices=NAMES)
    parser.add_argument("--port", type=int, default=8000, help="default: 8000")
    options = parser.parse_args()
    try:
        server = Server(import_module(f"examples.{options.name}.website").answer, options.port)
    except (OSError, OverflowError) as error:
        parser.error(f"port {options.port}: {error}. Choose another with --port.")
    print(f"Serving {options.name} at {server.url} until Ctrl-C", flush=True)
    with server, suppress(KeyboardInterrupt):
        server.serve_forever()


if __name__ == "__main__":
    main()
