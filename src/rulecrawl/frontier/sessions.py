"""Decides when an expired login is worth a fresh one."""


class Sessions:
    def __init__(self, has_login: bool) -> None:
        self.needs_login = has_login
        # How many logins there have been.
        self.number = 0
        self._has_worked = False
        # The mission whose expiry ended the previous session.
        self._last_trigger: int | None = None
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
        self.needs_login = self._has_worked = False

    def succeeded(self, session: int) -> None:
        self._has_worked |= session == self.number

    def try_again(self, mission_id: int, session: int) -> bool:
        """Whether a mission that found `session` expired is to be sent again."""
        if session < self.number:
            return True
        # Logging in over and over for pages that never open could get the account locked.
        if self.number > 1 and (mission_id == self._last_trigger or not self._has_worked):
            return False
        if not self.needs_login:
            self.needs_login, self._last_trigger = True, mission_id
        return True
