"""What an archive lacks: an error where the experiment cannot run, and else a notice."""

from collections.abc import Iterator

from monitors.errors import FeedskewError
from offline.experiment.design import Design
from offline.experiment.trial import Trial
from offline.wording import counted
from replay.feeds.archive import SessionBuilder
from replay.feeds.archive_posts import PostArchive
from replay.rankers.base import Ranker
from replay.rankers.registry import RANKERS


def check_archive(design: Design, archive: PostArchive, rankers: dict[str, Ranker]) -> None:
    if not design.every_day and not archive.has_posting_viewer:
        raise FeedskewError(
            "A session is a day on which a viewer posted, but no follower in the follows table "
            "has a post. Add --every-day to give each viewer a session on every day."
        )
    for name, ranker in rankers.items():
        if ranker.needs_reposts and not archive.reposts:
            raise FeedskewError(
                f"The ranker {name} learns from reposts, and the posts have no repost by a viewer "
                "of a known account. Add a repost_of column with the original's author, or "
                "choose another ranker."
            )


def check_sessions(design: Design, builder: SessionBuilder) -> None:
    if not builder.sessions:
        raise FeedskewError(
            f"There is too little data: a session needs {design.min_candidates} posts by the "
            f"viewer's follows in one day, and the most is {builder.most_candidates}. Lower "
            f"--min-candidates{'' if design.every_day else ', or add --every-day'}."
        )


def left_out(trial: Trial, archive: PostArchive, builder: SessionBuilder) -> Iterator[str]:
    """Once all is ranked, a sentence for each thing that could not be used."""
    design = trial.design
    if builder.dropped:
        yield (
            f"Left out {counted(builder.dropped, 'session')} with fewer than "
            f"{design.min_candidates} candidates."
        )
    if strangers := archive.read - archive.kept:
        yield f"Left out {counted(strangers, 'post')} by accounts that are in no other table."
    if archive.repeated:
        yield f"Left out {counted(archive.repeated, 'row')} of the posts as repeats."
    if not archive.has_counts and "popularity" in trial.rankers:
        yield "The posts have no repost counts, so popularity ranks by the author's followers."
    if not design.rankers and (unfit := [name for name in RANKERS if name not in trial.compared]):
        needed = "the extra neural" if archive.reposts else "reposts (repost_of)"
        yield f"Left out {', '.join(unfit)}, which need {needed}."
