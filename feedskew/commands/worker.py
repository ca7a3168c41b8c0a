"""`feedskew worker`."""

import logging
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from feedskew.commands.service import log_to_terminal
from feedskew.plan import Plan
from feedskew.web.server import serving
from feedskew.web.worker import worker_routes
from monitors.errors import FeedskewError
from replay.readers.files import expand
from streams.archive import Archive
from streams.cluster import Cluster
from streams.pipeline import open_pipeline
from streams.worker.app import Worker
from streams.worker.duty import Duty
from streams.worker.holdings import Holdings
from streams.worker.labels import Labels, digest
from streams.worker.memory import reuse_freed_memory
from streams.worker.rehearsal import rehearse

log = logging.getLogger(__name__)


def worker(
    plan: Plan,
    cluster: Cluster,
    partitions: int | None,
    listen: str,
    watch: Sequence[str],
    archive: Path | None,
    skip_lost: bool,
) -> None:
    log_to_terminal()
    reuse_freed_memory()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # until the worker takes it over
    settings, layout = plan.settings, plan.layout()
    version = digest([expand(table) if table else [] for table in (plan.accounts, plan.follows)])
    accounts = plan.load_accounts()
    follows = plan.follow_batches() if plan.follows else None
    kept = Archive(archive, cluster.pipeline) if archive else None
    with open_pipeline(cluster, partitions, settings.windows.window_ms) as pipeline:
        labels = Labels(settings, accounts, follows, pipeline.partitions, version)
        duty = Duty(pipeline, labels, layout, kept, watch, plan.drift)
        holdings = Holdings(duty)
        with serving(listen, worker_routes(holdings, listen)) as url:
            duty.agree()
            if skip_lost:
                duty.skip_lost()
            rehearse(labels.shared)
            log.info("Serving %s/ and /metrics for the pipeline %s.", url, cluster.pipeline)
            with _then_exit(), cluster.explaining():
                Worker(holdings).run()


@contextmanager
def _then_exit() -> Iterator[None]:
    """A worker loses nothing by ending at once, and its threads may be waiting for a broker."""
    status = 1
    try:
        yield
        log.info("Stopped.")
        status = 0
    except FeedskewError as error:
        print(f"Error: {error}", file=sys.stderr)
    except Exception:
        log.exception("The worker failed.")
    finally:
        sys.stderr.flush()
        os._exit(status)
