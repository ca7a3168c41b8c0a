"""`feedskew demo`."""

from pathlib import Path

from feedskew.commands import terminal
from feedskew.commands.monitor import present
from feedskew.demo_platform import CHANGE_MS, DAYS, TRAIT, demo_platform
from feedskew.destination import Destination
from feedskew.history_run import HistoryRun
from feedskew.plan import Plan
from feedskew.results import ResultFiles
from monitors.drift.alert import announcement
from monitors.local import Published
from monitors.measures import plain_rows
from monitors.windows import time_text

# While serving, the demo takes long enough for a scraper to see the change happen.
_SERVING_SECONDS = 30
_BAR_PER_UNIT = 60


def save(folder: Path, seed: int) -> None:
    platform = demo_platform(seed)
    impressions, follows = platform.impressions.to_batches(), platform.follows.to_batches()
    Destination(folder).deliver(impressions, platform.accounts, follows)
    terminal.out.print(f"Wrote the impressions, accounts and follows to {folder}.")


def demo(out: Path, listen: str | None, seed: int) -> None:
    terminal.out.print(
        f"A made-up platform over {DAYS} days. One account in ten is verified, and from "
        f"{time_text(CHANGE_MS)[:10]}\nthe ranked feed favours popular authors. Blocal is how "
        "much more common verified\naccounts look to a viewer than they are.\n"
    )
    platform = demo_platform(seed)
    plan = Plan(trait=TRAIT, accounts=platform.accounts, follows=platform.follows)
    speed = DAYS * 86_400 / _SERVING_SECONDS if listen else None
    terminal.out.print(f"{'24 h up to':12}{'chronological':24}ranked", style="bold")
    run = HistoryRun(platform.impressions, plan, speed=speed)
    present(run, ResultFiles(out, followed=False), listen, _print_days)


def _print_days(published: Published) -> None:
    days: dict[str, str] = {}
    for row in plain_rows(published.windows):
        day, time = row["window_end"].split("T")
        if time == "00:00:00Z":
            bar = "#" * round(row["blocal"] * _BAR_PER_UNIT)
            days[day] = days.get(day, "") + f"{row['blocal']:+.3f} {bar:17}"
    lines = [(day, f"{day:12}{bars}".rstrip(), "") for day, bars in days.items()]
    lines += [
        (time_text(alert.end_ms), announcement(alert), "red")
        for alert in published.alerts
        if alert.resolved_ms is None
    ]
    for _, line, style in sorted(lines):
        terminal.out.print(line, style=style)
