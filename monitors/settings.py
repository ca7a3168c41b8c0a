"""What is measured, apart from the accounts and follows tables."""

from dataclasses import dataclass

from monitors.errors import FeedskewError
from monitors.traits import Trait
from monitors.windows import Windows, duration_text

MAX_TRAITS = 100


@dataclass(frozen=True)
class Settings:
    windows: Windows
    traits: tuple[Trait, ...] = ()
    prevalence: tuple[float, ...] = ()
    credit: str = "via"
    unlisted: str = "unlabelled"
    keep_promoted: bool = False

    def __post_init__(self) -> None:
        if len(set(self.traits)) < len(self.traits):
            raise FeedskewError("The same --trait is given twice. Give each once.")
        if len(self.traits) > MAX_TRAITS:
            raise FeedskewError(f"At most {MAX_TRAITS} traits can be measured at once.")
        if self.prevalence and len(self.prevalence) != len(self.traits):
            raise FeedskewError(
                f"There are {len(self.traits)} of --trait and {len(self.prevalence)} of "
                "--prevalence. Give one prevalence for each trait, in order, or none."
            )
        if not all(0 <= share <= 1 for share in self.prevalence):
            raise FeedskewError("--prevalence is a share from 0 to 1: write 5% as 0.05.")
        if self.credit not in ("via", "author"):
            raise FeedskewError(f"--credit is via or author, not {self.credit!r}.")
        if self.unlisted not in ("unlabelled", "negative"):
            raise FeedskewError(f"--unlisted is unlabelled or negative, not {self.unlisted!r}.")
        if self.unlisted == "negative" and not self.prevalence:
            raise FeedskewError(
                "With --unlisted negative the accounts table cannot tell how common the trait "
                "is. State that with --prevalence."
            )

    def as_options(self) -> dict[str, str]:
        """Each setting as the command line spells it, to record it and to say what differs."""
        return {
            "--window": duration_text(self.windows.window_ms),
            "--step": duration_text(self.windows.step_ms),
            "--grace": duration_text(self.windows.grace_ms),
            "--trait": ", ".join(map(str, self.traits)) or "none",
            "--prevalence": ", ".join(map(str, self.prevalence)) or "none",
            "--credit": self.credit,
            "--unlisted": self.unlisted,
            "--keep-promoted": "on" if self.keep_promoted else "off",
        }
