"""Fills a folder with all that the stack's services read."""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import yaml

FEEDSKEW = [sys.executable, "-m", "feedskew"]


def prepare(folder: Path, prometheus_url: str, targets: Sequence[str]) -> None:
    for table in ("accounts", "follows", "impressions"):  # the demo spares those it did not mark
        (folder / f"{table}.parquet").unlink(missing_ok=True)
    export = ["grafana", "export", "--out", str(folder), "--prometheus-url", prometheus_url]
    for arguments in (["demo", "--save", str(folder)], export):
        subprocess.run([*FEEDSKEW, *arguments], check=True, stdout=subprocess.DEVNULL)
    for name in ("feedskew.toml", "prometheus.yml"):
        shutil.copy(Path(__file__).with_name(name), folder)
    (folder / "targets.yml").write_text(yaml.safe_dump([{"targets": [*targets]}]))


if __name__ == "__main__":
    prepare(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
