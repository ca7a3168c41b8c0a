"""One account's requests to its Bluesky server, through `atproto`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx
from atproto import Client, Request, Session, exceptions  # type: ignore[import-untyped]

from replay.readers.exports.item import Json
from streams.collect.account import TIMEOUT_S, LoginError, PollError
from streams.collect.credentials import Login
from streams.collect.journal import Journal
from streams.collect.limits import TRIES, Allowance

# A server allows 300 logins a day.
_BETWEEN_LOGINS_S = 300
_SESSION_OVER = ("ExpiredToken", "InvalidToken")
_REFUSALS = {
    "AuthFactorTokenRequired": "it wants a second factor. Use an app password",
    "AccountTakedown": "the account is taken down",
}


class _PinnedClient(Client):  # type: ignore[misc]
    def update_base_url(self, base_url: str | None = None) -> None:
        """Stay with the server that the user named, whatever host its `didDoc` points to."""


class BlueskySession:
    """Kept in the journal, so that a restart needs no login."""

    def __init__(self, login: Login, journal: Journal, allowance: Allowance) -> None:
        self._login, self._journal, self._allowance = login, journal, allowance
        self._key = f"session {login.server} {login.name}"
        self._client = _PinnedClient(login.server, Request(timeout=TIMEOUT_S, max_redirects=0))
        self._client.on_session_change(self._keep)
        self._did: str | None = None
        self._next_login_at = 0.0
        if saved := journal.get(self._key):
            self._client.login(session_string=saved, fetch_bsky_profile=False)

    def did(self) -> str:
        if not self._did:
            self._log_in()
        assert self._did
        return self._did

    def query(self, method: str, parameters: object) -> Json:
        """The answer as plain JSON: the SDK's models would refuse a page for one odd entry."""
        for _ in range(TRIES):
            self._allowance.wait()
            try:
                with self._reaching():
                    response = self._client.invoke_query(method, parameters)
            except _RefusalError as refusal:
                self._allowance.note(refusal.status, refusal.headers)
                if refusal.name in _SESSION_OVER:
                    self._log_in()
                elif refusal.status != 429:
                    raise
                continue
            self._allowance.note(response.status_code, response.headers)
            if not isinstance(response.content, dict):
                raise PollError(f"{self._login.server} did not answer with JSON")
            return response.content
        raise PollError(f"{self._login.server} put the request off {TRIES} times")

    def _keep(self, _: Any, session: Session) -> None:
        self._did = session.did
        self._journal.save({self._key: session.export()})

    def _log_in(self) -> None:
        if (left := self._next_login_at - time.monotonic()) > 0:
            raise PollError(f"it has no session, and will log in again in {left:.0f} s")
        self._allowance.wait()
        try:
            with self._reaching():
                self._client.login(self._login.name, self._login.secret, fetch_bsky_profile=False)
        except _RefusalError as refusal:
            if refusal.status == 429:
                self._next_login_at = time.monotonic() + self._allowance.delay_s(refusal.headers)
            elif refusal.status in (400, 401, 403):
                self._next_login_at = time.monotonic() + _BETWEEN_LOGINS_S
                why = _REFUSALS.get(refusal.name, "check the handle and the app password")
                raise LoginError(f"{self._login.server} refused the login: {why}") from None
            raise
        self._next_login_at = time.monotonic() + _BETWEEN_LOGINS_S

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        """The SDK's messages quote what the server sent, so only their kind is passed on."""
        try:
            yield
        except (exceptions.AtProtocolError, httpx.HTTPError, ValueError) as error:
            if isinstance(error, exceptions.RequestErrorBase) and error.response:
                raise _RefusalError(self._login.server, error.response) from None
            kind = type(error.__cause__ or error).__name__
            raise PollError(f"no usable answer from {self._login.server} ({kind})") from None


class _RefusalError(PollError):
    def __init__(self, server: str, response: Any) -> None:
        self.status, self.headers = response.status_code, response.headers
        name = str(getattr(response.content, "error", None) or "")
        self.name = name if name.isalpha() and len(name) < 40 else ""
        super().__init__(f"{server} answered {self.status} {self.name}".strip())
