"""The accounts to poll, from a file or the environment. No message here repeats a secret."""

import ipaddress
import logging
import os
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from monitors.errors import FeedskewError

log = logging.getLogger(__name__)

_KEYS = {"bluesky": ("handle", "password"), "mastodon": ("token",)}
_EXAMPLES = {"bluesky": "https://bsky.social", "mastodon": "https://mastodon.example"}


@dataclass(frozen=True)
class Login:
    server: str
    """The only host that this account's requests go to."""
    secret: str = field(repr=False)
    name: str
    """For the log: the handle, or else the account's place among those given."""


def read_logins(platform: str, file: Path | None, server: str | None) -> list[Login]:
    keys = _KEYS[platform]
    entries = _from_file(platform, file) if file else [_from_environment(platform)]
    logins = []
    for number, entry in enumerate(entries, 1):
        texts = {key: value.strip() for key, value in entry.items() if isinstance(value, str)}
        if {*entry} - {"server"} != {*keys} or len(texts) < len(entry) or not all(texts.values()):
            raise FeedskewError(
                f"In {file}, [[{platform}]] number {number} needs {' and '.join(keys)} in quotes. "
                "It may have a server, and nothing else."
            )
        address = _server(platform, texts.get("server", server))
        name = texts.get("handle", "").removeprefix("@").lower() or f"account {number} of {address}"
        logins.append(Login(address, texts[keys[-1]], name))
    return logins


def _from_environment(platform: str) -> dict[str, Any]:
    variables = {key: f"FEEDSKEW_{platform}_{key}".upper() for key in _KEYS[platform]}
    entry = {key: os.getenv(variable, "").strip() for key, variable in variables.items()}
    if not all(entry.values()):
        raise FeedskewError(
            f"No account is given. Set {' and '.join(variables.values())}, or list accounts in "
            "--credentials FILE."
        )
    return entry


def _from_file(platform: str, file: Path) -> list[dict[str, Any]]:
    try:
        entries = tomllib.loads(file.read_text(encoding="utf-8-sig")).get(platform)
    except OSError as error:
        raise FeedskewError(f"Cannot read {file}: {error.strerror}.") from None
    except ValueError as error:
        place = "".join(str(error).rpartition(" (at ")[1:]) if " (at " in str(error) else ""
        raise FeedskewError(f"{file} is not TOML in UTF-8{place}. Put values in quotes.") from None
    if os.name == "posix" and file.stat().st_mode & 0o044:
        log.warning("Other users can read %s. Run: chmod 600 %s", file, file)
    entries = entries if isinstance(entries, list) else [entries]
    if not entries or not all(isinstance(entry, dict) for entry in entries):
        raise FeedskewError(f"{file} has no such account. Begin each with a line [[{platform}]].")
    return entries


def _server(platform: str, text: str | None) -> str:
    usage = f"the account's server, as in --server {_EXAMPLES[platform]}"
    if not text:
        raise FeedskewError(f"Name {usage}.")
    try:
        url = urlsplit(text if "://" in text else f"https://{text}")
        is_plain = url.port != 0 and not (url.path.strip("/") or url.query or "@" in url.netloc)
    except ValueError:
        is_plain = False
    if not is_plain or not url.hostname or url.scheme not in ("http", "https"):
        # Not repeated back: a URL may hold a password.
        raise FeedskewError(f"Give only the host of {usage}.")
    if url.scheme == "http" and not _is_loopback(url.hostname):
        raise FeedskewError(
            f"http:// would send the login to {url.hostname} in clear. Use https://."
        )
    return f"{url.scheme}://{url.netloc.lower()}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
