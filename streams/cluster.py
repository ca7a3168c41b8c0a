"""Where a pipeline lives, and how every client connects to it."""

import logging
import os
import re
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from kafka import errors

from monitors.errors import FeedskewError

_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
_CONNECT_MS = 10_000
# As long as kafka-python's producer keeps trying.
OUTAGE_S = 120

_CHECK_BROKER = "Check the address, --tls and --sasl. `make kafka` starts a local broker."
_WAYS_OUT = {
    "Sasl": "Check --sasl, FEEDSKEW_SASL_USER and FEEDSKEW_SASL_PASSWORD.",
    # A broker hangs up on a wrong login, often before the client has read why.
    "socket disconnected": "Check --tls, --sasl, FEEDSKEW_SASL_USER and FEEDSKEW_SASL_PASSWORD.",
    "CERTIFICATE": "Give the broker's authority with --tls-ca, and check its host name.",
    "Authorization": "Grant this user the pipeline's topics and group.",
    "TooLarge": "Drop the large columns, or raise the topic's max.message.bytes.",
}

_Result = TypeVar("_Result")


class _LoggedCause(logging.Handler):
    """Keeps the first logged fault for which a way out is known."""

    cause = ""

    def emit(self, record: logging.LogRecord) -> None:
        faults = (str(part) for part in record.args or () if isinstance(part, Exception))
        self.cause = self.cause or next(filter(_way_out, faults), "")


def _way_out(cause: str) -> str | None:
    return next((way for sign, way in _WAYS_OUT.items() if sign in cause), None)


@dataclass(frozen=True)
class Cluster:
    kafka: str
    pipeline: str = "feedskew"
    tls: bool = False
    tls_ca: Path | None = None
    tls_cert: Path | None = None
    sasl: str | None = None

    def __post_init__(self) -> None:
        addresses = (re.fullmatch(r"[\w.:\[\]-]+:(\d{1,5})", broker) for broker in self.brokers)
        if not all(parts and int(parts[1]) < 1 << 16 for parts in addresses):
            # Not repeated back: a URL may hold a password.
            raise FeedskewError("--kafka takes HOST:PORT, as in 127.0.0.1:9092.")
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,200}", self.pipeline):
            raise FeedskewError("--pipeline takes up to 200 letters, digits, '.', '_' and '-'.")

    @property
    def brokers(self) -> list[str]:
        return [broker.strip() for broker in self.kafka.split(",")]

    def topic(self, role: str) -> str:
        return f"{self.pipeline}.{role}"

    def connection(self) -> dict[str, Any]:
        """The options that kafka-python and aiokafka spell alike."""
        options: dict[str, Any] = {"bootstrap_servers": self.brokers, "client_id": "feedskew"}
        protocol = "PLAINTEXT"
        if self.tls or self.tls_ca or self.tls_cert:
            protocol, options["ssl_context"] = "SSL", self._ssl_context()
        if self.sasl:
            options |= self._login(self.sasl.upper())
            if self.sasl.upper() == "PLAIN" and protocol != "SSL":
                raise FeedskewError("--sasl PLAIN would send the password in clear. Add --tls.")
            protocol = f"SASL_{protocol}"
        return options | {"security_protocol": protocol}

    def blocking_client(self) -> dict[str, Any]:
        """Options for any of kafka-python's clients."""
        waits = {"bootstrap_timeout_ms": _CONNECT_MS, "reconnect_backoff_max_ms": 1000}
        return self.connection() | waits

    @contextmanager
    def explaining(self, quiet: bool = True) -> Iterator[None]:
        """Turn a client's failure into a message with the way out. `quiet` mutes its own log."""
        # kafka-python retries quietly and raises a time-out: the cause is only in its log.
        failures, logger = _LoggedCause(), logging.getLogger("kafka")
        logger.addHandler(failures)
        logger.propagate = logger.propagate and not quiet
        try:
            yield
        except errors.KafkaError as error:
            cause = (failures.cause if "Unable to bootstrap" in str(error) else "") or str(error)
            raise self.failure(cause, _is_passing(error)) from error
        finally:
            logger.removeHandler(failures)

    def failure(self, cause: str, is_passing: bool) -> FeedskewError:
        verb, way_out = "Cannot reach" if is_passing else "Refused by", _way_out(cause)
        return FeedskewError(f"{verb} Kafka at {self.kafka} ({cause}). {way_out or _CHECK_BROKER}")

    def _ssl_context(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.tls_ca)
            if self.tls_cert:
                context.load_cert_chain(self.tls_cert)
        except OSError as error:
            raise FeedskewError(f"Cannot load --tls-ca or --tls-cert as PEM: {error}") from error
        return context

    def _login(self, mechanism: str) -> dict[str, str]:
        if mechanism not in _MECHANISMS:
            raise FeedskewError(f"--sasl is one of {', '.join(_MECHANISMS)}.")
        user, password = os.getenv("FEEDSKEW_SASL_USER"), os.getenv("FEEDSKEW_SASL_PASSWORD")
        if not user or not password:
            raise FeedskewError("--sasl needs FEEDSKEW_SASL_USER and FEEDSKEW_SASL_PASSWORD.")
        return {
            "sasl_mechanism": mechanism,
            "sasl_plain_username": user,
            "sasl_plain_password": password,
        }


def patiently(request: Callable[[], _Result]) -> _Result:
    """Ask again while the broker is away, as during its restart."""
    deadline = time.monotonic() + OUTAGE_S
    while True:
        try:
            return request()
        except errors.KafkaError as error:
            if not _is_passing(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.2)


def _is_passing(error: errors.KafkaError) -> bool:
    return bool(error.retriable) or isinstance(error, errors.KafkaTimeoutError)
