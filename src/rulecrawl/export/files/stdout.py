"""Tells whether what was written to a pipe has been read."""

import os
import select
import stat
import sys
import time
from contextlib import suppress
from typing import BinaryIO

# A reader may wait for us to end before it reads, so we cannot wait for it without end.
_PATIENCE = 2.0


def is_abandoned(file: BinaryIO) -> bool:
    """Whether the reader closed the pipe and left some of it unread.

    A short export fits in the pipe's buffer, so writing it succeeds even if the reader fails.
    Only Linux lets the writer see what is left.
    """
    if sys.platform == "linux":
        import fcntl
        import termios

        with suppress(OSError):
            if stat.S_ISFIFO(os.fstat(file.fileno()).st_mode):
                closing = select.poll()
                closing.register(file, select.POLLERR)
                deadline, is_closed = time.monotonic() + _PATIENCE, False
                while any(fcntl.ioctl(file, termios.FIONREAD, bytes(4))):
                    if is_closed or time.monotonic() > deadline:
                        return is_closed
                    is_closed = bool(closing.poll(5))
    return False
