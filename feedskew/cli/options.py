"""The options that several commands share, and where else their values come from."""

import math
import tomllib
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from monitors.errors import FeedskewError

if TYPE_CHECKING:
    from streams.cluster import Cluster

DEFAULT_LISTEN = "127.0.0.1:9753"
DEFAULT_OUT = Path("feedskew-out")


def option(
    name: str, metavar: str | None, panel: str | None, description: str, **limits: Any
) -> Any:
    """Each option can also be set by `FEEDSKEW_NAME`."""
    variable = "FEEDSKEW_" + name.split("/")[0].upper().replace("-", "_")
    return typer.Option(
        f"--{name}",
        metavar=metavar,
        help=description,
        rich_help_panel=panel,
        envvar=variable,
        show_envvar=False,
        **limits,
    )


def _parameters(command: Any) -> Iterator[Any]:
    yield from command.params
    for subcommand in getattr(command, "commands", {}).values():
        yield from _parameters(subcommand)


def _load_config(context: typer.Context, path: Path | None) -> None:
    """One file can serve every command, so a key need only be known to one of them."""
    if path is None:
        return
    try:
        config = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise FeedskewError(f"Cannot read the config file {path}: {error}") from error
    parameters = {
        parameter.name: parameter
        for parameter in _parameters(context.find_root().command)
        if parameter.envvar and parameter.name != "config"
    }
    context.default_map = {}
    for key, value in config.items():
        if (name := key.replace("-", "_")) not in parameters:
            raise FeedskewError(
                f"The config file {path} has an unknown key {key!r}. The keys are: "
                f"{', '.join(sorted(parameters))}."
            )
        values = [str(item) for item in (value if isinstance(value, list) else [value])]
        if not parameters[name].multiple and len(values) != 1:
            raise FeedskewError(f"In the config file {path}, {key} takes one value.")
        context.default_map[name] = values if parameters[name].multiple else values[0]


Config = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="A TOML file of options.",
        envvar="FEEDSKEW_CONFIG",
        show_envvar=False,
        is_eager=True,
        callback=_load_config,
    ),
]

Out = Annotated[Path, option("out", "DIR", "Output", "The folder for result files.")]
Listen = Annotated[str, option("listen", "HOST:PORT", "Output", "For the live page and /metrics.")]
Seed = Annotated[int, option("seed", "N", "Output", "The same seed gives the same output.", min=0)]
Speed = Annotated[str, option("speed", "N|max", "Input", "Play back at N times real time.")]
Wire = Annotated[str, option("wire", "arrow|pages|json", "Kafka", "The shape of the records.")]
Partitions = Annotated[
    int | None, option("partitions", "N", "Kafka", "For a new pipeline; 4 if not given.")
]


def speed_of(text: str) -> float | None:
    if text == "max":
        return None
    try:
        if 0 < (speed := float(text.removesuffix("x"))) < math.inf:
            return speed
    except ValueError:
        pass
    raise FeedskewError(f"--speed is a number above 0, or max; not {text!r}.")


@dataclass(frozen=True)
class MeasureOptions:
    trait: Annotated[
        list[str] | None,
        option("trait", "TRAIT", "Measures", "As in party=R or 'followers>=10000'. Repeatable."),
    ] = None
    accounts: Annotated[
        str | None,
        option("accounts", "FILE", "Measures", "Labels by account; else the impressions' own."),
    ] = None
    prevalence: Annotated[
        list[float] | None,
        option("prevalence", "P", "Measures", "The share of accounts with each trait, in order."),
    ] = None
    follows: Annotated[str | None, option("follows", "FILE", "Measures", "Who follows whom.")] = (
        None
    )
    credit: Annotated[
        str, option("credit", "via|author", "Measures", "Who gets a repost's credit.")
    ] = "via"
    unlisted: Annotated[
        str, option("unlisted", "unlabelled|negative", "Measures", "Authors not in --accounts.")
    ] = "unlabelled"
    keep_promoted: Annotated[
        bool, option("keep-promoted", None, "Measures", "Count promoted posts.")
    ] = False


@dataclass(frozen=True)
class KafkaOptions:
    kafka: Annotated[
        str | None, option("kafka", "HOST:PORT", "Kafka", "Brokers, separated by commas.")
    ] = None
    pipeline: Annotated[
        str, option("pipeline", "NAME", "Kafka", "Prefix of the topics and the group.")
    ] = "feedskew"
    tls: Annotated[bool, option("tls", None, "Kafka", "Connect over TLS.")] = False
    tls_ca: Annotated[
        Path | None, option("tls-ca", "FILE", "Kafka", "Trust this authority. Implies --tls.")
    ] = None
    tls_cert: Annotated[
        Path | None, option("tls-cert", "FILE", "Kafka", "A client certificate and key, in PEM.")
    ] = None
    sasl: Annotated[
        str | None,
        option(
            "sasl",
            "MECHANISM",
            "Kafka",
            "PLAIN, SCRAM-SHA-256 or -512, with FEEDSKEW_SASL_USER and FEEDSKEW_SASL_PASSWORD.",
        ),
    ] = None

    def cluster(self) -> "Cluster":
        if self.kafka is None:
            raise FeedskewError("This command needs brokers. Add --kafka HOST:PORT.")
        from streams.cluster import Cluster

        return Cluster(*astuple(self))
