"""The settings and tables of one measurement, and how they turn impressions into numbers."""

import copy
from collections.abc import Iterable
from dataclasses import replace
from typing import Self

import numpy as np
import pyarrow as pa

from monitors.accounts import Accounts
from monitors.arrays import Ints, Keys
from monitors.errors import FeedskewError
from monitors.follows import Follows
from monitors.ids import NO_ID, id_keys
from monitors.outcomes import Outcome
from monitors.rows import Pages, Rows
from monitors.settings import Settings
from monitors.traits import NOT_A_NUMBER
from monitors.windows import Windows


class Study:
    def __init__(
        self,
        settings: Settings,
        accounts: Accounts | None = None,
        follow_keys: Iterable[Keys] | None = None,
    ) -> None:
        self.settings = settings
        self.accounts = accounts
        self.labels_on_impressions = bool(settings.traits) and accounts is None
        if self.labels_on_impressions and follow_keys is not None:
            raise FeedskewError(
                "--follows needs the labels of accounts that were never seen. Add --accounts."
            )
        if self.labels_on_impressions and settings.unlisted == "negative":
            raise FeedskewError("--unlisted speaks of an accounts table. Add --accounts.")
        self.follows = Follows(follow_keys or (), accounts)
        # With no trait there is still one row for each feed, under a trait of None.
        self.traits: list[str | None] = [str(trait) for trait in settings.traits] or [None]
        known = settings.prevalence or (accounts.prevalence if accounts else ())
        self.prevalence: list[float | None] = [*known] or [None] * len(self.traits)

    @property
    def label_columns(self) -> list[str]:
        """The columns that impressions must carry beyond the standard ones."""
        traits = self.settings.traits if self.labels_on_impressions else ()
        return list(dict.fromkeys(trait.column for trait in traits))

    def over(self, windows: Windows, with_traits: bool = True) -> Self:
        """The same tables, for other windows."""
        other = copy.copy(self)
        other.settings = replace(self.settings, windows=windows)
        if not with_traits:
            other.settings, other.accounts = Settings(windows), None
            other.traits, other.prevalence, other.labels_on_impressions = [None], [None], False
        return other

    def encode(self, batch: pa.RecordBatch, apart: Ints | None = None) -> Rows:
        """Credit, label and screen a batch. Rows that differ in `apart` share no page."""
        pages = Pages.of(batch, apart)
        viewers, authors = pages.by_row(pages.viewer_key), id_keys(batch["author"])
        outcome = np.zeros(len(batch), np.uint8)
        if self.settings.credit == "via" and batch["via"].null_count < len(batch):
            via = id_keys(batch["via"])
            authors = np.where(via == NO_ID, authors, via)
        # In reverse order of precedence.
        outcome[authors == viewers] = Outcome.OWN_POST
        if not self.settings.keep_promoted and batch["promoted"].true_count:
            outcome[np.asarray(batch["promoted"].fill_null(False))] = Outcome.PROMOTED
        outcome[authors == NO_ID] = Outcome.NO_AUTHOR

        account = None
        if self.accounts:
            account = self.accounts.numbers(authors)
            labels = self.accounts.labels_of(account)
        elif self.settings.traits:
            columns = [
                trait.labels(batch[trait.column].cast(pa.string()))
                for trait in self.settings.traits
            ]
            labels = np.column_stack(columns)
        else:
            labels = np.zeros((len(batch), 1), np.uint8)
        followed = self.follows.contains(viewers, authors)
        return Rows(pages, authors, account, labels, followed, outcome)

    def complaints(self, batch: pa.RecordBatch, rows: Rows) -> dict[int, str]:
        """By row of an encoded batch, why its label cannot be read."""
        if not self.labels_on_impressions:
            return {}
        traits = self.settings.traits
        return {
            row: traits[index].complaint(str(batch[traits[index].column][row]))
            for row, index in np.argwhere(rows.labels == NOT_A_NUMBER).tolist()
        }
