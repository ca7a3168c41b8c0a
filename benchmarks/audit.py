"""The time and memory of `feedskew audit`."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.commands import Command
from benchmarks.workload import TRAIT, Workload

_TIKTOK = Path(__file__).parents[2] / "shared" / "data" / "tiktok"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=float, nargs="*", default=[10, 100])
    with tempfile.TemporaryDirectory() as name:
        folder, usual = Path(name), replace(Workload(), days=30)

        def report(title: str, impressions: Path, accounts: Path, trait: str) -> None:
            measures = ["--accounts", accounts, "--trait", trait]
            cost = Command("audit", impressions, *measures, "--out", folder).finished()
            print(f"| {title} | {cost.seconds:.1f} s | {cost.peak_bytes / 2**30:.1f} GiB |")

        for title in ("TikTok, first run", "TikTok") if _TIKTOK.is_dir() else ():
            report(title, _TIKTOK / "impressions.csv", _TIKTOK / "accounts.csv", "verified=true")
        accounts = usual.write_accounts(folder / "accounts.parquet")
        for millions in parser.parse_args().millions:
            load = replace(usual, impressions=int(millions * 1e6))
            report(f"{millions:g} million", load.write(folder / "seen.parquet"), accounts, TRAIT)


if __name__ == "__main__":
    main()
