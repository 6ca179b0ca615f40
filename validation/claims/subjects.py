"""The claims about subjects' own networks, and the network that they have in common."""

import math

import numpy as np
from scipy.stats import wishart

import glassostat as gs
from scenarios.blends import score_best_blend, stack_groups
from scenarios.panels import draw_lag_matrix, draw_panel
from validation.claim import Claim, Limit
from validation.claims.levels import count_edges, is_small_graph

_TEST_ROW_COUNT = 500


def _count_subjects(scenario, min_count):
    """Return from one to eight times `min_count`, evenly on a log scale."""
    return round(min_count * 8 ** (scenario.population_seed % 100 / 100))


def _draw_subjects(scenario, rng, min_count):
    """Return each subject's training rows and test rows, from covariances around the population's.

    The covariances are Wishart draws, for which a blend is nearly the best possible estimator.
    """
    design_rng = np.random.default_rng(scenario.population_seed)
    subject_count = _count_subjects(scenario, min_count)
    row_count = round(math.exp(design_rng.uniform(math.log(20), math.log(200))))
    df = scenario.p * design_rng.choice([3, 10, 1000]) + 10
    autocorrelation = design_rng.choice([0, 0.5])
    covariances = wishart(df, scenario.population.covariance / df).rvs(subject_count, rng)
    train_groups = []
    test_groups = []
    for covariance in covariances:
        lag_matrix = draw_lag_matrix(covariance, autocorrelation, rng)
        size = round(row_count * rng.uniform(0.7, 1.3))
        train_groups.append(draw_panel(covariance, 0 * covariance, [size], rng, lag_matrix).values)
        test_groups.append(rng.multivariate_normal(0 * covariance[0], covariance, _TEST_ROW_COUNT))
    return train_groups, test_groups


def _run_prediction_replicate(scenario, rng):
    train_groups, test_groups = _draw_subjects(scenario, rng, min_count=2)
    fit = gs.JointModel(*stack_groups(train_groups), method="pearson").fit("cv")
    gain = fit.score(*stack_groups(test_groups)) - score_best_blend(train_groups, test_groups)
    return {"gain over the best blend / p": gain / scenario.p}


def _run_common_replicate(scenario, rng):
    train_groups, _ = _draw_subjects(scenario, rng, min_count=10)
    joint = gs.JointModel(*stack_groups(train_groups), method="pearson").fit(1, similarity=0)
    false_count, true_count, edge_count = count_edges(joint.common, scenario.population.covariance)
    return {
        "false fraction": false_count / max(false_count + true_count, 1),
        "power": true_count / edge_count if edge_count else math.nan,
    }


CLAIMS = [
    Claim(
        name="joint_prediction",
        statement="the joint CV fit predicts as well as the best blend with the mean covariance",
        limits=(
            Limit(
                "gain over the best blend / p",
                mean=(0, math.inf),
                each=(-0.01, math.inf),
                is_higher_better=True,
            ),
        ),
        run_replicate=_run_prediction_replicate,
        cost=lambda scenario: _count_subjects(scenario, 2) * (100 + 10 * scenario.p),
        is_applicable=is_small_graph,
        min_replicate_count=1,
    ),
    Claim(
        name="common_graph",
        statement="the common graph of many subjects is that of their population",
        limits=(
            Limit("false fraction", mean=(0, 0.08)),
            Limit("power", mean=(0.8, 1), is_higher_better=True),
        ),
        run_replicate=_run_common_replicate,
        cost=lambda scenario: 5 * _count_subjects(scenario, 10) + 2 * scenario.p,
        is_applicable=is_small_graph,
        min_replicate_count=1,
    ),
]
