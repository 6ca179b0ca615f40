"""The claims about `inference()`."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

import glassostat as gs
from scenarios.graph_families import compute_partial_correlations
from scenarios.metrics import compute_false_discovery_proportion
from scenarios.studies import Study
from validation.claim import Claim, Limit
from validation.scenario import SEASONAL_SCENARIOS, Scenario

_LEVEL = 0.95
_QVALUE_THRESHOLD = 0.05
_MIN_ORACLE_DISCOVERIES = 20  # over all replicates; a ratio of fewer is mostly noise


class _Replicate(NamedTuple):
    """Arrays over the pairs. Errors and widths are on the scale of Fisher's z."""

    is_finite: np.ndarray
    is_partial_covered: np.ndarray
    is_precision_covered: np.ndarray
    is_discovery: np.ndarray
    estimate: np.ndarray
    error: np.ndarray
    width: np.ndarray


def _run_replicate(scenario, rng):
    sample = scenario.draw_sample(rng)
    # The intervals do not depend on the fit, and the empty graph is the fastest.
    model = gs.GraphicalModel(sample.values, **sample.options)
    table = model.fit(1).inference(_LEVEL)
    precision = scenario.population.precision / scenario.get_unit_products(model)
    partials = compute_partial_correlations(precision)
    entries = precision[np.triu_indices(scenario.p, 1)]
    lower, estimate, upper = np.arctanh(
        table[["partial_lower", "partial_correlation", "partial_upper"]].to_numpy().T
    )
    return _Replicate(
        is_finite=np.isfinite(upper - lower),
        is_partial_covered=(lower <= np.arctanh(partials)) & (np.arctanh(partials) <= upper),
        is_precision_covered=((table.ci_lower <= entries) & (entries <= table.ci_upper)).to_numpy(),
        is_discovery=table.qvalue.to_numpy() <= _QVALUE_THRESHOLD,
        estimate=estimate,
        error=estimate - np.arctanh(partials),
        width=upper - lower,
    )


def _count_oracle_discoveries(estimates, errors, is_edge):
    """Count the edges found by Benjamini–Hochberg, given the estimates' true standard error."""
    from statsmodels.stats.multitest import fdrcorrection

    pvalues = 2 * ndtr(-np.abs(estimates) / np.sqrt(np.mean(errors**2)))
    return sum(np.sum(fdrcorrection(row, _QVALUE_THRESHOLD)[0] & is_edge) for row in pvalues)


def _summarize_replicates(scenario, replicates):
    """Coverage is that of the finite intervals, since the others always cover.

    The oracle's interval is the estimate plus or minus the 95% quantile of its absolute error.
    """
    stacked = _Replicate(*map(np.array, zip(*replicates, strict=True)))
    is_finite = stacked.is_finite
    is_edge = compute_partial_correlations(scenario.population.precision) != 0
    metrics = {
        "infinite": 1 - is_finite.mean(),
        "FDR": np.mean(
            [compute_false_discovery_proportion(row, is_edge) for row in stacked.is_discovery]
        ),
    }
    if not is_finite.any():
        return metrics
    errors = stacked.error[is_finite]
    oracle_count = _count_oracle_discoveries(stacked.estimate, errors, is_edge)
    if oracle_count >= _MIN_ORACLE_DISCOVERIES:
        metrics["power / oracle"] = np.sum(stacked.is_discovery & is_edge) / oracle_count
    return metrics | {
        "coverage": stacked.is_partial_covered[is_finite].mean(),
        "coverage of edges": stacked.is_partial_covered[is_finite & is_edge].mean(),
        "coverage of Θ's edges": stacked.is_precision_covered[is_finite & is_edge].mean(),
        "width / oracle": np.median(stacked.width[is_finite])
        / (2 * np.quantile(np.abs(errors), _LEVEL)),
    }


def estimate_inference_cost(scenario):
    """Return the approximate milliseconds of a call, which may need a jackknife."""
    study = scenario.study
    needs_jackknife = study.is_slow or study.dependence == "clusters"
    return 3 + scenario.estimate_cost() * (20 if needs_jackknife else 4)


_COVERAGE = {"mean": (0.93, 0.97), "each": (0.88, math.inf), "is_higher_better": True}

CLAIMS = [
    Claim(
        name="intervals",
        statement="95% intervals cover, and q-values hold their false discovery rate at 0.05",
        limits=(
            Limit("coverage", **_COVERAGE),
            Limit("coverage of edges", **_COVERAGE),
            Limit("coverage of Θ's edges", **_COVERAGE),
            Limit("FDR", mean=(0, 0.05), each=(0, 0.12)),
            Limit("width / oracle", mean=(0, 1.3)),
            Limit("power / oracle", mean=(0.8, math.inf), is_higher_better=True),
            Limit("infinite", mean=(0, 0.05)),
        ),
        run_replicate=_run_replicate,
        summarize=_summarize_replicates,
        cost=estimate_inference_cost,
        min_replicate_count=2,
        fixed_scenarios=(
            Scenario(
                "collinear-floor",
                "autoregression",
                4,
                100,
                Study(margins="floor", method="copula"),
                strength=0.98,
            ),
            *SEASONAL_SCENARIOS,
            Scenario("strong-pair", "autoregression", p=2, n=100, strength=0.99),
            Scenario("short-pair", "autoregression", p=2, n=30, strength=0.9),
            Scenario(
                "uneven-weights", "empty", 20, 1000, Study(weights="log-normal", log_weight_sd=1.5)
            ),
            Scenario(
                "ten-clusters", "random", 20, 1000, Study(dependence="clusters", cluster_size=100)
            ),
            Scenario("t3-rows", "random", 20, 1000, Study(tails="t", tail_df=3)),
            Scenario(
                "sparse-column",
                "chain",
                10,
                300,
                Study(missing="one column", missing_fraction=0.38),
            ),
            Scenario("volatility", "random", 20, 1000, Study(tails="volatility")),
            Scenario("short-series", "chain", 2, 22, Study("band-passed")),
            Scenario("short-drift", "chain", 2, 150, Study("drift", 0.75)),
            Scenario(
                "strong-drift", "autoregression", 3, 2000, Study("drift", 0.75), strength=0.95
            ),
            Scenario("band-passed-noise", "empty", 49, 187, Study("band-passed")),
            Scenario(
                "weighted-binary-drift",
                "causal",
                5,
                5000,
                Study("drift", 0.66, weights="informative", margins="binary", method="polychoric"),
            ),
            Scenario("short-volatility", "chain", 10, 40, Study(tails="volatility"), strength=0.95),
            Scenario(
                "incomplete-volatility",
                "chain",
                5,
                400,
                Study(tails="volatility", missing="one column", missing_fraction=0.04),
                strength=0.95,
            ),
            Scenario("wide-t3", "small world", 116, 139, Study(tails="t", tail_df=3), strength=0.8),
        ),
    )
]
