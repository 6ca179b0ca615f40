"""Tail conditions: P(|S_ij − Σ_ij| ≥ δ) ≤ 1 / f(n, δ) for δ ≤ 1 / v."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._utils.validation import require_count, require_number

# Numerical inverses are searched in [exp(−200), exp(200)].
_MAX_LOG_ARGUMENT = 200.0
_BISECTION_STEPS = 64  # reduces that interval to rounding error


class Tail(ABC):
    """A tail condition, defined by the inverses of ``f(n, δ)`` in δ and in n.

    In every method, `max_variance` is M, the largest diagonal entry of Σ.
    """

    @abstractmethod
    def delta(self, *, nobs: float, r: float, max_variance: float = 1.0) -> float:
        """Return the δ at which ``f(nobs, δ) = r``."""

    @abstractmethod
    def nobs(self, *, delta: float, r: float, max_variance: float = 1.0) -> float:
        """Return the n at which ``f(n, delta) = r``."""

    def max_delta(self, max_variance: float = 1.0) -> float:
        """Return 1 / v, the largest δ for which the condition holds."""
        return math.inf


class _RootNTail(Tail):
    """A tail condition whose δ is proportional to 1 / sqrt(n)."""

    def nobs(self, *, delta: float, r: float, max_variance: float = 1.0) -> float:
        return (self.delta(nobs=1, r=r, max_variance=max_variance) / delta) ** 2


@dataclass(frozen=True)
class SubGaussian(_RootNTail):
    """Lemma 1: each standardised variable is sub-Gaussian with parameter `sigma` (Gaussian: 1)."""

    sigma: float = 1.0

    def __post_init__(self) -> None:
        require_number("sigma", self.sigma, at_least=1)  # unit variance implies sigma >= 1

    def delta(self, *, nobs: float, r: float, max_variance: float = 1.0) -> float:
        """Invert ``f = exp(n·δ² / (128·(1 + 4σ²)²·M²)) / 4``."""
        return self.max_delta(max_variance) * math.sqrt(2 * math.log(4 * r) / nobs)

    def max_delta(self, max_variance: float = 1.0) -> float:
        """Return ``8·(1 + 4σ²)·M``."""
        return 8 * (1 + 4 * self.sigma**2) * max_variance


@dataclass(frozen=True)
class BoundedMoments(_RootNTail):
    """Lemma 2: the moment of order ``4m`` of each standardised variable is at most `k`."""

    m: int
    k: float

    def __post_init__(self) -> None:
        require_count("m", self.m)
        require_number("k", self.k, at_least=1)

    def delta(self, *, nobs: float, r: float, max_variance: float = 1.0) -> float:
        """Invert ``f = nᵐ·δ²ᵐ / (m²ᵐ⁺¹·(2M)²ᵐ·(k + 1))``."""
        root = (r * self.m * (self.k + 1)) ** (0.5 / self.m)
        return 2 * max_variance * self.m * root / math.sqrt(nobs)


@dataclass(frozen=True)
class TailFunction(Tail):
    """A custom ``f(n, delta)``, increasing in both arguments and valid for ``delta ≤ 1 / v``."""

    f: Callable[[float, float], float]
    v: float = 0.0

    def delta(self, *, nobs: float, r: float, max_variance: float = 1.0) -> float:
        """Invert f in δ numerically."""
        return _invert_increasing_function(lambda delta: self.f(nobs, delta), r)

    def nobs(self, *, delta: float, r: float, max_variance: float = 1.0) -> float:
        """Invert f in n numerically."""
        return _invert_increasing_function(lambda nobs: self.f(nobs, delta), r)

    def max_delta(self, max_variance: float = 1.0) -> float:
        """Return 1 / v, or infinity if `v` is 0."""
        return 1 / self.v if self.v else math.inf


@dataclass(frozen=True)
class Standardized(Tail):
    """The tail condition of sample correlations, for a standardised fit.

    Σ is then the true correlation matrix. If `tail` bounds the covariance error of unit-variance
    variables by ε < 1, the correlation error is at most ``2ε / (1 − ε)``.
    """

    tail: Tail

    def delta(self, *, nobs: float, r: float, max_variance: float = 1.0) -> float:
        """Return ``2ε / (1 − ε)``, or infinity where ε ≥ 1."""
        epsilon = self.tail.delta(nobs=nobs, r=r)
        return 2 * epsilon / (1 - epsilon) if epsilon < 1 else math.inf

    def nobs(self, *, delta: float, r: float, max_variance: float = 1.0) -> float:
        """Return the n at which ``ε = δ / (2 + δ)``."""
        epsilon = min(delta / (2 + delta), self.tail.max_delta())
        return self.tail.nobs(delta=epsilon, r=r)


def _invert_increasing_function(function: Callable[[float], float], target: float) -> float:
    """Return the smallest x with ``function(x) >= target``, or infinity if there is none.

    Bisects on the log scale. An overflow counts as exceeding `target`.
    """
    log_lower = -_MAX_LOG_ARGUMENT
    log_upper = _MAX_LOG_ARGUMENT
    for _ in range(_BISECTION_STEPS):
        log_midpoint = (log_lower + log_upper) / 2
        try:
            with np.errstate(over="ignore"):
                is_upper_bound = function(math.exp(log_midpoint)) >= target
        except OverflowError:
            is_upper_bound = True
        if is_upper_bound:
            log_upper = log_midpoint
        else:
            log_lower = log_midpoint
    return math.exp(log_upper) if log_upper < _MAX_LOG_ARGUMENT else math.inf
