"""The claims about `sample_posterior()`, and about the probabilities of the default's edges.

The search's excess is its edges' mean probability less the fraction of real edges. Calibration
by bins pools the pairs of all scenarios, so `python -m validation.posterior_report` reports it.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

import glassostat as gs
from scenarios.graph_families import compute_partial_correlations
from scenarios.metrics import compute_false_discovery_proportion
from scenarios.studies import Study
from validation.claim import Claim, Limit
from validation.scenario import Scenario

_MAX_VARIABLE_COUNT = 50
_MAX_LATENT_CELL_COUNT = 15_000
_RELEVANT_PARTIAL_CORRELATION = 0.1


class PairResults(NamedTuple):
    """One sample's fit and posterior, and the posterior's table with each pair's `truth`."""

    fit: gs.Fit
    posterior: gs.Posterior
    pairs: pd.DataFrame


def sample_scenario(scenario, rng, n_draws=300, n_chains=2):
    """Fit one sample, and draw from its posterior with chains that are shorter than the default."""
    sample = scenario.draw_sample(rng)
    fit = gs.GraphicalModel(sample.values, **sample.options).fit()
    posterior = fit.sample_posterior(n_draws, n_chains=n_chains, seed=int(rng.integers(2**31)))
    pairs = posterior.edges.sort_values(["source", "target"], ignore_index=True)
    pairs["truth"] = compute_partial_correlations(scenario.population.precision)
    return PairResults(fit, posterior, pairs)


def compute_strengths(partial_correlation):
    """Return each variable's sum of absolute partial correlations, given their matrix."""
    return np.abs(np.asarray(partial_correlation)).sum(axis=0) - 1


def compute_true_strengths(scenario):
    precision = scenario.population.precision
    roots = np.sqrt(precision.diagonal())
    return compute_strengths(precision / np.outer(roots, roots))


def compute_divergence(result, scenario):
    """Return the Kullback–Leibler divergence from the population to a fit or a posterior."""
    precision = np.asarray(result.precision) * scenario.get_unit_products(result.model)
    product = precision @ scenario.population.covariance
    return (product.trace() - np.linalg.slogdet(product)[1] - scenario.p) / 2


def measure_posterior(scenario, results):
    """Return the metrics of one sample."""
    fit, posterior, pairs = results
    is_edge = pairs["truth"] != 0
    is_present = pairs["evidence"] == "present"
    absent_sizes = pairs.loc[pairs["evidence"] == "absent", "truth"].abs()
    strengths = posterior.centrality("strength")
    true_strengths = compute_true_strengths(scenario).round(12)
    is_covered = strengths["lower"].le(true_strengths) & strengths["upper"].ge(true_strengths)
    losses = [compute_divergence(result, scenario) for result in (posterior, fit)]
    sources, targets = fit.edges[["source", "target"]].to_numpy(int).T
    is_fitted_edge_real = scenario.population.precision[sources, targets] != 0
    return {
        "false, of present": compute_false_discovery_proportion(is_present, is_edge),
        "relevant, of absent": (absent_sizes > _RELEVANT_PARTIAL_CORRELATION).mean(),
        "edge coverage": pairs["truth"].between(pairs["lower"], pairs["upper"])[is_edge].mean(),
        "strength coverage": is_covered.mean(),
        "power / default": min(
            (np.sum(is_present & is_edge) + 1) / (is_fitted_edge_real.sum() + 1), 1
        ),
        "absent, of non-edges": (pairs["evidence"] == "absent")[~is_edge].mean(),
        # A latent method's empty fit has no loss at all in an empty population.
        "log loss ratio": math.log(losses[0] / losses[1]) if is_edge.any() else math.nan,
        "excess of the search": (fit.edges["probability"] - is_fitted_edge_real).mean(),
    }


def _run_replicate(scenario, rng):
    return measure_posterior(scenario, sample_scenario(scenario, rng))


def _has_latent_values(scenario):
    study = scenario.study
    return study.missing is not None or study.margins not in (None, "skewed")


def _is_applicable(scenario):
    is_affordable = scenario.n * scenario.p <= _MAX_LATENT_CELL_COUNT
    return scenario.p <= _MAX_VARIABLE_COUNT and (is_affordable or not _has_latent_values(scenario))


def _estimate_cost(scenario):
    latent_cost = _has_latent_values(scenario) * (150 + scenario.n * scenario.p / 15)
    return 200 + scenario.estimate_cost() + scenario.p**2 / 8 + latent_cost


CLAIMS = [
    Claim(
        name="posterior",
        statement="The posterior's decisions and intervals hold, and its mean is nearer the truth",
        limits=(
            Limit("false, of present", mean=(0, 0.08)),
            Limit("relevant, of absent", mean=(0, 0.05)),
            Limit("edge coverage", mean=(0.9, 1), is_higher_better=True),
            Limit("strength coverage", mean=(0.9, 1), is_higher_better=True),
            Limit("power / default", mean=(0.85, math.inf), is_higher_better=True),
            Limit("absent, of non-edges", mean=(0.4, 1), is_higher_better=True),
            Limit("log loss ratio", mean=(-math.inf, math.log(0.9))),
            Limit("excess of the search", mean=(-0.07, 0.07)),
        ),
        run_replicate=_run_replicate,
        cost=_estimate_cost,
        is_applicable=_is_applicable,
        min_replicate_count=1,
        fixed_scenarios=(
            Scenario("dense-weak-100", "dense", p=30, n=100, strength=0.5),
            Scenario("dense-weak-300", "dense", p=30, n=300, strength=0.3),
            Scenario("sparse-400", "random", p=12, n=400, mean_degree=2.5, strength=0.35),
            Scenario("short-chain", "autoregression", p=5, n=40, strength=0.6),
            Scenario(
                "floor-items", "random", 18, 400, Study(margins="floor", method="polychoric"), 4
            ),
        ),
    )
]
