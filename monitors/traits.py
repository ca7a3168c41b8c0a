"""A trait splits accounts into positive, negative and unlabelled by one of their cells."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitors.arrays import Bytes
from monitors.errors import FeedskewError

UNLABELLED, NEGATIVE, POSITIVE = 0, 1, 2
NOT_A_NUMBER = 3

FLAG_SPELLINGS = {
    "true": ("true", "t", "yes", "y", "1", "1.0"),
    "false": ("false", "f", "no", "n", "0", "0.0"),
}

_COMPARISONS = {">=": "greater_equal", "<=": "less_equal", ">": "greater", "<": "less"}
NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?$"


@dataclass(frozen=True)
class Trait:
    column: str
    operator: str
    value: str

    @classmethod
    def parse(cls, text: str) -> Self:
        """
        >>> str(Trait.parse(" followers >= 1000 "))
        'followers>=1000'
        """
        parts = re.fullmatch(r"([^<>=]*[^<>=!])(>=|<=|>|<|=)([^=].*)", text.strip(), re.DOTALL)
        if not parts:
            raise FeedskewError(
                f"{text!r} is not a trait. Write column=value, as in party=R, or compare with a "
                "number, as in 'followers>=10000'."
            )
        trait = cls(*(part.strip() for part in parts.groups()))
        if trait.operator != "=" and not re.match(NUMBER, trait.value.lower()):
            raise FeedskewError(f"The trait {trait} needs a number after {trait.operator}.")
        return trait

    def __str__(self) -> str:
        return f"{self.column}{self.operator}{self.value}"

    def labels(self, cells: pa.StringArray) -> Bytes:
        """The label of each cell. A comparison gives `NOT_A_NUMBER` where it must."""
        values, codes = folded_cells(cells)
        if self.operator == "=":
            value = folded_cells(pa.array([self.value]))[0][0].as_py()
            matches = pc.is_in(values, pa.array(FLAG_SPELLINGS.get(value, [value])))
            labels = pc.if_else(matches, POSITIVE, NEGATIVE)
        else:
            numbers = pc.if_else(pc.match_substring_regex(values, NUMBER), values, None)
            compare = getattr(pc, _COMPARISONS[self.operator])
            matches = compare(numbers.cast(pa.float64()), float(self.value))
            labels = pc.if_else(matches, POSITIVE, NEGATIVE).fill_null(NOT_A_NUMBER)
        labels = pc.if_else(pc.equal(values, ""), UNLABELLED, labels)
        return np.asarray(labels.cast(pa.uint8()).take(codes))

    def complaint(self, cell: str) -> str:
        """What to say of a cell that is `NOT_A_NUMBER`."""
        return f"the trait {self} compares numbers, but {self.column} holds {cell[:60]!r}"


def folded_cells(cells: pa.StringArray) -> tuple[pa.StringArray, pa.Int32Array]:
    """The distinct cells, trimmed and in lower case, and which of them each cell is."""
    encoded = cells.dictionary_encode(null_encoding="encode")
    values = pc.utf8_lower(pc.utf8_trim_whitespace(encoded.dictionary.fill_null("")))
    return values, encoded.indices
