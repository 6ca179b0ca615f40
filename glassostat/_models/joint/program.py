"""The convex joint program, on covariances that may first be shrunk toward the groups' mean."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._kernels.joint import JointProgram
from ..._linalg.dense import compute_logdet
from ..._linalg.penalty_weights import PenaltyWeights
from ..._linalg.precision import Precision
from ..._solvers.driver import PathSolver
from ..._solvers.joint import BYTES_PER_ENTRY, COUPLINGS, solve_jointly
from ..._solvers.records import Solution, SolverOptions
from ..._utils.memory import require_memory
from ..estimator_input import EstimatorInput
from .shrinkage import GroupMean


@dataclass(frozen=True)
class JointProgramSettings:
    """The program's penalties, and the `shrinkage` of a group of mean size toward the `target`.

    `exponent` is that of `shrink_matrix`. Without a target, the covariances are used as they are.
    """

    penalty: float
    similarity: float
    coupling: str
    shrinkage: float = 0.0
    target: str | None = None
    exponent: float = 1.0


class GroupSolutions(NamedTuple):
    """Each group's solution on its own correlation scale, and the joint certificate."""

    solutions: list[Solution]
    differing_keys: np.ndarray
    objective: float
    duality_gap: float


def solve_groups(
    groups: list[EstimatorInput], settings: JointProgramSettings, solver: SolverOptions
) -> GroupSolutions:
    """Solve the program for all groups at once."""
    p = groups[0].size
    description = f"A joint fit of {len(groups)} groups and {p:,} variables"
    require_memory(BYTES_PER_ENTRY * len(groups) * p * p, description, "Use fewer columns.")
    shrunk_groups = groups
    if settings.target:
        mean = GroupMean.from_estimates([group.covariance for group in groups], settings.target)
        shrunk_groups = [_shrink_group(group, mean, settings) for group in groups]
    program, common_scale, relative_scales = _build_program(shrunk_groups, settings)
    joint_solution = solve_jointly(program, solver)
    solutions = []
    for group, shrunk, theta, scale, weight in zip(
        groups,
        shrunk_groups,
        joint_solution.precisions,
        relative_scales,
        program.weights,
        strict=True,
    ):
        solution = Solution(
            precision=Precision.from_dense(theta),
            logdet=compute_logdet(theta),
            trace=0.0,
            penalty_term=0.0,
            duality_gap=joint_solution.duality_gap / weight,
            n_iter=joint_solution.n_iter,
        )
        scale_ratios = shrunk.covariance.scale / group.covariance.scale / scale
        solutions.append(_rescale_solution(solution, scale_ratios, group))
    return GroupSolutions(
        solutions=solutions,
        differing_keys=_find_unequal_entries(joint_solution.precisions, settings.coupling),
        objective=joint_solution.objective + 2 * len(groups) * float(np.log(common_scale).sum()),
        duality_gap=joint_solution.duality_gap,
    )


def solve_separately(
    groups: list[EstimatorInput], settings: JointProgramSettings, solver: SolverOptions
) -> GroupSolutions:
    """Solve a program whose similarity is 0, group by group, which is several times as fast."""
    assert settings.target
    mean = GroupMean.from_estimates([group.covariance for group in groups], settings.target)
    solutions, objectives = zip(
        *(solve_alone(group, mean, settings, solver) for group in groups), strict=True
    )
    weights = compute_group_weights(groups)
    keys, counts = np.unique(
        np.concatenate([solution.precision.get_edge_keys() for solution in solutions]),
        return_counts=True,
    )
    is_differing = counts < len(groups) if settings.coupling == "group" else counts > 0
    return GroupSolutions(
        solutions=list(solutions),
        differing_keys=keys[is_differing & (settings.shrinkage < 1)],
        objective=float(weights @ objectives),
        duality_gap=float(weights @ [solution.duality_gap for solution in solutions]),
    )


def solve_alone(
    group: EstimatorInput, mean: GroupMean, settings: JointProgramSettings, solver: SolverOptions
) -> tuple[Solution, float]:
    """Return one group's solution if the similarity is 0, and its unweighted objective."""
    shrunk = _shrink_group(group, mean, settings)
    penalty = settings.penalty * mean.nobs / group.require_nobs("A joint fit")
    solution = PathSolver(shrunk.problem, solver).solve(penalty)
    scale_ratios = shrunk.covariance.scale / group.covariance.scale
    objective = solution.objective + shrunk.objective_offset
    return _rescale_solution(solution, scale_ratios, group), objective


def _shrink_group(
    group: EstimatorInput, mean: GroupMean, settings: JointProgramSettings
) -> EstimatorInput:
    covariance = mean.shrink_estimate(group.covariance, settings.shrinkage, settings.exponent)
    return EstimatorInput(covariance, group.options, None)


def _rescale_solution(
    solution: Solution, scale_ratios: np.ndarray, group: EstimatorInput
) -> Solution:
    """Express a solution on the group's correlation scale, where its unit is `scale_ratios`."""
    precision = solution.precision.to_data_units(scale_ratios)
    return solution._replace(
        precision=precision,
        logdet=solution.logdet - 2 * float(np.log(scale_ratios).sum()),
        trace=group.covariance.correlation.compute_trace(precision),
        penalty_term=0.0,
    )


def _find_unequal_entries(precisions: np.ndarray, coupling: str) -> np.ndarray:
    """Return the keys of the pairs whose entries are not the same in all groups."""
    if coupling == "group":  # it couples only whether a pair is an edge, not its value
        precisions = precisions != 0
    return np.flatnonzero(np.triu((precisions != precisions[0]).any(axis=0), 1))


def _build_program(
    groups: list[EstimatorInput], settings: JointProgramSettings
) -> tuple[JointProgram, np.ndarray, np.ndarray]:
    """Return the program, its scale common to all groups, and each group's relative scale."""
    options = groups[0].options
    p = groups[0].size
    weights = compute_group_weights(groups)

    scales = np.array(
        [np.ones(p) if options.standardize else group.covariance.scale for group in groups]
    )
    common_scale = np.sqrt(np.average(scales**2, axis=0, weights=weights))
    relative_scales = scales / common_scale
    covariances = np.array([group.covariance.correlation.to_dense() for group in groups])
    covariances *= relative_scales[:, None] * relative_scales[..., None]

    unit_factors = 1 / np.outer(common_scale, common_scale)
    penalties = unit_factors * PenaltyWeights(options.penalty_weights).to_dense(p)
    np.multiply(penalties, settings.penalty, out=penalties, where=np.isfinite(penalties))
    if options.penalize_diagonal:
        covariances[:, range(p), range(p)] += penalties.diagonal() / weights[:, None]
    similarities = settings.similarity * unit_factors
    coupling = COUPLINGS[settings.coupling]
    program = JointProgram(covariances, weights, penalties, similarities, coupling)
    return program, common_scale, relative_scales


def compute_group_weights(groups: list[EstimatorInput]) -> np.ndarray:
    """Return each group's effective sample size over the mean of those."""
    sizes = np.array([group.require_nobs("A joint fit") for group in groups])
    return sizes / sizes.mean()
