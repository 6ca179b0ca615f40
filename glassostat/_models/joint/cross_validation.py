"""Cross-validation of the joint program's two penalties, and of the shrinkage before it."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from ..._linalg.correlation import Correlation
from ..._linalg.dense import compute_logdet
from ..._linalg.guarded import invert_matrix
from ..._solvers.records import Solution, SolverOptions
from ..._utils.errors import NoSolutionError
from ..._utils.memory import require_memory
from ..._utils.replicates import ReplicateRunner
from ..estimator_input import EstimatorInput
from ..gaussian.rules.cross_validation import CV
from ..gaussian.rules.folds import Split, compute_test_correlation
from ..gaussian.rules.penalty_grid import compute_max_penalty
from .grid_search import GridPoint, find_best_point, search_grid
from .program import JointProgramSettings, solve_alone, solve_groups
from .shrinkage import SHRINKAGE_TARGETS, GroupMean

DEFAULT_FOLD_COUNT = 10
"""A subject has few rows, and the best settings for four fifths of them can be far too strong."""

_PURPOSE = "Cross-validation"
_FOLD_SOLVER = SolverOptions(tol=1e-4, max_iter=200)  # the gap far overstates the error in a loss
_MIN_IMPROVEMENT = 1e-5  # of the loss, for each variable


# A candidate is scored on about this many matrix entries, in at least so many groups' folds. Large
# matrices average over many entries, so a sample of the folds ranks candidates as all of them do.
_MAX_SCORED_ENTRIES = 100_000
_MIN_SCORED_FOLDS = 24
_MAX_SCORED_FOLDS = 300
_MAX_UNPENALIZED_ENTRIES = 1_000_000  # an inverse is that much cheaper than a lasso
_MAX_COUPLED_ENTRIES = 50_000  # in all groups; beyond it the "group" coupling gains little, slowly
_RIDGE = 1e-6  # gives a singular matrix a large loss, and not an undefined one


class _Fold(NamedTuple):
    """Each group's training input and test S, and the training mean for each shrinkage target."""

    groups: list[EstimatorInput]
    test_correlations: list[Correlation]
    means: dict[str, GroupMean]


def choose_settings(
    groups: list[EstimatorInput], rule: CV, coupling: str, similarity: float | None
) -> tuple[JointProgramSettings, dict[str, np.ndarray]]:
    """Return the settings with the least held-out loss, and a table of those that were scored.

    `similarity` is tuned too if it is None.
    """
    p = groups[0].size
    if similarity is None and coupling == "group" and len(groups) * p * p > _MAX_COUPLED_ENTRIES:
        similarity = 0.0
    folds = _build_folds(groups, rule)
    max_penalty = max(compute_max_penalty(group.problem) for group in groups)
    mean_nobs = np.mean([group.require_nobs(_PURPOSE) for group in groups])
    train_fraction = float(np.mean([fold.means["correlation"].nobs for fold in folds]) / mean_nobs)

    get_settings = partial(
        GridPoint.to_settings, max_penalty=max_penalty, coupling=coupling, similarity=similarity
    )
    scored_count = _count_scored_folds(_MAX_SCORED_ENTRIES, p)
    if similarity == 0:
        tasks = _sample_folds(folds, scored_count)
    else:  # coupled groups are solved together, so a fold is scored whole
        fold_count = math.ceil(scored_count / len(groups))
        tasks = [(fold, list(range(len(groups)))) for fold in folds[:fold_count]]
    losses: dict[GridPoint, float] = {}

    def compute_loss(point: GridPoint) -> float:
        if point not in losses:
            score_fold = partial(_compute_fold_loss, get_settings(point))
            runner = ReplicateRunner(score_fold, tasks, rule.n_jobs, _PURPOSE)
            losses[point] = float(np.divide(*np.sum(list(runner.require_results()), axis=0)))
        return losses[point]

    tuned_coupling = coupling if similarity is None else None
    blend, std_error = _find_best_blend(folds)
    best = find_best_point(
        compute_loss, blend, std_error, len(groups), _MIN_IMPROVEMENT * p, tuned_coupling
    )
    best = min((best._replace(target=target) for target in SHRINKAGE_TARGETS), key=compute_loss)
    if math.isinf(losses[best]):
        raise NoSolutionError(f"{_PURPOSE} found no penalty at which the joint fit converges.")

    def get_final_settings(point: GridPoint) -> JointProgramSettings:
        """Rescale the settings, as a prior that weighs less beside all rows than in a fold."""
        settings = get_settings(point)
        prior_weight = settings.shrinkage * train_fraction
        shrinkage = prior_weight / (prior_weight + (1 - settings.shrinkage))
        return replace(
            settings,
            penalty=settings.penalty * train_fraction,
            similarity=settings.similarity * (train_fraction if similarity is None else 1),
            shrinkage=shrinkage,
        )

    points = sorted(losses, key=lambda point: (point != best, losses[point]))
    scored = list(map(get_final_settings, points))
    table = {
        name: np.array([getattr(settings, name) for settings in scored])
        for name in ("penalty", "similarity", "shrinkage", "exponent")
    }
    table["shrinks_variances"] = np.array([point.target == "covariance" for point in points])
    return scored[0], table | {"loss": np.array([losses[point] for point in points])}


