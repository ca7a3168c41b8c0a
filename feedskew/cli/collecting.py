"""The commands that bring in a platform's impressions."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from feedskew.cli import options as o
from feedskew.cli.groups import grouped, pairs
from feedskew.cli.options import option
from monitors.errors import FeedskewError

if TYPE_CHECKING:
    from feedskew.commands.collect import Collection

commands = typer.Typer()
collect = typer.Typer(help="Poll accounts' feeds, to Kafka or to a file.", no_args_is_help=True)
commands.add_typer(collect, name="collect")

Once = Annotated[bool, option("once", None, "Input", "Take what is there now, and stop.")]


@dataclass(frozen=True)
class CollectOptions:
    server: Annotated[
        str | None, option("server", "URL", "Input", "Of the accounts that name none.")
    ] = None
    credentials: Annotated[
        Path | None, option("credentials", "FILE", "Input", "A TOML file of accounts.")
    ] = None
    every: Annotated[str, option("every", "TIME", "Input", "How often to poll.")] = "1m"
    once: Once = False
    credit: Annotated[
        str, option("credit", "via|author", "Output", "Whose traits a repost carries.")
    ] = "via"
    # Not `out`, which in a config file or the environment is the other commands' folder.
    out_file: Annotated[
        Path | None,
        typer.Option(
            "--out",
            metavar="FILE",
            help="Append JSON Lines to this file, in place of Kafka.",
            rich_help_panel="Output",
            envvar="FEEDSKEW_OUT_FILE",
            show_envvar=False,
        ),
    ] = None
    write_follows: Annotated[
        Path | None, option("write-follows", "FILE", "Output", "A table for --follows.")
    ] = None
    write_accounts: Annotated[
        Path | None, option("write-accounts", "FILE", "Output", "The followed accounts.")
    ] = None
    state: Annotated[
        Path | None, option("state", "FILE", "Output", "Keeps sessions and each feed's place.")
    ] = None
    partitions: o.Partitions = None

    def collection(self, platform: str, brokers: o.KafkaOptions) -> "Collection":
        from feedskew.commands.collect import Collection
        from feedskew.commands.follow_tables import FollowTables
        from monitors.windows import duration_ms

        if (brokers.kafka is None) == (self.out_file is None):
            raise FeedskewError("Give either --out FILE or --kafka HOST:PORT.")
        if self.credit not in ("via", "author"):
            raise FeedskewError(f"--credit is via or author, not {self.credit!r}.")
        if not (every_s := duration_ms(self.every) / 1000):
            raise FeedskewError("--every is 1s or longer.")
        return Collection(
            platform,
            self.out_file or brokers.cluster(),
            self.partitions,
            self.state,
            None if self.once else every_s,
            FollowTables(self.write_follows, self.write_accounts),
        )


@collect.command()
@grouped
def bluesky(
    options: CollectOptions,
    brokers: o.KafkaOptions,
    custom_feed: Annotated[
        list[str] | None,
        typer.Option(
            "--feed",
            metavar="[NAME=]URI",
            help="Also poll this custom feed. Repeatable.",
            rich_help_panel="Input",
            envvar="FEEDSKEW_CUSTOM_FEED",
            show_envvar=False,
        ),
    ] = None,
    page_size: Annotated[
        int, option("page-size", "N", "Input", "Posts in a page.", min=1, max=100)
    ] = 50,
    config: o.Config = None,
) -> None:
    """The timeline and custom feeds. Set FEEDSKEW_BLUESKY_HANDLE and FEEDSKEW_BLUESKY_PASSWORD."""
    from feedskew.commands.collect import collect, needing_extra
    from streams.collect.credentials import read_logins

    collection = options.collection("bluesky", brokers)
    logins = read_logins("bluesky", options.credentials, options.server)
    with needing_extra("bluesky", "atproto"):
        from streams.collect.bluesky import parse_feeds, viewers
    feeds = parse_feeds(custom_feed or ())
    collect(collection, lambda journal: viewers(logins, journal, feeds, page_size, options.credit))


@collect.command()
@grouped
def mastodon(options: CollectOptions, brokers: o.KafkaOptions, config: o.Config = None) -> None:
    """The home timeline. Set FEEDSKEW_MASTODON_TOKEN."""
    from feedskew.commands.collect import collect, needing_extra
    from streams.collect.credentials import read_logins

    collection = options.collection("mastodon", brokers)
    logins = read_logins("mastodon", options.credentials, options.server)
    with needing_extra("mastodon", "Mastodon.py"):
        from streams.collect.mastodon import MastodonViewer
    collect(collection, lambda _: [MastodonViewer(login, options.credit) for login in logins])


@commands.command()
@grouped
def relay(
    from_topic: Annotated[str, option("from", "TOPIC", "Input", "The platform's JSON topic.")],
    brokers: o.KafkaOptions,
    column: Annotated[
        list[str] | None,
        option(
            "column", "NAME=PATH", "Input", "viewer=user.id, or author=posts[].by.id. Repeatable."
        ),
    ] = None,
    feed: Annotated[
        str, option("feed", "PATH,PATH", "Input", "Build the feed's name from these fields.")
    ] = "",
    where: Annotated[
        list[str] | None,
        option("where", "PATH=VALUE", "Input", "Relay only such records. Repeatable."),
    ] = None,
    sample: Annotated[
        float, option("sample", "SHARE", "Input", "Keep this share of viewers, always the same.")
    ] = 1,
    start: Annotated[
        str, option("start", "earliest|latest", "Input", "Where the very first run begins.")
    ] = "earliest",
    once: Once = False,
    partitions: o.Partitions = None,
    config: o.Config = None,
) -> None:
    """Turn a JSON topic that you already have into a pipeline's impressions, exactly once."""
    from feedskew.commands.relay import relay
    from streams.relay.sorting import Sorter

    columns = pairs(column, "--column takes NAME=PATH, as in viewer=user.id.")
    wanted = pairs(where, "--where takes PATH=VALUE, as in type=feed_served.")
    if len(dict(wanted)) < len({*wanted}):
        raise FeedskewError("Every --where must hold, so a path cannot have two values. Drop one.")
    sorter = Sorter(dict(columns), feed.split(",") if feed else (), dict(wanted), sample)
    relay(from_topic, sorter, brokers.cluster(), partitions, start, once)
