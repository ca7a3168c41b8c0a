"""Impressions on disk, split by viewer: each shard can be measured alone, in little memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from monitors.arrays import Bytes
from monitors.errors import FeedskewError
from monitors.intake import Intake
from monitors.outcomes import Outcome
from monitors.windows import DAWN
from offline.audit.settings import Evidence
from offline.audit.splitting import split

_CELLS_IN_A_SHARD = 12_000_000


def shard_rows(traits: int) -> int:
    return _CELLS_IN_A_SHARD // (5 + traits)


def label_columns(labels: Bytes) -> dict[str, Bytes]:
    return {f"label_{trait}": labels[:, trait] for trait in range(labels.shape[1])}


@dataclass
class Shards:
    """Each shard is a query. `time` and `arrival` are the engine's; `seen_at` is the true time."""

    queries: list[str]
    intake: Intake
    last_window: int = DAWN
    out_of_network: int = 0

    @property
    def everything(self) -> str:
        return " UNION ALL ".join(self.queries)


def write_shards(evidence: Evidence, in_network: bool, folder: Path) -> Shards:
    parts = evidence.rows // shard_rows(len(evidence.study.traits)) + 1
    shards = Shards([], Intake(evidence.study))
    shards.queries = split(_usable(evidence, in_network, shards), "viewer_key", parts, folder)
    if mismatch := shards.intake.mismatch():
        raise FeedskewError(evidence.explained(mismatch))
    if not shards.queries:
        raise FeedskewError(_why_none_is_usable(shards))
    return shards


def _usable(evidence: Evidence, in_network: bool, shards: Shards) -> Iterator[pa.RecordBatch]:
    days, windows = evidence.days, evidence.study.settings.windows
    for rows, (batch, arrival_ms, _) in evidence.impressions:
        pages, arrival_ms = rows.pages, days.engine_time(arrival_ms)
        seen_at, pages.time_ms = pages.time_ms, days.engine_time(pages.time_ms)
        first_windows = rows.arrive(windows, windows.first_after(arrival_ms[pages.starts]))
        shards.last_window = int(first_windows[rows.accepted_pages].max(initial=shards.last_window))
        shards.intake.note(rows)
        usable = rows.counted & (rows.followed | (not in_network))
        shards.out_of_network += int(rows.counted.sum() - usable.sum())
        nothing = pa.nulls(len(batch), pa.string())
        columns = {
            "time": pages.by_row(pages.time_ms),
            "arrival": arrival_ms,
            "seen_at": pages.by_row(seen_at),
            "day": pages.by_row(days.of(seen_at)),
            "position": batch["position"],
            "feed": batch["feed"],
            "segment": batch[evidence.by_impression] if evidence.by_impression else nothing,
            "viewer": batch["viewer"],
            "viewer_key": pages.by_row(pages.viewer_key),
            "author_key": rows.author_key,
        }
        kept = pa.record_batch(columns | label_columns(rows.labels))
        yield kept if usable.all() else kept.filter(usable)


def _why_none_is_usable(shards: Shards) -> str:
    if shards.out_of_network:
        return (
            "No impression is from an account that its viewer follows, so --in-network leaves "
            "none. Check that the follows use the same ids as the impressions."
        )
    outcomes = shards.intake.outcomes
    reasons = [f"{outcomes[kind]:,} {kind}".replace("_", " ") for kind in Outcome if outcomes[kind]]
    return f"Every impression is left out ({', '.join(reasons)}), so there is nothing to audit."
