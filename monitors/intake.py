"""Keeps count of what came in, and notices labels that fit none of it."""

import numpy as np

from monitors.arrays import Bools, Slots
from monitors.native import kernel
from monitors.outcomes import Outcome, outcome_counts
from monitors.rows import Rows
from monitors.study import Study
from monitors.traits import POSITIVE


class Intake:
    def __init__(self, study: Study) -> None:
        self._study = study
        self.outcomes = np.zeros(len(Outcome), np.int64)
        self.event_time_ms: int | None = None
        self._accounts_seen = np.zeros(len(study.accounts or ()) + 1, np.bool_)
        self._positives_seen = np.zeros(len(study.traits), np.bool_)

    @property
    def counted(self) -> int:
        return int(self.outcomes[Outcome.COUNTED] + self.outcomes[Outcome.LATE])

    @property
    def accounts_seen(self) -> int:
        return int(np.count_nonzero(self._accounts_seen[1:]))

    def note(self, rows: Rows, is_new: Bools | None = None) -> None:
        """Pages that are not new have been counted elsewhere."""
        new = rows.outcome
        if is_new is not None and not is_new.all():
            new = new[rows.pages.by_row(is_new)]
        self.outcomes += outcome_counts(new)
        if (accepted := rows.accepted).any():
            times = rows.pages.time_ms[rows.accepted_pages]
            self.event_time_ms = int(times.max(initial=self.event_time_ms or 0))
        if rows.account is not None:
            _mark(self._accounts_seen, rows.account, rows.counted)
        elif not self._positives_seen.all() and self._study.labels_on_impressions:
            self._positives_seen |= (rows.labels[accepted] == POSITIVE).any(axis=0)

    def mismatch(self) -> str | None:
        """Why the labels so far cannot be meant for these impressions, if they cannot."""
        if not self.counted:
            return None
        if (accounts := self._study.accounts) and not self.accounts_seen:
            return (
                "No author of any impression is in the accounts table, whose ids look like "
                f"{accounts.example[:60]!r}. Check that both use the same kind of id, or name "
                "the right column with --column account=NAME."
            )
        if self._study.labels_on_impressions and not self._positives_seen.all():
            trait = self._study.settings.traits[int(self._positives_seen.argmin())]
            return (
                f"The trait {trait} matches no impression. Correct --trait, or give --accounts "
                "if the labels are in a table."
            )
        return None


@kernel
def _mark(seen: Bools, accounts: Slots, counted: Bools) -> None:
    for row in range(len(accounts)):
        seen[accounts[row] * counted[row]] = True
