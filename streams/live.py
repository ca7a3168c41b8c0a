"""Opening a pipeline for impressions that are sent as they happen."""

from monitors.errors import FeedskewError
from streams.cluster import Cluster
from streams.pipeline import open_pipeline


def prepare_live(cluster: Cluster, partitions: int | None) -> int:
    """Create the topics if they are missing. Returns the number of partitions."""
    with open_pipeline(cluster, partitions) as pipeline:
        if (claim := pipeline.ledger.read().claim) and claim.mode != "live":
            raise FeedskewError(
                f"The pipeline {cluster.pipeline} has had a replay, and takes nothing else. "
                "Choose a new name with --pipeline."
            )
        return pipeline.partitions
