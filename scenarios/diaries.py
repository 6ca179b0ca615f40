"""Simulated series and diaries from a sparse vector autoregression."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import glassostat as gs
from scenarios.metrics import compute_false_discovery_proportion

_BURN_IN = 50
_MAX_RADIUS = 0.85  # of the group's coefficients
_MAX_SUBJECT_RADIUS = 0.97
_FLOOR_THRESHOLDS = (0.3, 1.0, 1.6, 2.2)


class Dynamics(NamedTuple):
    """`coefficients`, with a row for each source, and the innovations' `precision` matrix."""

    coefficients: np.ndarray
    precision: np.ndarray


def compute_radius(coefficients):
    return np.abs(np.linalg.eigvals(coefficients)).max(axis=-1)


def draw_dynamics(p, rng, autoregression=0.3, effect=0.25, partial_correlation=0.3):
    """Draw p effects between variables, of either sign, beside a chain of innovations."""
    while True:
        coefficients = autoregression * np.eye(p)
        keys = rng.choice(np.flatnonzero(~np.eye(p, dtype=bool)), p, replace=False)
        coefficients.flat[keys] = effect * rng.choice([-1, 1], p) * rng.uniform(0.8, 1.2, p)
        if compute_radius(coefficients) < _MAX_RADIUS:
            break
    order = rng.permutation(p)
    chain = np.eye(p) - partial_correlation * (np.eye(p, k=1) + np.eye(p, k=-1))
    return Dynamics(coefficients, chain[np.ix_(order, order)])


class Diary(NamedTuple):
    """A design. `rows` is the number for each subject, or their mean if `is_unequal`.

    `spread` has the standard deviations between subjects of the autoregressions and of the other
    effects, `mean_spread` that of the means, and `scale_spread` that of the log scales. `prompts`
    is the number of rows in a day; the process goes on for as long again in the night.
    """

    subjects: int = 1
    rows: int = 100
    spread: tuple[float, float] = (0, 0)
    mean_spread: float = 1
    scale_spread: float = 0
    slope_spread: float = 0
    prompts: int | None = None
    is_unequal: bool = False
    missed_fraction: float = 0
    missing_fraction: float = 0
    tail_df: float | None = None
    has_floor: bool = False

    @property
    def options(self):
        """The arguments of `TemporalModel` that name the columns of `draw_table`."""
        return {"subject": "subject", "day": "day" if self.prompts else None, "time": "time"}

    def build_model(self, table, **options):
        return gs.TemporalModel(table, **self.options, **options)

    def draw_coefficients(self, dynamics, rng):
        """Draw deviations in such a way that rejecting unstable ones leaves their mean at 0."""
        p = len(dynamics.coefficients)
        scale = np.where(np.eye(p), *self.spread)
        deviations = scale * rng.normal(size=(self.subjects, p, p))
        while scale.any():
            both_signs = dynamics.coefficients + np.array([deviations, -deviations])
            is_unstable = compute_radius(both_signs).max(axis=0) > _MAX_SUBJECT_RADIUS
            if not is_unstable.any():
                break
            deviations[is_unstable] = scale * rng.normal(size=(is_unstable.sum(), p, p))
        return dynamics.coefficients + deviations

    def draw_table(self, dynamics, rng, between_covariance=None):
        """Return the columns 0 to p − 1, `subject`, `time` and any `day`."""
        p = len(dynamics.coefficients)
        lengths = np.full(self.subjects, self.rows)
        if self.is_unequal:
            lengths = np.ceil(self.rows * rng.lognormal(-0.32, 0.8, self.subjects)).astype(int)
        row_indices = np.arange(lengths.max())
        prompts = self.prompts or len(row_indices)
        steps = row_indices + row_indices // prompts * prompts
        values = self._draw_series(dynamics, steps[-1] + 1, rng)[steps]
        values *= rng.lognormal(0, self.scale_spread, (self.subjects, 1))
        covariance = np.eye(p) if between_covariance is None else between_covariance
        values += self.mean_spread * rng.multivariate_normal(np.zeros(p), covariance, self.subjects)
        slopes = self.slope_spread * rng.normal(size=(self.subjects, p))
        values += slopes * (steps / steps[-1] - 0.5)[:, None, None]
        if self.has_floor:
            values = np.digitize(values / values.std(axis=(0, 1)), _FLOOR_THRESHOLDS).astype(float)
        values[rng.random(values.shape) < self.missing_fraction] = np.nan

        is_answered = rng.random(values.shape[:2]) >= self.missed_fraction
        subjects, rows = np.nonzero((is_answered & (row_indices[:, None] < lengths)).T)
        table = pd.DataFrame(values[rows, subjects]).assign(subject=subjects, time=rows % prompts)
        return table.assign(day=rows // prompts) if self.prompts else table

    def _draw_series(self, dynamics, length, rng):
        """Return stationary series of shape (length, subjects, p)."""
        coefficients = self.draw_coefficients(dynamics, rng)
        root = np.linalg.cholesky(np.linalg.inv(dynamics.precision))
        series = rng.normal(size=(_BURN_IN + length, self.subjects, len(root))) @ root.T
        if self.tail_df:
            series /= np.sqrt(rng.chisquare(self.tail_df, (*series.shape[:2], 1)) / self.tail_df)
        for t in range(1, len(series)):
            series[t] += (series[t - 1, :, None] @ coefficients)[:, 0]
        return series[_BURN_IN:]


def compute_f1(is_selected, is_edge):
    return 2 * np.sum(is_selected & is_edge) / max(is_selected.sum() + is_edge.sum(), 1)


def score_lagged_effects(fit, dynamics):
    """Measure a lag-1 fit. "BH" is the F1 of the effects whose q-value is under 0.05."""
    truth = dynamics.coefficients.ravel()
    table = fit.inference()
    is_selected = table["selected"].to_numpy()
    errors = (table["coefficient"].to_numpy() - truth).reshape(dynamics.coefficients.shape)
    edges = fit.temporal.edges
    edge_truth = dynamics.coefficients[edges["source"].astype(int), edges["target"].astype(int)]
    f1 = compute_f1(is_selected, truth != 0)
    return {
        "F1": f1,
        "F1 - BH": f1 - compute_f1(table["qvalue"].to_numpy() < 0.05, truth != 0),
        "false fraction": compute_false_discovery_proportion(is_selected, truth != 0),
        "autoregression bias": errors.diagonal().mean(),
        "coverage": np.mean((table["lower"] <= truth) & (truth <= table["upper"])),
        "coverage of edges": (
            (edges["lower"] <= edge_truth) & (edge_truth <= edges["upper"])
        ).mean(),
    }
