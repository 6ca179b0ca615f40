"""The table of intervals and tests."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from .._models.estimator_input import EstimatorInput
from .._models.gaussian.state import FitState
from .._models.pair_estimates.estimator import (
    MIN_ROWS_PER_VARIABLE,
    estimate_precision_entries,
    is_latent_indefinite,
    list_pairs,
)
from .._models.pair_estimates.jackknife import should_use_jackknife
from .._network.tables import build_pair_table
from .._utils.diagnostic import Diagnostic, emit_diagnostics
from .._utils.memory import require_memory
from .._utils.text import format_argument, format_count
from .._utils.validation import require_choice
from .monotone_pairs import find_monotone_pairs

_MIN_LATENT_ROWS_PER_VARIABLE = 10  # the smallest n / p at which the level was seen to hold


class UnboundedIntervals(Diagnostic):
    """The latent correlation matrix is indefinite, so it does not bound Θ."""

    severity = "caution"

    def format_message(self) -> str:
        return (
            "The correlations are indefinite, so these rows set no limit to a partial correlation, "
            "and every interval is infinite. Use fewer columns, or "
            f"{format_argument('method', 'pearson')} for the partial correlations of the values as "
            "recorded."
        )


@dataclass(frozen=True)
class SmallSample(Diagnostic):
    """The effective sample size is below `min_rows_per_variable` times p."""

    min_rows_per_variable: int
    severity = "caution"

    def format_message(self) -> str:
        return (
            f"With fewer than {self.min_rows_per_variable}p effective rows, the intervals of true "
            "edges' precision entries can cover less often than their level."
        )


@dataclass(frozen=True)
class UnidentifiedPairs(Diagnostic):
    """Pairs that have no estimate."""

    pair_count: int
    severity = "caution"

    def format_message(self) -> str:
        return (
            f"{format_count(self.pair_count, 'pair')} had too few complete rows or clusters, or "
            "constant or collinear columns, and got an estimate of 0 with an infinite interval."
        )


@dataclass(frozen=True)
class OneSidedIntervals(Diagnostic):
    """Ordinal pairs with no concordant, or no discordant, rows."""

    pair_count: int

    def format_message(self) -> str:
        return (
            f"In {format_count(self.pair_count, 'pair')} of ordinal columns, the rows are all "
            "concordant or all discordant, so the interval extends to a partial correlation of ±1."
        )


def build_inference_table(state: FitState, level: float) -> pd.DataFrame:
    """Tabulate the estimate, interval and test of each pair i < j."""
    from statsmodels.stats.multitest import fdrcorrection

    state.require_no_factors("Inference")
    estimator_input = state.estimator_input
    p = len(state.names)
    estimates = estimate_precision_entries(estimator_input, list_pairs(p))
    keys = estimates.pairs[0] * p + estimates.pairs[1]
    entry_lower, entry_upper = estimates.compute_entry_limits(1 - level)
    partial_lower, partial_upper = estimates.compute_partial_limits(1 - level)
    # No limit moves across zero, so the intervals still agree with the p-values.
    has_no_concordant, has_no_discordant = find_monotone_pairs(estimator_input)
    is_open_below = has_no_concordant.ravel()[keys] & (partial_lower < 0)
    is_open_above = has_no_discordant.ravel()[keys] & (partial_upper > 0)
    partial_lower[is_open_below] = -1
    entry_upper[is_open_below] = np.inf
    partial_upper[is_open_above] = 1
    entry_lower[is_open_above] = -np.inf
    pvalues = estimates.compute_pvalues()
    columns = {
        "selected": np.isin(keys, state.network.keys),
        "precision": estimates.compute_entries(),
        "std_err": estimates.compute_entry_std_errors(),
        "ci_lower": entry_lower,
        "ci_upper": entry_upper,
        "partial_correlation": np.tanh(estimates.fisher_z),
        "partial_lower": partial_lower,
        "partial_upper": partial_upper,
        "pvalue": pvalues,
        "qvalue": fdrcorrection(pvalues)[1] if p > 1 else pvalues,
    }
    table = build_pair_table(state.names, keys, columns)

    diagnostics = list(_check_intervals(estimator_input, int(np.sum(~estimates.is_estimable))))
    one_sided_count = int(np.sum((is_open_below | is_open_above) & estimates.is_estimable))
    if one_sided_count:
        diagnostics.append(OneSidedIntervals(one_sided_count))
    emit_diagnostics(diagnostics)
    messages = [diagnostic.format_message() for diagnostic in diagnostics]
    table.attrs["notes"] = list_assumptions(estimator_input) + messages
    return table


def _check_intervals(
    estimator_input: EstimatorInput, unidentified_count: int
) -> Iterator[Diagnostic]:
    if is_latent_indefinite(estimator_input):
        yield UnboundedIntervals()
        return
    is_latent = estimator_input.options.method.is_latent
    min_ratio = _MIN_LATENT_ROWS_PER_VARIABLE if is_latent else MIN_ROWS_PER_VARIABLE
    if estimator_input.compute_independent_nobs("Inference") < min_ratio * estimator_input.size:
        yield SmallSample(min_ratio)
    if unidentified_count:
        yield UnidentifiedPairs(unidentified_count)


def compute_edge_covariance(state: FitState, of: str, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """Return the covariance of the inference table's estimates for the pairs i < j.

    Their standard errors are the table's, and their correlations those of Gaussian theory.
    """
    state.require_no_factors("The covariance of edges")
    require_choice("of", of, ("partial_correlation", "precision"))
    require_memory(80 * len(i) ** 2, f"The covariance of {len(i):,} edges", "Use fewer.")
    p = len(state.names)
    # All pairs are estimated, as in the table, because their variances are pooled.
    estimates = estimate_precision_entries(state.estimator_input, list_pairs(p))
    indices = np.searchsorted(estimates.pairs[0] * p + estimates.pairs[1], i * p + j)
    theta = state.estimate.network.to_precision().to_dense()

    # Each term is the rows, the columns and the derivatives of some entries of Θ.
    terms = [(i, j, np.ones(len(i)))]
    std_errors = estimates.compute_entry_std_errors()[indices]
    if of == "partial_correlation":  # by the delta method, it depends on both diagonal entries
        std_errors = (estimates.fisher_z_std_error / np.cosh(estimates.fisher_z) ** 2)[indices]
        terms += [(nodes, nodes, -theta[i, j] / 2) for nodes in (i, j)]
    gaussian = np.zeros((len(i), len(i)))
    for (a, b, first_derivative), (c, d, second_derivative) in product(terms, terms):
        wishart_covariance = theta[a][:, c] * theta[b][:, d] + theta[a][:, d] * theta[b][:, c]
        gaussian += np.outer(first_derivative, second_derivative) * wishart_covariance
    factors = std_errors / np.sqrt(gaussian.diagonal())
    return np.where(gaussian == 0, 0, np.outer(factors, factors)) * gaussian


def list_assumptions(estimator_input: EstimatorInput) -> list[str]:
    """State the assumptions of the intervals and the bounds."""
    observations = estimator_input.observations
    if observations is None:
        return ["There are no rows, only a covariance matrix, so the Gaussian variance is used."]
    is_series = estimator_input.inference_input.is_series
    dependence = "a stationary series" if is_series else "independent"
    units = "Rows" if observations.design.clusters is None else "Clusters"
    notes = [f"{units} are taken as {dependence}; variances allow for non-Gaussian tails."]
    if should_use_jackknife(estimator_input):
        notes.append("Variances come from a jackknife, which estimates S again.")
    if not np.isnan(observations.values.sum()):
        return notes
    if estimator_input.covariance.em:
        notes.append("Missingness may depend on the observed values, but not on the missing ones.")
    else:
        notes.append("Missingness must be unrelated to the values.")
    return notes
