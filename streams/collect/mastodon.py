"""Mastodon's home timeline, through `Mastodon.py`. A poll asks for what follows its last status."""

import logging
import re
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import requests
from mastodon import Mastodon, MastodonError

from replay.readers.exports import mastodon
from replay.readers.exports.item import Account, Json
from streams.collect.account import TIMEOUT_S, LoginError, Polled, PollError, readable
from streams.collect.credentials import Login
from streams.collect.limits import TRIES, Allowance

log = logging.getLogger(__name__)

HOME = "home"

_PAGE, _FOLLOW_PAGE = 40, 80
_MAX_PAGES = 100
_MAX_FOLLOW_PAGES = 10_000
_BEFORE_ALL = "0"
_REBUILD_S, _LONGEST_REBUILD_S = 5, 60


class MastodonViewer:
    feeds: Sequence[str] = (HOME,)

    def __init__(self, login: Login, credit: str) -> None:
        self.name, self._server, self._credit = login.name, login.server, credit
        self._allowance = Allowance(login.server, "x-ratelimit-")
        self._answer: requests.Response | None = None
        session = requests.Session()
        session.max_redirects = 0
        # The SDK shows neither a 206 nor the JSON as it came.
        session.hooks["response"].append(lambda answer, **_: setattr(self, "_answer", answer))
        self._api = Mastodon(
            access_token=login.secret,
            api_base_url=login.server,
            ratelimit_method="throw",
            request_timeout=TIMEOUT_S,
            version_check_mode="none",
            user_agent="feedskew",
            session=session,
        )
        self._profile: Json = {}
        self._domain: str | None = None

    def identify(self) -> str:
        if not self._profile:
            profile = self._request(self._api.account_verify_credentials, dict)
            # Accounts can be named for another domain than the server's. Old servers do not say.
            self._domain = self._request(self._api.instance_v2, dict, optional=True).get("domain")
            self._profile = profile
        self.name = str(mastodon.account(self._profile, self._domain).id)
        return self.name

    def poll(self, feed: str, place: Any) -> Polled:
        statuses: dict[str, Json] = {}
        newest = place
        for _ in range(_MAX_PAGES if place else 1):
            # `since_id` would give the newest page, and leave a gap below it.
            page = self._request(partial(self._api.timeline_home, min_id=newest, limit=_PAGE), list)
            if not (new := {status["id"]: status for status in page if status["id"] != newest}):
                break
            statuses, newest = new | statuses, page[0]["id"]
        read = partial(mastodon.impression, credit=self._credit, domain=self._domain)
        rows = readable(statuses.values(), read)
        items = [row | {"position": position} for position, row in enumerate(rows, 1) if row]
        return Polled(items, newest or _BEFORE_ALL, len(rows) - len(items))

    def followed(self) -> list[Account]:
        self.identify()
        ask = partial(self._api.account_following, self._profile["id"], limit=_FOLLOW_PAGE)
        profiles: list[Json] = []
        used: set[str | None] = set()
        cursor = None
        while cursor not in used and len(used) < _MAX_FOLLOW_PAGES:
            used.add(cursor)
            profiles += self._request(partial(ask, max_id=cursor), list)
            assert self._answer is not None
            # Only the cursor is taken from the link, never its host.
            link = re.search(
                r"[?&]max_id=([\w-]+)", self._answer.links.get("next", {}).get("url", "")
            )
            cursor = link[1] if link else None
        return [mastodon.account(profile, self._domain) for profile in profiles]

    def _request(self, call: Callable[[], object], shape: type, optional: bool = False) -> Any:
        for _ in range(TRIES):
            answer = self._answer_to(call)
            self._allowance.note(answer.status_code, answer.headers)
            if answer.status_code == 206:
                self._wait_for_rebuild(answer)
            elif optional and answer.status_code in (401, 403, 404):
                return shape()
            elif answer.status_code != 429:
                return self._body(answer, shape)
        raise PollError(f"{self._server} put the request off {TRIES} times")

    def _answer_to(self, call: Callable[[], object]) -> requests.Response:
        self._allowance.wait()
        self._answer = None
        try:
            call()
        except MastodonError as error:
            # Its messages can quote a request's headers or a page's text.
            if self._answer is None:
                kind = type(error.__context__ or error).__name__
                raise PollError(f"no answer from {self._server} ({kind})") from None
        assert self._answer is not None
        return self._answer

    def _body(self, answer: requests.Response, shape: type) -> Any:
        if answer.status_code in (401, 403):
            raise LoginError(
                f"{self._server} refused the token ({answer.status_code}). It needs the scopes "
                "read:accounts and read:statuses"
            )
        if answer.status_code != 200:
            raise PollError(f"{self._server} answered {answer.status_code}")
        try:
            if isinstance(body := answer.json(), shape):
                return body
        except (ValueError, RuntimeError, OSError):
            pass
        raise PollError(f"{self._server} did not answer with the JSON that Mastodon would")

    def _wait_for_rebuild(self, answer: requests.Response) -> None:
        """The page may be partial, so nothing of it is taken."""
        retry = re.search(r"retry=(\d+)", answer.headers.get("mastodon-async-refresh", ""))
        delay_s = min(int(retry[1]), _LONGEST_REBUILD_S) if retry else _REBUILD_S
        log.info("%s: the server is rebuilding the feed. Waiting %d s.", self.name, delay_s)
        time.sleep(delay_s)
