"""What is on `NAME.summaries` and `NAME.ledger`: JSON, with no personal data."""

from typing import Any, Literal

import msgspec
import numpy as np
import zstandard

from monitors.errors import FeedskewError
from monitors.sums import FIELDS, Sums

FORMAT = 1

Mode = Literal["live", "replay"]


class Message(msgspec.Struct, frozen=True, kw_only=True, tag_field="type", tag=str.lower):
    format: int = FORMAT

    def encode(self) -> bytes:
        return msgspec.json.encode(self)


class PackedSums(msgspec.Struct, frozen=True):
    feeds: list[str]
    values: bytes
    """Little-endian 64-bit integers by feed, trait and field, compressed with Zstandard."""

    @classmethod
    def of(cls, sums: Sums) -> "PackedSums":
        return cls(sums.feeds, zstandard.compress(sums.values.astype("<i8").tobytes(), 1))

    def unpacked(self, traits: int) -> Sums:
        values = np.frombuffer(zstandard.decompress(self.values), "<i8")
        return Sums(self.feeds, values.reshape(len(self.feeds), traits, FIELDS))


class Offsets(msgspec.Struct, frozen=True):
    closing: int
    """Of the record that closed the window."""
    resume: int
    """Of the oldest record that a later window needs."""


class WindowMessage(Message, frozen=True, kw_only=True):
    window: int
    labels: str
    """A digest of the accounts and follows files."""
    prevalence: list[float | None]
    sums: PackedSums
    step_sums: PackedSums
    last_broken_window: int
    """Windows up to this one need records that were lost."""

    @property
    def is_whole(self) -> bool:
        return self.window > self.last_broken_window


class Summary(WindowMessage, frozen=True, kw_only=True):
    """One partition's part of a window, or of the run of empty windows since `after`."""

    partition: int
    after: int
    offsets: Offsets


class Takeover(Message, frozen=True, kw_only=True):
    """A partition has a new owner. This only lets the merger tell at once if owners disagree."""

    partition: int
    labels: str


class Agreement(Message, frozen=True, kw_only=True):
    """The first one fixes the measure settings."""

    partitions: int
    options: dict[str, str]


class Claim(Message, frozen=True, kw_only=True):
    """The first one fixes the mode."""

    partitions: int
    mode: Mode
    claimant: str


class Entry(WindowMessage, frozen=True, kw_only=True):
    """A window is published, and so is every window before it."""

    offsets: list[Offsets]
    summaries_resume: int


class Gap(Message, frozen=True, kw_only=True):
    """Records were lost, and the user chose to carry on."""

    starts: list[int]
    """By partition, the first record that is left."""
    last_broken_window: int


LedgerMessage = Agreement | Claim | Entry | Gap

_SUMMARIES = msgspec.json.Decoder(Summary | Takeover)
_LEDGER = msgspec.json.Decoder(LedgerMessage)


def decode_summary(value: bytes | None) -> Summary | Takeover | None:
    message: Summary | Takeover | None = _decode(_SUMMARIES, value)
    return message


def decode_ledger(value: bytes | None) -> LedgerMessage | None:
    message: LedgerMessage | None = _decode(_LEDGER, value)
    return message


def _decode(decoder: msgspec.json.Decoder[Any], value: bytes | None) -> Any:
    """None for a stray record that is no message of ours."""
    try:
        if (version := msgspec.json.decode(value or b"", type=_Versioned).format) > FORMAT:
            raise FeedskewError(
                f"This pipeline has records in format {version}, from a newer feedskew. Upgrade."
            )
        return decoder.decode(value or b"")
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None


class _Versioned(msgspec.Struct):
    type: str
    format: int
