"""Decides when an expired login is worth a fresh one."""

# Logging in over and over for pages that never open could get the account locked.
MAX_VAIN_LOGINS = 3


class Sessions:
    """Counts logins, and whether pages have opened since the last one."""

    def __init__(self, has_login: bool) -> None:
        self.needs_login = has_login
        # How many logins there have been.
        self.number = 0
        # How many since a page last opened.
        self._in_vain = 0
        # The session replaces an expired one, and no page has opened or expired in it yet.
        # Its first mission goes alone, so that only that page can be to blame for an expiry.
        self.is_untried = False
        # For missions in mid-redirect: the session in which their first request was made.
        self._began_in: dict[int, int] = {}

    def of_request(self, mission_id: int, hops: int) -> int:
        """A redirect that an old session caused says nothing against the new one."""
        return self._began_in.pop(mission_id, 0) if hops else self.number

    def redirected(self, mission_id: int, session: int) -> None:
        if session:
            self._began_in[mission_id] = session

    def logged_in(self) -> None:
        self.number += 1
        self._in_vain += 1
        self.needs_login, self.is_untried = False, self.number > 1

    def succeeded(self, session: int) -> None:
        if self._in_vain and session == self.number:
            self._in_vain, self.is_untried = 0, False

    def is_over(self, session: int) -> bool:
        return session < self.number or self.needs_login

    def try_again(self, session: int) -> bool:
        """Whether a mission that found `session` expired is to be sent again."""
        if self.is_over(session):
            return True
        # The page that fails may be a logout link, so the next expiry earns a login again.
        self.needs_login = not self.is_untried and self._in_vain < MAX_VAIN_LOGINS
        self.is_untried = False
        return self.needs_login
