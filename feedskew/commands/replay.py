"""`feedskew replay`."""

from collections.abc import Sequence

from feedskew.commands import terminal
from feedskew.plan import Plan
from replay.readers.history import History
from streams.cluster import Cluster
from streams.pipeline import open_pipeline
from streams.replayer import require_unused, send_history
from streams.topics import IMPRESSIONS
from streams.wire.encode import require_wire


def replay(
    impressions: Sequence[str],
    plan: Plan,
    cluster: Cluster,
    partitions: int | None,
    wire: str,
    speed: float | None,
) -> None:
    require_wire(wire)
    # The workers choose the traits, so every column goes.
    history = History(list(impressions), plan.layout())
    with open_pipeline(cluster, partitions) as pipeline:
        require_unused(pipeline)
        with terminal.progress(history.rows) as show:
            for sent in send_history(pipeline, history.in_order(), wire, speed):
                show(sent)
    terminal.out.print(
        f"Sent {history.rows:,} impressions to the {pipeline.partitions} partitions of "
        f"{cluster.topic(IMPRESSIONS)}."
    )
