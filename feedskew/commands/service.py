"""What the commands that run until they are stopped have in common."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def log_to_terminal() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", force=True)
    for ours in ("feedskew", "streams"):
        logging.getLogger(ours).setLevel(logging.INFO)
    # These log every retry, and can quote personal data.
    for theirs in ("aiokafka", "asyncio", "faust", "mode", "streams.worker.transport", "urllib3"):
        logging.getLogger(theirs).setLevel(logging.CRITICAL)


@contextmanager
def stop_signal() -> Iterator[threading.Event]:
    """Ctrl-C or SIGTERM sets the event. A second one ends the process at once."""
    stop = threading.Event()

    def ask_to_stop(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop.set()

    before = {number: signal.signal(number, ask_to_stop) for number in _SIGNALS}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