def _build_folds(groups: list[EstimatorInput], rule: CV) -> list[_Fold]:
    """Split every group. A series is cut into contiguous folds, since its network may drift."""
    splits_by_group = [rule.build_splits(group, is_contiguous=True) for group in groups]
    fold_count = max(map(len, splits_by_group))
    description = f"{_PURPOSE} of {len(groups)} groups and {groups[0].size:,} variables"
    byte_count = 24 * fold_count * (len(groups) + 1) * groups[0].size ** 2
    require_memory(byte_count, description, "Use fewer columns or folds.")
    # Each group starts at another fold, so that a few folds already test every part of a series.
    return [
        _build_fold(groups, [s[(k + offset) % len(s)] for offset, s in enumerate(splits_by_group)])
        for k in range(fold_count)
    ]


def _build_fold(groups: list[EstimatorInput], splits: list[Split]) -> _Fold:
    train_inputs = []
    test_correlations = []
    for group, (is_train, is_test) in zip(groups, splits, strict=True):
        assert is_test is not None
        observations = group.require_observations(_PURPOSE)
        train = EstimatorInput.from_observations(observations.select_rows(is_train), group.options)
        # Shrinkage gives a variance to a column that is constant in training, so it is scored too.
        unmasked = train.covariance._replace(constant_columns=())
        scorer = EstimatorInput(unmasked, group.options, train.observations)
        test_correlations.append(
            compute_test_correlation(scorer, observations.select_rows(is_test))
        )
        covariance = train.covariance._replace(nobs=max(train.require_nobs(_PURPOSE), 1))
        train_inputs.append(EstimatorInput(covariance, group.options, None))  # frees the rows
    estimates = [train.covariance for train in train_inputs]
    means = {target: GroupMean.from_estimates(estimates, target) for target in SHRINKAGE_TARGETS}
    return _Fold(train_inputs, test_correlations, means)


def _count_scored_folds(entry_count: int, p: int) -> int:
    return min(max(entry_count // p**2, _MIN_SCORED_FOLDS), _MAX_SCORED_FOLDS)


def _sample_folds(folds: list[_Fold], count: int) -> list[tuple[_Fold, list[int]]]:
    """Choose `count` pairs of a fold and a group, spread over both, and list each fold's groups."""
    group_count = len(folds[0].groups)
    pair_count = len(folds) * group_count
    pair_indices = np.linspace(0, pair_count - 1, min(count, pair_count)).round().astype(int)
    group_indices = pair_indices // len(folds)
    fold_indices = (np.arange(len(pair_indices)) - group_indices) % len(folds)
    return [(fold, group_indices[fold_indices == k].tolist()) for k, fold in enumerate(folds)]


def _compute_fold_loss(
    settings: JointProgramSettings, task: tuple[_Fold, list[int]]
) -> tuple[float, float]:
    """Return the sum of the groups' test losses, weighted by size, and the sum of the weights."""
    fold, group_indices = task
    groups = [fold.groups[k] for k in group_indices]
    assert settings.target
    mean = fold.means[settings.target]
    sizes = np.array([group.covariance.nobs for group in groups], float)
    solutions: list[Solution]
    try:
        if settings.similarity:
            solutions = solve_groups(groups, settings, _FOLD_SOLVER).solutions
        else:
            solutions = [solve_alone(group, mean, settings, _FOLD_SOLVER)[0] for group in groups]
    except NoSolutionError:
        return math.inf, 1.0
    losses = [
        fold.test_correlations[k].compute_trace(solution.precision) - solution.logdet
        for k, solution in zip(group_indices, solutions, strict=True)
    ]
    return sizes @ losses, sizes.sum()


def _find_best_blend(folds: list[_Fold]) -> tuple[GridPoint, float]:
    """Return the best shrinkage without a penalty, and the standard error of a correlation."""
    p = folds[0].groups[0].size
    tasks = _sample_folds(folds, _count_scored_folds(_MAX_UNPENALIZED_ENTRIES, p))

    @cache
    def compute_loss(point: GridPoint) -> float:
        return sum(
            _compute_unpenalized_loss(fold, k, point) for fold, indices in tasks for k in indices
        )

    optima = [
        search_grid(compute_loss, GridPoint(target), ("shrinkage",), 0)
        for target in SHRINKAGE_TARGETS
    ]
    best = min(optima, key=compute_loss)
    return best, 1 / math.sqrt(folds[0].means[best.target].nobs)


def _compute_unpenalized_loss(fold: _Fold, group_index: int, point: GridPoint) -> float:
    own = fold.groups[group_index].covariance
    shrunk = fold.means[point.target].shrink_estimate(own, point.fraction)
    scale_ratios = shrunk.scale / own.scale
    matrix = shrunk.correlation.to_dense() + _RIDGE * np.eye(len(scale_ratios))
    matrix *= np.outer(scale_ratios, scale_ratios)
    trace = np.vdot(invert_matrix(matrix), fold.test_correlations[group_index].to_dense())
    return float(own.nobs * (trace + compute_logdet(matrix)))
