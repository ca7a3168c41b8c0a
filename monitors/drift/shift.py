"""One series while it alerts: when its shift began, and whether it has ended."""

from collections import deque
from collections.abc import Iterator
from enum import StrEnum
from itertools import islice
from statistics import fmean

import numpy as np

from monitors.arrays import Floats
from monitors.drift.cusum import Detection
from monitors.drift.history import DAY_MS, Observation
from monitors.drift.noise import Noise

LONGEST_BURST_MS = DAY_MS // 4

# A burst is remembered as at most this many standard deviations.
_TRIM = 7
_STEPS_TO_RETURN = 3
_FEWEST_TO_SETTLE = 6
# Of starts whose log-likelihoods are this close, the first is taken.
_CLOSE_CALL = 2.0


class Ending(StrEnum):
    RETURNED = "back to normal"
    SETTLED = "the new level has held"
    FORGOTTEN = "too few viewers for four weeks"


def likeliest_start(steps: Floats, errors: Floats, sampling: Floats, noise: Noise) -> int:
    """The place from which a shift of any size explains the errors best, by least squares.

    The cumulative sum looks for one size. Before a much larger shift, it also takes in the steps
    that were high by chance.
    """
    apart = np.abs(steps - steps[:, None])
    covariance = noise.lingering * noise.persistence**apart + np.diag(noise.fresh(sampling))
    shifts = np.tri(len(steps))
    weights = np.linalg.solve(covariance, shifts)
    likelihood = (errors @ weights).clip(0) ** 2 / (shifts * weights).sum(axis=0) / 2
    return int(np.argmax(likelihood >= likelihood.max() - _CLOSE_CALL))


class Shift:
    def __init__(
        self,
        detection: Detection,
        noise: Noise,
        threshold: float,
        step_ms: int,
        run: list[tuple[Observation, float]],
    ) -> None:
        """`run` has the steps since the shift began, each with its error."""
        self._sign, self._noticeable = detection.sign, detection.shift / 2
        self._noise = noise.at_new_level()
        self._threshold, self._step_ms = threshold, step_ms
        self.first_step = int(run[0][0].step)
        self.value = fmean(seen.value for seen, _ in run[-_STEPS_TO_RETURN:])
        self.expected = self.value - fmean(error for _, error in run[-_STEPS_TO_RETURN:])
        self.steps = deque(seen for seen, _ in run)
        """Those of the last day."""
        self._errors = deque(error for _, error in run)
        self.ending: Ending | None = None

    @property
    def move(self) -> float:
        return fmean(self._errors)

    @property
    def was_burst(self) -> bool:
        steps = self.steps[-1].step + 1 - _STEPS_TO_RETURN - self.first_step
        return self.ending is Ending.RETURNED and steps * self._step_ms <= LONGEST_BURST_MS

    def trimmed_steps(self) -> Iterator[Observation]:
        """To learn from. One release that was rolled back must not hide the next."""
        for seen, error in zip(self.steps, self._errors, strict=True):
            limit = _TRIM * self._noise.variance(seen.sampling) ** 0.5
            yield seen._replace(value=seen.value - error + min(max(error, -limit), limit))

    def follow(self, seen: Observation, error: float) -> None:
        """End once the value is back, or once a new level has held for a day."""
        self.steps.append(seen)
        self._errors.append(error)
        day_ago = seen.step - DAY_MS / self._step_ms
        while len(self.steps) > _FEWEST_TO_SETTLE and self.steps[0].step <= day_ago:
            self.steps.popleft()
            self._errors.popleft()
        if self._looks_back():
            has_faded = abs(self.move) < self._noticeable / 2
            if has_faded or self._evidence_of_return() >= self._threshold:
                self.ending = Ending.RETURNED
        elif self.first_step <= day_ago and self._is_steady():
            self.ending = Ending.SETTLED

    def _looks_back(self) -> bool:
        latest = [self._sign * error for error in islice(reversed(self._errors), _STEPS_TO_RETURN)]
        return max(latest) < self._noticeable and fmean(latest) < self._noticeable / 2

    def _evidence_of_return(self) -> float:
        """The log-likelihood ratio of "back" against "still shifted", from the likeliest step.

        The noise is that of the steps before: a share that has left 0 varies far more than the
        steps that look like a return would say.
        """
        errors = self._sign * np.array(self._errors)
        before = np.arange(1, len(errors) - _STEPS_TO_RETURN + 1)
        level = errors.cumsum()[before - 1] / before
        sampling = np.cumsum([seen.sampling for seen in self.steps])[before - 1] / before
        variance = self._noise.variance(sampling)
        after = errors.sum() - level * before
        evidence = level * ((len(errors) - before) * level / 2 - after) / variance
        return float(evidence.max(initial=0, where=level > 0))

    def _is_steady(self) -> bool:
        errors, half = [*self._errors], len(self._errors) // 2
        is_enough = len(errors) >= _FEWEST_TO_SETTLE
        return is_enough and abs(fmean(errors[:half]) - fmean(errors[half:])) < self._noticeable
