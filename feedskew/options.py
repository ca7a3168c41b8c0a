"""The options that several commands share, and where else their values come from."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

from monitors.errors import FeedskewError

DEFAULT_LISTEN = "127.0.0.1:9753"
DEFAULT_OUT = Path("feedskew-out")


def option(name: str, metavar: str | None, panel: str | None, description: str) -> Any:
    """Each option can also be set by `FEEDSKEW_NAME`."""
    variable = "FEEDSKEW_" + name.split("/")[0].upper().replace("-", "_")
    return typer.Option(
        f"--{name}",
        metavar=metavar,
        help=description,
        rich_help_panel=panel,
        envvar=variable,
        show_envvar=False,
    )


def _load_config(context: typer.Context, path: Path | None) -> None:
    """One file can serve every command, so a key need only be known to one of them."""
    if path is None:
        return
    try:
        config = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise FeedskewError(f"Cannot read the config file {path}: {error}") from error
    group: Any = context.find_root().command
    parameters = {
        parameter.name: parameter
        for command in group.commands.values()
        for parameter in command.params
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

Impressions = Annotated[
    list[str], typer.Argument(help="CSV, JSON Lines or Parquet files, globs or folders.")
]
Column = Annotated[
    list[str] | None,
    option("column", "NAME=YOURS", "Input", "Your name for a column: viewer=user_id. Repeatable."),
]
Feed = Annotated[str, option("feed", "A,B", "Input", "Build the feed's name from these columns.")]
ViewerTable = Annotated[
    str | None, option("viewer-table", "FILE", "Input", "Columns by viewer, for --feed.")
]
Speed = Annotated[str, option("speed", "N|max", "Input", "Play back at N times real time.")]

Trait = Annotated[
    list[str] | None,
    option("trait", "TRAIT", "Measures", "As in party=R or 'followers>=10000'. Repeatable."),
]
Accounts = Annotated[
    str | None,
    option("accounts", "FILE", "Measures", "Labels by account. Without it, the impressions' own."),
]
Prevalence = Annotated[
    list[float] | None,
    option("prevalence", "P", "Measures", "The share of accounts with each trait, in order."),
]
Follows = Annotated[str | None, option("follows", "FILE", "Measures", "Who follows whom.")]
Window = Annotated[str, option("window", "TIME", "Measures", "The length of a window.")]
Step = Annotated[str, option("step", "TIME", "Measures", "How often a window ends.")]
Grace = Annotated[str, option("grace", "TIME", "Measures", "How long a stream's window waits.")]
Credit = Annotated[str, option("credit", "via|author", "Measures", "Who gets a repost's credit.")]
Unlisted = Annotated[
    str, option("unlisted", "unlabelled|negative", "Measures", "Authors not in --accounts.")
]
KeepPromoted = Annotated[bool, option("keep-promoted", None, "Measures", "Count promoted posts.")]

Baseline = Annotated[
    str | None, option("baseline", "FEED", "Drift", "Also alert on differences from this feed.")
]
FalseAlarms = Annotated[
    float, option("false-alarms", "N", "Drift", "How many a series may raise in a year.")
]
MinEffect = Annotated[
    list[str] | None,
    option("min-effect", "MEASURE=SIZE", "Drift", "The least shift to alert on. Repeatable."),
]
MinViewers = Annotated[int, option("min-viewers", "N", "Drift", "Skip steps with fewer viewers.")]

Out = Annotated[Path, option("out", "DIR", "Output", "The folder for result files.")]
Listen = Annotated[str, option("listen", "HOST:PORT", "Output", "For the live page and /metrics.")]
Watch = Annotated[
    list[str] | None,
    option("watch", "VIEWER", "Output", "Give this viewer series of its own. Repeatable."),
]

Kafka = Annotated[str, option("kafka", "HOST:PORT", "Kafka", "Brokers, separated by commas.")]
Pipeline = Annotated[
    str, option("pipeline", "NAME", "Kafka", "Prefix of the topics and the group.")
]
Partitions = Annotated[
    int | None, option("partitions", "N", "Kafka", "For a new pipeline; 4 if not given.")
]
Tls = Annotated[bool, option("tls", None, "Kafka", "Connect over TLS.")]
TlsCa = Annotated[
    Path | None, option("tls-ca", "FILE", "Kafka", "Trust this authority. Implies --tls.")
]
TlsCert = Annotated[
    Path | None, option("tls-cert", "FILE", "Kafka", "A client certificate and its key, in PEM.")
]
Sasl = Annotated[
    str | None,
    option(
        "sasl",
        "MECHANISM",
        "Kafka",
        "PLAIN, SCRAM-SHA-256 or -512, with FEEDSKEW_SASL_USER and FEEDSKEW_SASL_PASSWORD.",
    ),
]
