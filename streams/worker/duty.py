"""What a worker has been asked to do, and its checks before it starts."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

from monitors.drift.settings import DriftSettings
from monitors.errors import FeedskewError
from monitors.windows import FUTURE_TOLERANCE_MS, time_text
from replay.readers.layout import CARRIED, CORE, Layout
from streams.archive import Archive
from streams.pipeline import Pipeline
from streams.protocol.messages import Agreement, Gap, Mode
from streams.protocol.partition import Job
from streams.topics import IMPRESSIONS
from streams.wire.control import HEARTBEAT
from streams.wire.decode import Decoder
from streams.worker.labels import Labels

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Duty:
    pipeline: Pipeline
    labels: Labels
    layout: Layout
    archive: Archive | None = None
    watch: Sequence[str] = ()
    drift: DriftSettings = field(default_factory=DriftSettings)

    @property
    def decoder(self) -> Decoder:
        carried = CARRIED if self.archive else ()
        return Decoder(self.layout, [*self.labels.shared.label_columns, *carried])

    def job(self, partition: int, mode: Mode) -> Job:
        study = self.labels.study(partition)
        partitions, archive = self.pipeline.partitions, self.archive is not None
        return Job(study, self.labels.version, partitions, mode, archive, self.watch)

    def agree(self) -> None:
        """Fix the pipeline's settings, or stop if it has others."""
        study, ledger = self.labels.shared, self.pipeline.ledger
        renames = sorted(self.layout.renames.items())
        options = study.settings.as_options() | {
            "--accounts": "given" if study.accounts else "not given",
            "--column": ", ".join(f"{a}={b}" for a, b in renames if a in CORE) or "none",
        }
        claim, windows = ledger.read().claim, study.settings.windows
        if not claim or claim.mode == "live":
            needed_ms = windows.window_ms + windows.grace_ms + FUTURE_TOLERANCE_MS
            self.pipeline.topics.require_retention(needed_ms)
        if not ledger.read().agreement:
            ledger.append(Agreement(partitions=self.pipeline.partitions, options=options))
        ledger.read().require_options(options)

    def skip_lost(self) -> None:
        """If retention has deleted records that are needed, give up the windows that need them."""
        pipeline, windows = self.pipeline, self.labels.shared.settings.windows
        ledger, numbers = pipeline.ledger, range(pipeline.partitions)
        book = ledger.read()
        starts = [ledger.bounds(IMPRESSIONS, number)[0] for number in numbers]
        broken = [number for number in numbers if starts[number] > book.start(number).resume]
        if not broken:
            return
        if ledger.claim("live", pipeline.partitions)[0].mode != "live":
            raise FeedskewError("--skip-lost is for live pipelines. Replay into a new --pipeline.")
        sender = pipeline.sender()
        for number in broken:  # so that each has a record
            sender.send(IMPRESSIONS, HEARTBEAT, partition=number)
        sender.confirm()
        # No lost impression was dated later than this.
        latest_ms = max(map(ledger.first_append_ms, broken)) + FUTURE_TOLERANCE_MS
        last_broken = latest_ms // windows.step_ms + windows.span
        if book.gap:
            last_broken = max(last_broken, book.gap.last_broken_window)
        ledger.append(Gap(starts=starts, last_broken_window=last_broken))
        log.warning(
            "Records are lost. The next window to be published ends at %s.",
            time_text(windows.end_ms(last_broken + 1)),
        )
