"""Finds the page that kills workers, without failing those that were in flight beside it."""

from collections import Counter


class PoisonPages:
    """Once pages have been through two deaths, missions go out one at a time for a while."""

    def __init__(self) -> None:
        self._deaths: Counter[int] = Counter()
        self._careful_turns = 0

    @property
    def need_care(self) -> bool:
        return self._careful_turns > 0

    def is_guilty(self, mission_id: int, *, was_alone: bool) -> bool:
        """Call this when a mission's worker has died."""
        self._deaths[mission_id] += 1
        deaths = self._deaths[mission_id]
        if was_alone and deaths > 2:
            self.cleared()
            return True
        self._careful_turns += deaths > 1
        return False

    def cleared(self) -> None:
        """A mission that went out alone has come to an end."""
        self._careful_turns = max(0, self._careful_turns - 1)
