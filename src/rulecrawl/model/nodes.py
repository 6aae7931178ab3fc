"""A worker process as `status` shows it."""

from typing import Literal

import msgspec

Role = Literal["both", "fetch", "parse"]


class Node(msgspec.Struct, frozen=True):
    """One worker in another process, with the pages that it has done and their rate a second."""

    name: str
    role: Role
    pages: int = 0
    rate: float = 0.0
