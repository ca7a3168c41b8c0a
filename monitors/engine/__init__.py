"""The window engine. `rolling` keeps time, `roster` names viewers, `tally` counts for them."""

from monitors.engine.rolling import Closed, Engine

__all__ = ["Closed", "Engine"]
