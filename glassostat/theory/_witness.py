"""The primal-dual witness: the construction of the paper's proof, evaluated on one sample."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._data.matrices import read_covariance, read_precision
from .._linalg.correlation import DenseCorrelation
from .._linalg.dense import invert_positive_definite
from .._linalg.penalty_weights import PenaltyWeights
from .._linalg.precision import Precision
from .._solvers.driver import PathSolver
from .._solvers.problem import Problem
from .._solvers.records import SolverOptions
from .._utils.memory import require_matrix_memory
from .._utils.validation import require_number
from ._constants import compute_constants

# The subgradient divides the solver's error by the penalty, so solve to machine precision.
_SOLVER_TOL = 1e-24
_BYTES_PER_ENTRY = 96  # peak memory: a dozen dense matrices


class Lemma(NamedTuple):
    """Whether the condition of a lemma holds on this sample, and whether its conclusion holds."""

    condition: bool
    conclusion: bool


@dataclass(frozen=True, eq=False)
class Witness:
    """The solution Θ̃ restricted to the support of the true Θ, and its subgradient Z̃.

    Attributes
    ----------
    precision, dual
        Θ̃, and ``Z̃ = (Θ̃⁻¹ − S) / penalty``.
    max_dual
        The largest ``|Z̃_ij|`` outside the support.
    succeeds
        Whether `max_dual` is below 1 (strict dual feasibility). If so, Θ̃ is also the unrestricted
        estimate, which therefore has no false edge.
    signs_correct
        Whether Θ̃ and Θ have the same sign pattern.
    noise, error, remainder
        The largest absolute entries of S − Σ, of Δ = Θ̃ − Θ, and of ``Θ̃⁻¹ − Σ + ΣΔΣ``.
    radius
        ``2·K_Γ·(noise + penalty)``, Lemma 6's bound on `error`.
    lemmas
        The `Lemma` for each of the lemma numbers 4 to 7.
    """

    precision: np.ndarray
    dual: np.ndarray
    max_dual: float
    succeeds: bool
    signs_correct: bool
    noise: float
    error: float
    remainder: float
    radius: float
    lemmas: dict[int, Lemma]


def witness(precision: Any, sample_covariance: Any, penalty: float) -> Witness:
    """Build the witness for a true Θ, a sample covariance S and a penalty in the units of S.

    Examples
    --------
    >>> import glassostat as gs
    >>> truth = gs.simulate.chain(10, 0.3)
    >>> gs.theory.witness(truth, truth.sample_covariance(5000, seed=0), 0.1).succeeds
    True
    """
    penalty = require_number("penalty", penalty, above=0)
    theta, _ = read_precision(precision)
    correlation, scale, _ = read_covariance(sample_covariance)
    if theta.shape != correlation.shape:
        raise ValueError(
            "precision and sample_covariance must have the same number of variables; got "
            f"{len(theta)} and {len(correlation)}."
        )
    require_matrix_memory(len(theta), _BYTES_PER_ENTRY, "The witness")
    population = compute_constants(Precision.from_dense(theta))
    sigma = invert_positive_definite(theta)

    # Infinite penalty weights restrict the solution to the support of Θ.
    weights = PenaltyWeights(np.where(theta == 0, np.inf, 1), 1 / scale)
    problem = Problem(DenseCorrelation(correlation), weights)
    restricted_precision = (
        PathSolver(problem, SolverOptions(tol=_SOLVER_TOL))
        .solve(penalty)
        .precision.to_data_units(scale)
    )
    theta_tilde = restricted_precision.to_dense()
    sigma_tilde = restricted_precision.compute_inverse()

    covariance = correlation * np.outer(scale, scale)
    dual = (sigma_tilde - covariance) / penalty
    max_dual = float(np.abs(dual[theta == 0]).max(initial=0))
    noise = _compute_max_norm(covariance - sigma)
    error = _compute_max_norm(theta_tilde - theta)
    remainder = _compute_max_norm(sigma_tilde - sigma + sigma @ (theta_tilde - theta) @ sigma)
    signs_correct = bool((np.sign(theta_tilde) == np.sign(theta)).all())

    radius = 2 * population.k_gamma * (noise + penalty)
    # The largest error for which Lemma 5 bounds the remainder, and the largest radius of a ball
    # that the fixed-point map of Lemma 6 maps into itself.
    max_error = 1 / (3 * population.k_sigma * population.degree)
    max_radius = min(max_error, max_error / (population.k_sigma**2 * population.k_gamma))
    lemmas = {
        4: Lemma(
            condition=max(noise, remainder) <= population.alpha * penalty / 8,
            conclusion=max_dual <= 1 - population.alpha / 2,
        ),
        5: Lemma(
            condition=error <= max_error,
            conclusion=remainder <= 1.5 * population.degree * population.k_sigma**3 * error**2,
        ),
        6: Lemma(condition=radius <= max_radius, conclusion=error <= radius),
        7: Lemma(
            condition=radius <= max_radius and population.theta_min >= 2 * radius,
            conclusion=signs_correct,
        ),
    }
    return Witness(
        precision=theta_tilde,
        dual=dual,
        max_dual=max_dual,
        succeeds=max_dual < 1,
        signs_correct=signs_correct,
        noise=noise,
        error=error,
        remainder=remainder,
        radius=radius,
        lemmas=lemmas,
    )


def _compute_max_norm(matrix: np.ndarray) -> float:
    return float(np.abs(matrix).max())
