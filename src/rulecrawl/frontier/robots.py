"""What one origin's robots.txt allows."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rulecrawl.model.outcome import Failed, Lease

if TYPE_CHECKING:
    from protego import Protego

LIFETIME = 24 * 3600.0
FAILURE_LIFETIME = 300.0
MAX_HOPS = 5

_AGENT_LINE = re.compile(r"(?im)^([ \t]*user[- ]?agent[ \t]*:[ \t]*)([a-z_-][\w-]*).*")


@dataclass(slots=True)
class SubRequest:
    """A request that is no mission. It waits for its turn on a host, ahead of the missions."""

    origin: str
    url: str
    hops: int = 0
    attempts: int = 0
    # Told when the request may be made. Without it, the subrequest is for robots.txt.
    grant: Callable[[Lease | Failed], None] | None = None


class Robots:
    """One origin's rules until they expire, or the failure that kept us from reading them."""

    def __init__(self, text: str, agents: list[str], now: float, failure: Failed | None = None):
        self.failure = failure
        self.expires = now + (FAILURE_LIFETIME if failure else LIFETIME)
        self._agents = agents
        self._rules: Protego | None = None
        if text.strip():
            import protego

            self._rules = protego.Protego.parse(_with_whole_tokens(text, agents))

    def allows(self, url: str) -> bool:
        """With rotating user agents, any of them may make the request, so all must be allowed."""
        rules = self._rules
        return rules is None or all(rules.can_fetch(url, agent) for agent in self._agents)

    @property
    def crawl_delay(self) -> float:
        rules = self._rules
        return max(rules.crawl_delay(agent) or 0.0 for agent in self._agents) if rules else 0.0


def _with_whole_tokens(text: str, agents: list[str]) -> str:
    """RFC 9309 matches whole product tokens. Protego would let "rule" match "rulecrawl"."""
    ours = {token for agent in agents for token in re.findall(r"[\w-]+", agent.lower())}
    text = re.sub(r"\r\n?", "\n", text)
    return _AGENT_LINE.sub(
        lambda match: match[1] + (match[2] if match[2].lower() in ours else "someone-else\x7f"),
        text,
    )
