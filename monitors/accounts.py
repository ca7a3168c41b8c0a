"""The accounts table: each account's label under each trait."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from monitors.arrays import Bytes, Keys, Slots
from monitors.errors import FeedskewError
from monitors.hashtable import Numbering
from monitors.ids import id_keys
from monitors.native import kernel
from monitors.settings import Settings
from monitors.traits import NEGATIVE, NOT_A_NUMBER, POSITIVE, UNLABELLED, Trait


class Accounts:
    """Accounts are numbered from 1; number 0 stands for every account that is not listed."""

    def __init__(self, table: pa.Table, settings: Settings) -> None:
        """`table` has the text columns `account` and those that the traits name."""
        if not table.num_rows:
            raise FeedskewError("The accounts table has no rows. Check --accounts.")
        ids = table["account"].combine_chunks()
        keys = id_keys(ids)
        self._numbers = Numbering()
        is_first = self._numbers.add(keys)
        first_rows, repeats = np.flatnonzero(is_first), np.flatnonzero(~is_first)
        self.example: str = ids[0].as_py()
        self.labels: Bytes = np.empty((len(self) + 1, len(settings.traits)), np.uint8)
        self.labels[0] = NEGATIVE if settings.unlisted == "negative" else UNLABELLED
        self.prevalence: list[float] = []
        for index, trait in enumerate(settings.traits):
            cells = table[trait.column].combine_chunks()
            labels = trait.labels(cells)
            for row in np.flatnonzero(labels == NOT_A_NUMBER)[:1]:
                raise FeedskewError(
                    f"Account {ids[row].as_py()!r}: {trait.complaint(cells[row].as_py())}. "
                    "Correct that cell or empty it."
                )
            self.labels[1:, index] = labels[first_rows]
            listed_first_as = self.labels[self.numbers(keys[repeats]), index]
            for row in repeats[labels[repeats] != listed_first_as][:1]:
                raise FeedskewError(
                    f"Account {ids[row].as_py()!r} is listed twice, with different labels for "
                    f"{trait}. Keep one of its rows."
                )
            self.prevalence.append(_prevalence(trait, labels[first_rows], cells, settings))

    def __len__(self) -> int:
        return len(self._numbers)

    def numbers(self, keys: Keys) -> Slots:
        return self._numbers.of(keys)

    def labels_of(self, numbers: Slots) -> Bytes:
        """As `labels[numbers]`, in a fifth of the time."""
        labels = np.empty((len(numbers), self.labels.shape[1]), np.uint8)
        _take(self.labels, numbers, labels)
        return labels


@kernel
def _take(table: Bytes, numbers: Slots, labels: Bytes) -> None:
    for trait in range(table.shape[1]):
        for row in range(len(numbers)):
            labels[row, trait] = table[numbers[row], trait]


def _prevalence(trait: Trait, labels: Bytes, cells: pa.StringArray, settings: Settings) -> float:
    positive, negative = int((labels == POSITIVE).sum()), int((labels == NEGATIVE).sum())
    if not positive:
        raise FeedskewError(
            f"The trait {trait} matches no account. The column {trait.column} holds "
            f"{_sample(cells.drop_null().unique()[:6].to_pylist())}. Correct --trait."
        )
    if not negative and settings.unlisted != "negative":
        raise FeedskewError(
            f"Every labelled account has the trait {trait}, so there is nothing to compare "
            "with. If the table lists only those, add --unlisted negative and --prevalence."
        )
    return positive / (positive + negative)


def _sample(values: Iterable[str]) -> str:
    return ", ".join(repr(value[:40]) for value in values) or "nothing"
