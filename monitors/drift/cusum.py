"""Page's cumulative sum (1954) for a shift in either direction, in noise that may linger."""

import math
from dataclasses import dataclass

from river.base import DriftDetector

from monitors.drift.forecast import Noise

# The shift that is looked for, in standard deviations of the forecast's error.
_SHIFT = 3.5
# A sum is held this close to the threshold, so that an outlier is soon forgotten.
_HEADROOM = 2.0


@dataclass
class Run:
    """The steps since a shift in one direction most likely began."""

    sign: int
    evidence: float = 0.0
    first_step: int = 0
    length: int = 0
    in_a_row: int = 0
    absorbed: float = 0.0
    """The share of such a shift that has been mistaken for lingering noise."""


class ShiftDetector(DriftDetector):
    """Sums the log-likelihood ratio of "shifted" against "as forecast".

    A Kalman filter tracks the lingering noise, so that only what is new in a step counts. By
    Lorden's bound (1971), each side then alarms falsely at most once in `exp(threshold)` steps.
    """

    def __init__(self, steps_per_false_alarm: float, min_effect: float) -> None:
        super().__init__()
        self.steps_per_false_alarm, self.min_effect = steps_per_false_alarm, min_effect
        self.noise = Noise()
        self._threshold = math.log(2 * max(steps_per_false_alarm, 10))
        self._reset()

    def _reset(self) -> None:
        super()._reset()
        self._runs = Run(1), Run(-1)
        self._step: int | None = None
        self._lingering = self._explained = self.shift = 0.0
        self.run = self._runs[0]

    def update(self, x: float, sampling: float = 0.0, step: int | None = None) -> None:
        """`x` is a step's value less its forecast, and `sampling` its squared standard error."""
        if self.drift_detected:
            self._reset()
        step = (self._step or 0) + 1 if step is None else step
        decay = 0.0 if self._step is None else self.noise.persistence ** (step - self._step)
        self._step = step
        fresh = self.noise.fresh(sampling) + (self.min_effect / 20) ** 2
        unknown = max(self.noise.lingering - decay**2 * self._explained, 0)
        surprise, variance = x - decay * self._lingering, unknown + fresh
        gain = unknown / variance
        self._lingering = decay * self._lingering + gain * surprise
        self._explained = self.noise.lingering - unknown * (1 - gain)

        # A sum grows where errors exceed half the shift, so smaller effects never add up.
        self.shift = max(_SHIFT * math.sqrt(self.noise.lingering + fresh), 2 * self.min_effect)

        def evidence(shift: float) -> float:
            return shift * (surprise - shift / 2) / variance

        for run in self._runs:
            shift, visible = run.sign * self.shift, 1 - decay * run.absorbed
            going_on, starting = run.evidence + evidence(shift * visible), evidence(shift)
            if run.length and going_on >= min(starting, self._threshold):
                run.evidence, run.length = going_on, run.length + 1
                run.absorbed = decay * run.absorbed + gain * visible
            else:
                run.evidence, run.length = starting, 1
                run.first_step, run.absorbed = step, gain
            if run.evidence <= 0:
                run.length = 0
            run.in_a_row = run.in_a_row + 1 if run.sign * x > self.shift / 2 else 0
            # A lone outlier is no shift, and where they are common, neither are two.
            is_confirmed = run.in_a_row >= 2 + self.noise.has_outliers
            if is_confirmed and run.evidence >= self._threshold:
                self._drift_detected, self.run = True, run
            run.evidence = min(run.evidence, self._threshold + _HEADROOM)
