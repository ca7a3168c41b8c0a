"""The options that make a generated feed a source of impressions."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from feedskew.cli import options as o

if TYPE_CHECKING:
    from feedskew.destination import Destination


@dataclass(frozen=True)
class SourceOptions:
    """Goes beside `KafkaOptions`."""

    save: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Write the feeds here as impressions, with their accounts and follows.",
            rich_help_panel="Output",
        ),
    ] = None
    speed: o.Speed = "max"
    wire: o.Wire = "arrow"
    partitions: o.Partitions = None

    def destination(self, kafka: o.KafkaOptions) -> "Destination | None":
        """None unless --save or --kafka is given."""
        if self.save is None and kafka.kafka is None:
            return None
        from feedskew.destination import Destination

        cluster = None if kafka.kafka is None else kafka.cluster()
        return Destination(self.save, cluster, self.partitions, self.wire, o.speed_of(self.speed))
