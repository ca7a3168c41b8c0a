"""`feedskew relay`."""

import asyncio
from contextlib import closing

from feedskew.commands import terminal
from feedskew.commands.service import log_to_terminal, stop_signal
from monitors.errors import FeedskewError
from streams.cluster import Cluster
from streams.live import prepare_live
from streams.relay.sorting import UNMAPPABLE, Sorter
from streams.relay.transfer import Relay, outcomes_text
from streams.topics import IMPRESSIONS, REJECTED, Topics


def relay(
    topic: str, sorter: Sorter, cluster: Cluster, partitions: int | None, start: str, once: bool
) -> None:
    if start not in ("earliest", "latest"):
        raise FeedskewError(f"--start is earliest or latest, not {start!r}.")
    if topic in (cluster.topic(IMPRESSIONS), cluster.topic(REJECTED)):
        raise FeedskewError(f"The relay writes to {topic}. Relay it to another --pipeline.")
    log_to_terminal()
    with cluster.explaining(), closing(Topics(cluster)) as topics:
        if not topics.exists(topic):
            raise FeedskewError(
                f"Kafka at {cluster.kafka} has no topic {topic!r} that this user may see. "
                "Check --from."
            )
        source_partitions = topics.partitions_of(topic)
    running = Relay(cluster, prepare_live(cluster, partitions), topic, sorter, start == "latest")
    with stop_signal() as stop:
        asyncio.run(running.run(source_partitions, once, stop.is_set))
    terminal.out.print(f"Records of {topic}: {outcomes_text(running.outcomes)}.")
    if running.outcomes[UNMAPPABLE]:
        terminal.out.print(f"The unmappable ones are kept in {cluster.topic(REJECTED)}.")
