"""Publishes merged windows, records them in the ledger, and watches them for drift."""

import logging
import time

import msgspec

from monitors.drift.alert import Alert, announcement
from monitors.measures import plain_rows
from monitors.timeline import Timeline, Window
from monitors.windows import time_text
from streams.protocol.book import Book
from streams.protocol.merger import Merger
from streams.protocol.messages import Entry, Summary, Takeover, decode_summary
from streams.topics import LEDGER, SUMMARIES, WINDOWS
from streams.wire.records import Records
from streams.worker.duty import Duty
from streams.worker.owner import Owner

log = logging.getLogger(__name__)

_Messages = list[tuple[int, Summary | Takeover | None]]
"""Each with its offset."""


class MergeOwner(Owner[_Messages]):
    role = SUMMARIES

    def __init__(self, duty: Duty, number: int) -> None:
        super().__init__(duty, number)
        self.timeline: Timeline | None = None
        self.due_after_ms: int | None = None
        self.label_versions = 1

    def _recover(self, has_records: bool) -> int:
        """Drift is worked out again from the first entry of each window."""
        study, latest = self._duty.labels.shared, None
        timeline = Timeline(self._duty.drift, study.settings.windows.step_ms, study.traits)
        for entry in self._pipeline.ledger.entries():
            if not latest or entry.window > latest.window:
                latest, self.progressed_at = entry, time.monotonic()
                self._follow(timeline, entry)
        self._merger, self.timeline = Merger(self._pipeline.partitions, latest), timeline
        self._note_mode(self._pipeline.ledger.read())
        return latest.summaries_resume if latest else 0

    def _read(self, records: Records) -> _Messages:
        messages = map(decode_summary, records.values.to_pylist())
        return [*zip(records.offsets.tolist(), messages, strict=True)]

    def _process(self, messages: _Messages) -> None:
        entries = [entry for message in messages for entry in self._merger.take(*message)]
        self._note_label_versions(self._merger.label_versions)
        if not entries:
            return
        # Records on a partition that was added would be missing from these windows.
        book = self._pipeline.ledger.read()
        book.require_partitions(self._pipeline.topics.partitions())
        self._note_mode(book)
        windows = [self._window(entry) for entry in entries]
        for entry, window in zip(entries, windows, strict=True):
            if not entry.is_whole:
                ending = time_text(window.end_ms)
                self._warn("lost", f"The window to {ending} is withheld: it needs lost records.")
            elif window.sums.feeds:
                self._publish(window)
                if (baseline := self._duty.drift.baseline) not in (None, *window.sums.feeds):
                    self._warn("baseline", f"The --baseline feed {baseline!r} has no impressions.")
        self._sender.confirm()
        assert self.timeline
        for entry in entries:
            for alert in self._follow(self.timeline, entry):
                log.log(logging.INFO if alert.resolved_ms else logging.WARNING, announcement(alert))
            self._sender.send(LEDGER, entry.encode())
        self._sender.confirm()

    def _follow(self, timeline: Timeline, entry: Entry) -> list[Alert]:
        traits = len(entry.prevalence)
        sums, step_sums = entry.sums.unpacked(traits), entry.step_sums.unpacked(traits)
        return timeline.add(entry.window, sums, step_sums, entry.prevalence)

    def _note_mode(self, book: Book) -> None:
        if book.claim and book.claim.mode == "live":
            windows = self._duty.labels.shared.settings.windows
            self.due_after_ms = windows.step_ms + windows.grace_ms

    def _publish(self, window: Window) -> None:
        table = window.table()
        for row in plain_rows(table):
            key = msgspec.json.encode([row["window_end"], row["feed"], row["trait"]])
            self._sender.send(WINDOWS, msgspec.json.encode(row), key)
        if self._duty.archive:
            self._duty.archive.write_window(window.end_ms, table)

    def _window(self, entry: Entry) -> Window:
        study = self._duty.labels.shared
        end_ms = study.settings.windows.end_ms(entry.window)
        sums = entry.sums.unpacked(len(study.traits))
        return Window(end_ms, sums, study.traits, entry.prevalence)

    def _note_label_versions(self, versions: int) -> None:
        if versions > 1:
            self._warn(
                "versions",
                "Workers have different accounts or follows files. Publishing is paused until "
                "all have the same.",
            )
        elif self.label_versions > 1:
            self._warned_at.pop("versions")
            log.info("All workers have the same accounts and follows files again.")
        self.label_versions = versions
