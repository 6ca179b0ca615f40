"""The claim that cross-validation chooses the penalty that predicts best."""

import numpy as np

import glassostat as gs
from validation.claim import Claim, Limit

_ORACLE_PENALTY_RATIOS = 2.0 ** np.arange(3, -3.1, -0.5)  # to the penalty that was chosen
_MAX_VARIABLE_COUNT = 60  # dense fits of more variables are slow


def _compute_divergence(fit, population):
    """Return the Kullback–Leibler divergence of the fit from the population."""
    product = fit.precision.to_numpy() @ population.covariance
    return (product.trace() - np.linalg.slogdet(product)[1] - len(product)) / 2


def _run_replicate(scenario, rng):
    sample = scenario.draw_sample(rng)
    model = gs.GraphicalModel(sample.values, **sample.options)
    fit = model.fit("cv")
    path = model.path(fit.penalty * _ORACLE_PENALTY_RATIOS)
    oracle_divergence = min(_compute_divergence(other, scenario.population) for other in path)
    return _compute_divergence(fit, scenario.population), oracle_divergence


def _summarize_replicates(scenario, replicates):
    """Compare the loss with that of an oracle, which knows the population and picks the penalty."""
    divergence, oracle_divergence = np.sum(replicates, axis=0)
    # A latent method estimates an empty graph without any loss.
    return {"oracle's loss / loss": oracle_divergence / divergence if divergence > 1e-12 else 1}


CLAIMS = [
    Claim(
        name="cross_validation",
        statement="CV's fit predicts nearly as well as that of the best penalty",
        limits=(Limit("oracle's loss / loss", mean=(0.8, 1), is_higher_better=True),),
        run_replicate=_run_replicate,
        summarize=_summarize_replicates,
        cost=lambda scenario: 20 + 2 * scenario.p + 8 * scenario.estimate_cost(),
        is_applicable=lambda scenario: scenario.p <= _MAX_VARIABLE_COUNT,
        min_replicate_count=2,
    )
]
