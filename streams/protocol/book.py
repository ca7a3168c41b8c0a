"""What the ledger says so far."""

from dataclasses import dataclass

from monitors.errors import FeedskewError
from monitors.windows import DAWN
from streams.protocol.messages import Agreement, Claim, Entry, Gap, LedgerMessage, Offsets


@dataclass(frozen=True)
class Start:
    """Where a partition's new owner begins."""

    last_closed: int = DAWN
    closing: int = 0
    resume: int = 0
    last_broken_window: int = DAWN


@dataclass
class Book:
    partitions: int | None = None
    agreement: Agreement | None = None
    claim: Claim | None = None
    latest: Entry | None = None
    gap: Gap | None = None

    def take(self, message: LedgerMessage | None) -> None:
        match message:
            case Agreement() if not self.agreement:
                self.agreement = message
            case Claim() if not self.claim:
                self.claim = message
            case Entry() if not self.latest or message.window > self.latest.window:
                self.latest = message
            case Gap():
                self.gap = message
        if isinstance(message, Agreement | Claim):
            self.partitions = self.partitions or message.partitions

    def start(self, partition: int) -> Start:
        window = self.latest.window if self.latest else DAWN
        offsets = self.latest.offsets[partition] if self.latest else Offsets(0, 0)
        if self.gap and self.gap.starts[partition] > offsets.resume:
            resume = self.gap.starts[partition]
            return Start(window, offsets.closing, resume, self.gap.last_broken_window)
        return Start(window, offsets.closing, offsets.resume)

    def require_partitions(self, partitions: int) -> None:
        if self.partitions not in (None, partitions):
            raise FeedskewError(
                f"This pipeline began with {self.partitions} partitions and now has {partitions}, "
                "so viewers have moved and would be counted twice. Start a new --pipeline with "
                "the --partitions that you want, and point the producers to it."
            )

    def require_options(self, options: dict[str, str]) -> None:
        fixed = self.agreement.options if self.agreement else options
        differences = [
            f"{name} is {fixed.get(name)} there and {value} here"
            for name, value in options.items()
            if fixed.get(name) != value
        ]
        if differences:
            raise FeedskewError(
                f"This pipeline has other settings: {'; '.join(differences)}. Use the "
                "pipeline's settings, or start a new --pipeline."
            )
