"""Page's cumulative sum (1954) for a shift in either direction, in noise that may linger."""

import math
from typing import Any, NamedTuple

import numpy as np
from river.base import DriftDetector

from monitors.arrays import Bools, Floats, Ints, grown
from monitors.drift.noise import Noise

# The shift that is looked for, in standard deviations of the forecast's error.
_SHIFT = 3.5
# A sum is held this close to the threshold, so that an outlier is soon forgotten.
_HEADROOM = 2.0
_SIGNS = np.array([[1.0], [-1.0]])


class _Filter(NamedTuple):
    """By series: a Kalman filter's view of the lingering noise."""

    step: Floats
    lingering: Floats
    explained: Floats
    """The part of its variance that the steps so far have removed."""


class _Runs(NamedTuple):
    """By direction and series: the steps since a shift most likely began."""

    evidence: Floats
    length: Floats
    in_a_row: Floats
    absorbed: Floats
    """The share of such a shift that has been mistaken for lingering noise."""


class Detection(NamedTuple):
    series: int
    sign: int
    length: int
    """Of the run of steps that gave the evidence."""
    shift: float
    """The size that was looked for."""


class ShiftDetector(DriftDetector):
    """Sums the log-likelihood ratio of "shifted" against "as forecast", for many series at once.

    A Kalman filter tracks the lingering noise, so that only what is new in a step counts. By
    Lorden's bound (1971), each side then alarms falsely at most once in `exp(threshold)` steps.
    That takes normal noise. A series with bursts may wait for up to `longest_burst` steps.
    """

    def __init__(self, steps_per_false_alarm: float, longest_burst: int = 0) -> None:
        super().__init__()
        self.steps_per_false_alarm, self.longest_burst = steps_per_false_alarm, longest_burst
        self.threshold = math.log(2 * max(steps_per_false_alarm, 10))
        self.detections: list[Detection] = []
        self._step = 0
        self._min_effects = np.zeros(0)
        self._noises = np.zeros((0, len(Noise._fields)))
        self._filters = np.zeros((0, len(_Filter._fields)))
        self._runs = np.zeros((0, len(_SIGNS), len(_Runs._fields)))

    def start(self, series: int, min_effect: float) -> None:
        """Series are numbered from 0. A number that is used again starts afresh."""
        if series >= len(self._runs):
            tables = self._min_effects, self._noises, self._filters, self._runs
            self._min_effects, self._noises, self._filters, self._runs = (
                grown(table, 2 * series + 1) for table in tables
            )
        self._min_effects[series] = min_effect
        self.expect(series, Noise())
        self._restart(series)

    def noise(self, series: int | Ints | slice) -> Noise:
        return Noise(*self._noises[series].T)

    def suspects(self, series: Ints) -> Bools:
        """Whether a shift may have begun."""
        return np.asarray(_Runs(*self._runs[series].T).evidence.max(axis=0) > 0)

    def expect(self, series: int | Ints, noise: Noise) -> None:
        # Without a floor, a series that never varies would make any change certain.
        passing = np.maximum(noise.passing, (self._min_effects[series] / 20) ** 2)
        self._noises[series] = np.transpose(noise._replace(passing=passing))

    def update(
        self, x: Any, sampling: Any = 0.0, step: int | None = None, series: Ints | None = None
    ) -> None:
        """`x` is a step's value less its forecast, and `sampling` its squared standard error."""
        series = np.flatnonzero(self._min_effects) if series is None else series
        self._step = self._step + 1 if step is None else step
        noise, was = self.noise(series), _Filter(*self._filters[series].T)
        decay = noise.persistence ** (self._step - was.step)
        fresh = noise.fresh(sampling)
        unknown = np.maximum(noise.lingering - decay**2 * was.explained, 0)
        surprise, variance = x - decay * was.lingering, unknown + fresh
        gain = unknown / variance
        self._filters[series] = np.transpose(
            _Filter(
                step=np.full(len(series), self._step, float),
                lingering=decay * was.lingering + gain * surprise,
                explained=noise.lingering - unknown * (1 - gain),
            )
        )

        # A sum grows where errors exceed half the shift, so smaller effects never add up.
        size = np.maximum(_SHIFT * np.sqrt(noise.lingering + fresh), 2 * self._min_effects[series])
        run, shift = _Runs(*self._runs[series].T), _SIGNS * size
        visible = 1 - decay * run.absorbed
        going_on = run.evidence + shift * visible * (surprise - shift * visible / 2) / variance
        starting = shift * (surprise - shift / 2) / variance
        goes_on = (run.length > 0) & (going_on >= np.minimum(starting, self.threshold))
        evidence = np.where(goes_on, going_on, starting)
        run = _Runs(
            evidence=np.minimum(evidence, self.threshold + _HEADROOM),
            length=(goes_on * run.length + 1) * (evidence > 0),
            in_a_row=(run.in_a_row + 1) * (_SIGNS * x > size / 2),
            absorbed=np.where(goes_on, decay * run.absorbed + gain * visible, gain),
        )
        self._runs[series] = np.transpose(run)

        # A lone outlier is no shift, and where they are common, neither are two.
        is_shift = (evidence >= self.threshold) & (run.in_a_row >= 2 + noise.has_outliers)
        if is_shift.any():
            # Bursts look like shifts while they last, so wait until so long a one would be rare.
            chance = noise.chance_of_burst(x, sampling, run.in_a_row)
            is_shift &= (chance < math.exp(-self.threshold)) | (run.in_a_row >= self.longest_burst)
        sides, places = np.nonzero(is_shift)
        self.detections = [
            Detection(int(series[n]), 1 - 2 * side, int(run.length[side, n]), float(size[n]))
            for side, n in zip(sides.tolist(), places.tolist(), strict=True)
        ]
        self._drift_detected = bool(self.detections)
        for detection in self.detections:
            self._restart(detection.series)

    def _restart(self, series: int) -> None:
        self._filters[series], self._runs[series] = (-np.inf, 0, 0), 0
