"""The test of whether subjects have their own linear trends."""

import numpy as np
from scipy.special import fdtrc

from .autoregression import build_lagged_rows
from .effects import estimate_series_effects
from .panel import Panel, sum_by_subject
from .random_effects import RandomEffects
from .subject_moments import SubjectMoments

_TREND_PVALUE = 0.01  # over all variables
# In a panel, smaller F ratios also come from subjects' differing dynamics.
_MIN_TREND_F_RATIO = 1.5
# An incomplete bias correction leaves too small a residual sum; persistence alone then gives 2.5.
_MIN_UNSOLVED_F_RATIO = 3
_STD_ERROR_COUNT = 3  # an upper confidence limit at about the level of one variable's test


def find_trending_columns(panel: Panel, lags: int) -> np.ndarray:
    """Mark the columns whose equation an F test finds improved by each subject's linear trend."""
    null_sums, null_df, _ = _compute_residual_sums(panel, lags, trend=False)
    trend_sums, trend_df, is_solved = _compute_residual_sums(panel, lags, trend=True)
    slope_count = np.maximum(null_df - trend_df, 1)
    ratios = np.maximum(null_sums / trend_sums - 1, 0) * trend_df / slope_count
    pvalues = fdtrc(slope_count, trend_df, ratios)
    min_ratio = _MIN_TREND_F_RATIO if is_solved else _MIN_UNSOLVED_F_RATIO
    return (pvalues < _TREND_PVALUE / len(ratios)) & (ratios > min_ratio)


def _compute_residual_sums(
    panel: Panel, lags: int, *, trend: bool
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Return each column's residual sum of squares, its df, and whether the fit is solved.

    Bias-corrected coefficients do not minimise that sum, so their error changes it to first order.
    In short, persistent series that would pass for a trend, so with `trend` this is an upper limit.
    """
    standardization, rows = build_lagged_rows(panel, lags, trend=trend)
    std_errors = 0.0
    is_solved = True
    if rows.is_panel:
        moments = SubjectMoments.from_rows(rows)
        model = RandomEffects(moments, moments.solve_least_squares())
        coefficients, is_solved = model.solve_equations()
        if trend:
            gradient = 2 * np.sum(moments.grams @ coefficients - moments.products, axis=0)
            changes = np.sum(gradient * model.compute_influences(coefficients), axis=1)
            std_errors = np.linalg.norm(changes, axis=0)
    else:
        coefficients = estimate_series_effects(rows).estimates
    residuals = rows.observed_outcomes - rows.predictors @ coefficients
    sums = np.nansum(residuals**2, axis=0) + _STD_ERROR_COUNT * std_errors
    missing_counts = sum_by_subject(np.isnan(residuals), rows.timeline)
    df = np.maximum(rows.df[:, None] - missing_counts, 0).sum(axis=0)
    return sums * standardization.scale**2, np.maximum(df - len(coefficients), 1), is_solved
