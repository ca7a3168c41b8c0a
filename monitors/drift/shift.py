"""One series while it alerts: when its shift began, and whether it has ended."""

from collections import deque
from enum import StrEnum
from statistics import fmean

import numpy as np

from monitors.arrays import Floats
from monitors.drift.cusum import Detection
from monitors.drift.history import Observation
from monitors.drift.noise import Noise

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
        steps_per_day: float,
        run: list[tuple[Observation, float]],
    ) -> None:
        """`run` has the steps since the shift began, each with its error."""
        self._sign, self._noticeable = detection.sign, detection.shift / 2
        self._noise = noise.at_new_level()
        self._threshold, self._steps_per_day = threshold, steps_per_day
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

    def follow(self, seen: Observation, error: float) -> None:
        """End once the value is back, or once a new level has held for a day."""
        self.steps.append(seen)
        self._errors.append(error)
        day_ago = seen.step - self._steps_per_day
        while len(self.steps) > _FEWEST_TO_SETTLE and self.steps[0].step <= day_ago:
            self.steps.popleft()
            self._errors.popleft()
        if self._is_back():
            self.ending = Ending.RETURNED
        elif self.first_step <= day_ago and self._is_steady():
            is_elsewhere = abs(self.move) >= self._noticeable / 2
            self.ending = Ending.SETTLED if is_elsewhere else Ending.RETURNED

    def _is_back(self) -> bool:
        """The latest steps are near the forecast, and chance cannot have brought them there."""
        if self._sign * self._errors[-1] >= self._noticeable:
            return False
        errors = self._sign * np.array(self._errors)
        latest = errors[-_STEPS_TO_RETURN:]
        if latest.max() >= self._noticeable or latest.mean() >= self._noticeable / 2:
            return False
        # For each step at which it may have returned: the level and the noise before that. A
        # share that has left 0 is far noisier than the steps that look like a return would say.
        before = np.arange(1, len(errors) - _STEPS_TO_RETURN + 1)
        level = errors.cumsum()[before - 1] / before
        sampling = np.cumsum([seen.sampling for seen in self.steps])[before - 1] / before
        variance = self._noise.lingering + self._noise.fresh(sampling)
        after = errors.sum() - level * before
        evidence = level * ((len(errors) - before) * level / 2 - after) / variance
        return bool(np.any((level > 0) & (evidence >= self._threshold)))

    def _is_steady(self) -> bool:
        errors, half = [*self._errors], len(self._errors) // 2
        is_enough = len(errors) >= _FEWEST_TO_SETTLE
        return is_enough and abs(fmean(errors[:half]) - fmean(errors[half:])) < self._noticeable
