"""The constants of a population, computed per component without forming Σ ⊗ Σ."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._data.matrices import read_precision
from .._linalg.dense import invert_positive_definite
from .._linalg.guarded import solve_linear_system
from .._linalg.precision import Precision, list_components
from .._utils.errors import EstimationError
from .._utils.memory import require_memory

# Peak memory is about 8 float64 matrices, whose order is a component's variables plus its edges.
_BYTES_PER_HESSIAN_ENTRY = 64

# Relative to the smallest diagonal entry, and far below rounding error.
_FLUSH_THRESHOLD = 1e-40
_MAX_VARIANCE_INFLATION = 1e7  # Θ_ii·Σ_ii; Γ's condition number is at least about its square


@dataclass(frozen=True)
class Constants:
    """The constants in the paper's bounds.

    S is the support of Θ as ordered pairs, and Γ = Σ ⊗ Σ.

    Attributes
    ----------
    p
        The number of variables.
    alpha
        The incoherence ``1 − ‖Γ_{SᶜS} Γ_SS⁻¹‖∞``. The theorems require alpha > 0.
    k_sigma, k_gamma
        ``‖Σ‖∞`` and ``‖Γ_SS⁻¹‖∞``, the largest absolute row sums.
    degree
        d, the maximum number of nonzeros in a row of Θ, including the diagonal.
    sparsity
        s, twice the number of edges.
    theta_min
        The smallest ``|Θ_ij|`` of an edge; infinite if there are no edges.
    max_variance
        M, the largest diagonal entry of Σ.
    signed_incoherence
        ``max |Γ_{SᶜS} Γ_SS⁻¹ sign(Θ)|``. As n grows, sign recovery is possible if this is
        below 1, and fails if it is above 1.
    lasso_incoherence
        The counterpart of ``1 − alpha`` for neighbourhood selection; it must be below 1.
    """

    p: int
    alpha: float
    k_sigma: float
    k_gamma: float
    degree: int
    sparsity: int
    theta_min: float
    max_variance: float
    signed_incoherence: float
    lasso_incoherence: float

    @property
    def b(self) -> float:
        """``1 + 8 / alpha``; infinite if alpha ≤ 0."""
        return 1 + 8 / self.alpha if self.alpha > 0 else math.inf

    @property
    def complexity(self) -> float:
        """The paper's K: ``b·M·max(K_Σ K_Γ, K_Σ³ K_Γ², K_Γ / (d·θ_min))``."""
        max_term = max(
            self.k_sigma * self.k_gamma,
            self.k_sigma**3 * self.k_gamma**2,
            self.k_gamma / (self.degree * self.theta_min),
        )
        return self.b * self.max_variance * max_term


class _ComponentNorms(NamedTuple):
    """The constants that are maxima over the connected components. `incoherence` is 1 − alpha."""

    incoherence: float
    signed_incoherence: float
    lasso_incoherence: float
    k_gamma: float
    k_sigma: float
    max_variance: float


def constants(precision: Any) -> Constants:
    """Compute the constants of a precision matrix, a `Population` or a `Fit`.

    A component with p variables and E edges takes about ``p²·((p + E)² + E²)`` operations.

    Examples
    --------
    >>> import glassostat as gs
    >>> round(gs.theory.constants(gs.simulate.chain(10, 0.2)).alpha, 6)
    0.56
    """
    return compute_constants(Precision.from_dense(read_precision(precision)[0]))


def compute_constants(theta: Precision) -> Constants:
    """Compute the constants of a sparse Θ.

    Components are independent, because a pair that spans two has a zero row in Γ_{SᶜS}.
    """
    p = len(theta.diagonal)
    blocks = [
        theta.extract_submatrix(variable_indices)
        for variable_indices in list_components(theta.label_components())
    ]
    max_hessian_order = max((len(block.diagonal) + block.n_edges for block in blocks), default=0)
    require_memory(
        _BYTES_PER_HESSIAN_ENTRY * max_hessian_order**2,
        f"Computing the constants of a component with {max_hessian_order:,} variables and edges",
        "Use a sparser model.",
    )

    degrees = np.bincount(theta.rows, minlength=p)
    isolated_diagonal = theta.diagonal[degrees == 0]
    max_isolated_variance = (1 / isolated_diagonal).max(initial=0)
    isolated_norms = _ComponentNorms(
        incoherence=0,
        signed_incoherence=0,
        lasso_incoherence=0,
        k_gamma=isolated_diagonal.max(initial=0) ** 2,
        k_sigma=max_isolated_variance,
        max_variance=max_isolated_variance,
    )
    component_norms = [isolated_norms, *map(_compute_component_norms, blocks)]
    norms = _ComponentNorms(*np.max(component_norms, axis=0).tolist())
    return Constants(
        p=p,
        alpha=1 - norms.incoherence,
        k_sigma=norms.k_sigma,
        k_gamma=norms.k_gamma,
        degree=1 + int(degrees.max(initial=0)),
        sparsity=len(theta.rows),
        theta_min=float(np.abs(theta.values).min(initial=math.inf)),
        max_variance=norms.max_variance,
        signed_incoherence=norms.signed_incoherence,
        lasso_incoherence=norms.lasso_incoherence,
    )


