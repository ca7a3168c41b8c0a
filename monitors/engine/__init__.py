"""The window engine.

`rolling` keeps time and holds the `chunk`s. `roster` names viewers, and `tally` keeps their
`counters`, for which `sightings` tells it which authors they have seen before.
"""

from monitors.engine.rolling import Closed, Engine

__all__ = ["Closed", "Engine"]
