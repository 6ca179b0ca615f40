"""The comparison of a fit with an independent solver's."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._linalg.precision import Precision
from .._models.gaussian.state import FitState
from .._models.joint.estimators import JointCV, JointSearch
from .._models.joint.state import JointState
from .._reporting.summary import Reportable, Summary
from .._solvers.driver import SOLVERS
from .._solvers.records import DEFAULT_TOL, Solution, SolverOptions
from .._utils.validation import require_choice

_GENERAL_SOLVERS = ("cvxpy", "cd")  # those that also solve for hidden factors and for groups
_ROUNDING_TOL = 1e-12


@dataclass(frozen=True)
class Verification(Reportable):
    """How far a fit is from a reference solver's.

    Attributes
    ----------
    solver
        The reference.
    agrees
        Whether both converged, and `max_difference` is within `tolerance`.
    max_difference
        The largest difference in an entry, relative to ``sqrt(Θ_ii Θ_jj)``.
    tolerance
        The largest difference that the two duality gaps allow.
    differing_edges
        The number of edges that only one of them has.
    objective_difference
        The fit's objective minus the reference's.
    reference_gap
        The reference's duality gap.
    """

    solver: str
    agrees: bool
    max_difference: float
    tolerance: float
    differing_edges: int
    objective_difference: float
    reference_gap: float

    def summary(self) -> Summary:
        """Tabulate the result."""
        return Summary("Check by a reference solver", [vars(self)])


def verify_fit(state: FitState, solver: str) -> Verification:
    """Solve a fit's program with the reference `solver`, and compare."""
    solution = state.estimate.solution
    require_choice("solver", solver, SOLVERS if solution.loadings is None else _GENERAL_SOLVERS)
    tol = state.estimate.estimator.solver.tol
    reference_options = SolverOptions(solver, min(tol, DEFAULT_TOL))
    reference = state.estimate.solve_with(state.estimator_input, reference_options)
    return _compare_solutions(solution, reference, solver, tol)


def verify_joint_fit(state: JointState, solver: str) -> Verification:
    """Verify the convex program, or else each group's refit, and report the worst group."""
    estimator = state.estimate.estimator
    if isinstance(estimator, JointSearch):
        return _select_worst([verify_fit(group, solver) for group in state.groups])
    require_choice("solver", solver, _GENERAL_SOLVERS)
    tol = estimator.solver.tol
    reference_estimator = replace(estimator, solver=SolverOptions(solver, min(tol, DEFAULT_TOL)))
    groups = [model.estimator_input for model in state.models]
    if isinstance(reference_estimator, JointCV) and state.estimate.settings:
        reference = reference_estimator.solve_program(groups, state.estimate.settings)
    else:
        reference = reference_estimator.compute_estimate(groups)
    verifications = [
        _compare_solutions(group.solution, reference_group.solution, solver, tol)
        for group, reference_group in zip(state.estimate.groups, reference.groups, strict=True)
    ]
    return replace(
        _select_worst(verifications),
        objective_difference=state.estimate.objective - reference.objective,
        reference_gap=reference.duality_gap,
    )


def compute_entry_error_bound(duality_gap: float) -> float:
    """Bound |Θ_ij − Θ*_ij| / sqrt(Θ*_ii Θ*_jj) for a Θ within `duality_gap` of the optimum Θ*.

    The objective is self-concordant, so the error t in the norm of its Hessian, which bounds
    every such entry, has t² / (2(1 + t)) ≤ t − log(1 + t) ≤ duality_gap.
    """
    return duality_gap + math.sqrt(duality_gap * duality_gap + 2 * duality_gap)


def _select_worst(verifications: list[Verification]) -> Verification:
    return max(verifications, key=lambda result: (not result.agrees, result.max_difference))


def _compare_solutions(
    solution: Solution, reference: Solution, solver: str, tol: float
) -> Verification:
    """Compare two solutions of one program; with hidden factors, their observed precisions."""
    reference_precision = _get_observed_precision(reference)
    scale = np.sqrt(reference_precision.diagonal)
    scaled = _get_observed_precision(solution).to_data_units(scale).to_sparse()
    max_difference = float(abs(scaled - reference_precision.to_data_units(scale).to_sparse()).max())
    tolerance = (
        compute_entry_error_bound(solution.duality_gap)
        + compute_entry_error_bound(reference.duality_gap)
        + _ROUNDING_TOL
    )
    differing_keys = np.setxor1d(
        solution.precision.get_edge_keys(), reference.precision.get_edge_keys()
    )
    both_converged = solution.is_within_tolerance(tol) and reference.is_within_tolerance(tol)
    return Verification(
        solver=solver,
        agrees=both_converged and max_difference <= tolerance,
        max_difference=max_difference,
        tolerance=tolerance,
        differing_edges=len(differing_keys),
        objective_difference=solution.objective - reference.objective,
        reference_gap=reference.duality_gap,
    )


def _get_observed_precision(solution: Solution) -> Precision:
    if solution.loadings is None:
        return solution.precision
    return Precision.from_dense(solution.compute_observed_precision())
