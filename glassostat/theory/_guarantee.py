"""The sample sizes and error bounds of Theorems 1 and 2, and of Corollaries 1 to 4."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .._utils.validation import require_number
from ._constants import Constants, constants
from ._tails import SubGaussian, Tail, TailFunction

GAUSSIAN = SubGaussian(1.0)


@dataclass(frozen=True)
class Guarantee:
    """The conclusions of the theorems at `penalty`. The error bounds are valid only if `holds`.

    Attributes
    ----------
    holds
        Whether alpha > 0 and `nobs` > `required_nobs`. If so, with probability at least
        1 − `failure_probability`, the estimate has no false edge, it includes every edge with
        ``|Θ_ij|`` above `max_error`, and all the bounds hold.
    holds_selection
        Whether also `nobs` > `required_nobs_selection`, so that every sign of Θ is recovered.
    delta
        The elementwise bound on S − Σ.
    penalty
        ``8·delta / alpha``.
    max_error, frobenius_error, spectral_error
        Bounds on Θ̂ − Θ (Theorem 1 and Corollary 3).
    covariance_max_error, covariance_spectral_error
        Bounds on Θ̂⁻¹ − Σ (Corollary 4).
    covariance_kkt_error
        ``penalty + delta``, a tighter elementwise bound on Θ̂⁻¹ − Σ.
    """

    holds: bool
    holds_selection: bool
    nobs: float
    required_nobs: float
    required_nobs_selection: float
    failure_probability: float
    delta: float
    penalty: float
    max_error: float
    frobenius_error: float
    spectral_error: float
    covariance_max_error: float
    covariance_spectral_error: float
    covariance_kkt_error: float
    constants: Constants


def guarantee(
    precision: Any,
    nobs: float,
    *,
    tail: Tail | Callable[[float, float], float] = GAUSSIAN,
    tau: float = 3,
) -> Guarantee:
    """Evaluate the paper's guarantee for a population.

    `SubGaussian` tails give Corollary 1, and `BoundedMoments` Corollary 2.

    Parameters
    ----------
    precision
        The true Θ, a `Population`, or the `Constants` of either.
    nobs
        The sample size.
    tail
        The tail condition, or a custom function ``f(n, delta)``.
    tau
        Must exceed 2. The guarantee fails with probability at most ``p^(2 − tau)``.

    Examples
    --------
    >>> import glassostat as gs
    >>> result = gs.theory.guarantee(gs.simulate.chain(64, 0.2), 1000)
    >>> result.holds, f"{result.required_nobs:.1e}"
    (False, '1.8e+14')
    """
    nobs = require_number("nobs", nobs, at_least=1)
    tau = require_number("tau", tau, above=2)
    tail_condition = tail if isinstance(tail, Tail) else TailFunction(tail)
    population = precision if isinstance(precision, Constants) else constants(precision)
    b = population.b
    degree = population.degree
    k_sigma = population.k_sigma
    k_gamma = population.k_gamma
    max_variance = population.max_variance
    r = population.p**tau  # each entry of S − Σ exceeds delta with probability at most 1 / r

    def compute_required_nobs(min_inverse_delta: float) -> float:
        """Return the sample size above which 1 / delta exceeds `min_inverse_delta`."""
        if population.alpha <= 0:
            return math.inf
        max_delta = min(1 / min_inverse_delta, tail_condition.max_delta(max_variance))
        return tail_condition.nobs(delta=max_delta, r=r, max_variance=max_variance)

    # The lower bounds on 1 / delta in Theorems 1 and 2. The paper omits the b inside the maximum.
    estimation_bound = 6 * b * degree * max(k_sigma * k_gamma, b * k_sigma**3 * k_gamma**2)
    selection_bound = max(estimation_bound, 2 * b * k_gamma / population.theta_min)
    required_nobs = compute_required_nobs(estimation_bound)
    required_nobs_selection = compute_required_nobs(selection_bound)

    delta = tail_condition.delta(nobs=nobs, r=r, max_variance=max_variance)
    max_error = 2 * b * k_gamma * delta
    sqrt_support_size = math.sqrt(population.sparsity + population.p)
    covariance_max_error = k_sigma**2 * max_error + 1.5 * degree * k_sigma**3 * max_error**2
    return Guarantee(
        holds=nobs > required_nobs,
        holds_selection=nobs > required_nobs_selection,
        nobs=nobs,
        required_nobs=required_nobs,
        required_nobs_selection=required_nobs_selection,
        failure_probability=population.p ** (2 - tau),
        delta=delta,
        penalty=(b - 1) * delta,
        max_error=max_error,
        frobenius_error=max_error * sqrt_support_size,
        spectral_error=max_error * min(sqrt_support_size, degree),
        covariance_max_error=covariance_max_error,
        covariance_spectral_error=degree * covariance_max_error,
        covariance_kkt_error=b * delta,
        constants=population,
    )
