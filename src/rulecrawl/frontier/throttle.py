"""How fast one host is asked. Time is always an argument."""

from dataclasses import dataclass

# A host that wants a longer wait has its pages failed, to be retried another day.
LONGEST_PAUSE = 3600.0
FIRST_PENALTY = 0.2
RECOVERY = 0.7
LONGEST_BACKOFF = 60.0


@dataclass(slots=True)
class Throttle:
    """One host's gap between requests: the job's delay, and any penalty for trouble."""

    delay: float
    not_before: float = 0.0
    # The gap between starts while the host is in trouble.
    penalty: float = 0.0
    last_start: float = 0.0
    slowed_at: float = 0.0

    def start(self, now: float) -> None:
        self.last_start = now
        self.pause_until(now + max(self.delay, self.penalty))

    def obey(self, crawl_delay: float) -> None:
        self.delay = max(self.delay, crawl_delay)
        self.pause_until(self.last_start + self.delay)

    def pause_until(self, until: float) -> None:
        self.not_before = max(self.not_before, until)

    def slow_down(self, now: float, started: float, ceiling: float) -> None:
        # Requests that were in flight together are one signal, not several.
        if started >= self.slowed_at:
            self.slowed_at = now
            doubled = max(FIRST_PENALTY, 2 * self.penalty, 2 * self.delay)
            self.penalty = max(self.penalty, min(doubled, max(ceiling, 2 * self.delay)))
        self.pause_until(min(now + self.penalty, now + LONGEST_PAUSE))

    def recover(self) -> None:
        self.penalty = self.penalty * RECOVERY if self.penalty > max(self.delay, 0.01) else 0.0


def backoff(attempts: int, jitter: float) -> float:
    """The wait after a mission's nth failed attempt. `jitter` is from 0 to 1."""
    return min(0.5 * 2.0 ** min(attempts - 1, 16), LONGEST_BACKOFF) * (1 + jitter / 4)