def estimate_operation_count(theta: Precision) -> float:
    """Estimate the number of floating-point operations in `compute_constants`."""
    component_codes = theta.label_components()
    p = np.bincount(component_codes).astype(float)
    n_edges = np.bincount(component_codes[theta.rows], minlength=len(p)) / 2
    product_counts = p**2 * ((p + n_edges) ** 2 + n_edges**2)
    return float(np.sum(product_counts + (p + n_edges) ** 3 + n_edges**3))


def _compute_component_norms(theta: Precision) -> _ComponentNorms:
    sigma = _flush_to_zero(invert_positive_definite(theta.to_dense()))
    incoherence, signed_incoherence, k_gamma = _compute_hessian_norms(
        theta.get_upper_triangle(), sigma
    )
    return _ComponentNorms(
        incoherence=incoherence,
        signed_incoherence=signed_incoherence,
        lasso_incoherence=_compute_lasso_incoherence(theta, sigma),
        k_gamma=k_gamma,
        k_sigma=np.abs(sigma).sum(axis=1).max(),
        max_variance=sigma.diagonal().max(),
    )


def _flush_to_zero(matrix: np.ndarray) -> np.ndarray:
    """Return a copy without the negligible entries, whose products would be slow subnormals."""
    return np.where(np.abs(matrix) > _FLUSH_THRESHOLD * matrix.diagonal().min(), matrix, 0)


def _compute_hessian_norms(upper: Precision, sigma: np.ndarray) -> tuple[float, float, float]:
    """Return ‖Γ_{SᶜS} Γ_SS⁻¹‖∞, max |Γ_{SᶜS} Γ_SS⁻¹ sign(Θ)| and ‖Γ_SS⁻¹‖∞.

    `upper` is the upper triangle of Θ. Γ commutes with the swap of (k, l) and (l, k), so it splits
    into a symmetric block, indexed by the edges and then the diagonal, and an antisymmetric block,
    indexed by the edges. If a row has the values u and v at an edge in these blocks, the absolute
    values of its entries at (k, l) and (l, k) sum to max(|u|, |v|).
    """
    p = len(sigma)
    n_edges = len(upper.rows)
    support_k = np.r_[upper.rows, :p]
    support_l = np.r_[upper.columns, :p]
    sigma_k = sigma.take(support_k, axis=1)
    sigma_l = sigma.take(support_l, axis=1)
    # For the row (i, j) and the column (k, l), `direct` is Σ_ik·Σ_jl and `swapped` is Σ_il·Σ_jk.
    direct = sigma_k[support_k] * sigma_l[support_l]
    swapped = sigma_l[support_k] * sigma_k[support_l]
    try:
        # Past this limit, rounding alone would decide whether the factorisation succeeds.
        if (upper.diagonal * sigma.diagonal()).max() > _MAX_VARIANCE_INFLATION:
            raise np.linalg.LinAlgError
        symmetric_inverse = _flush_to_zero(invert_positive_definite(direct + swapped))
        antisymmetric_inverse = _flush_to_zero(
            invert_positive_definite((direct - swapped)[:n_edges, :n_edges])
        )
    except np.linalg.LinAlgError:  # Γ has the square of Σ's condition number
        raise EstimationError(
            "The precision matrix is too ill-conditioned to compute the paper's constants."
        ) from None

    def compute_max_row_sum(symmetric: np.ndarray, antisymmetric: np.ndarray) -> float:
        magnitudes = np.abs(symmetric)
        np.maximum(magnitudes[:, :n_edges], np.abs(antisymmetric), out=magnitudes[:, :n_edges])
        return magnitudes.sum(axis=1).max(initial=0)

    edge_row_norm = compute_max_row_sum(symmetric_inverse[:n_edges], antisymmetric_inverse)
    diagonal_row_norm = 2 * np.abs(symmetric_inverse[n_edges:]).sum(axis=1).max()
    k_gamma = max(edge_row_norm, diagonal_row_norm)

    incoherence = signed_incoherence = 0.0
    for i in range(p):
        non_neighbors = np.setdiff1d(np.arange(i + 1, p), upper.columns[upper.rows == i])
        direct = sigma_k[i] * sigma_l[non_neighbors]
        swapped = sigma_l[i] * sigma_k[non_neighbors]
        symmetric_rows = (direct + swapped) @ symmetric_inverse
        row_norm = compute_max_row_sum(
            symmetric_rows, (direct[:, :n_edges] - swapped[:, :n_edges]) @ antisymmetric_inverse
        )
        incoherence = max(incoherence, row_norm)
        signed_sums = symmetric_rows[:, :n_edges] @ np.sign(upper.values)
        signed_incoherence = max(signed_incoherence, np.abs(signed_sums).max(initial=0))
    return incoherence, signed_incoherence, k_gamma


def _compute_lasso_incoherence(theta: Precision, sigma: np.ndarray) -> float:
    """Return max ‖Σ_NN⁻¹ Σ_Nk‖₁, over each variable's neighbour set N and non-neighbours k."""
    incoherence = 0.0
    for j in range(len(sigma)):
        neighbors = theta.columns[theta.rows == j]
        l1_norms = np.abs(
            solve_linear_system(sigma[np.ix_(neighbors, neighbors)], sigma[neighbors])
        ).sum(axis=0)
        incoherence = max(incoherence, np.delete(l1_norms, [j, *neighbors]).max(initial=0))
    return incoherence
