"""One step of the dual ascent's driver: sweeps, the Θ that they imply, and its certificate."""

import numpy as np

from . import compile_inline_allocating, compile_kernel
from .certificate import MAX_DENSE_LOGDET_SIZE, GapTerms, compute_gap_terms
from .residual import STRIP_WIDTH
from .sweep import STATUS_OK, run_sweeps
from .sweep_schedule import PREDICTED_GAP

# Status codes of `run_ascent`, in addition to those of `run_sweeps`.
STATUS_ASSEMBLED = -1
STATUS_OUTPUT_TOO_SMALL = -2

PrecisionArrays = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""Θ's diagonal, and the rows, columns and values of its other entries in row-major order."""


@compile_inline_allocating
def _assemble_precision(
    neighbors: np.ndarray,
    coefs: np.ndarray,
    sizes: np.ndarray,
    residual_variances: np.ndarray,
    precision: PrecisionArrays,
) -> int:
    """Overwrite `precision` with the Θ of the regressions, and return its off-diagonal entry count.

    Θ_ij is the mean of the values that regressions i and j imply, or zero if either is zero, so Θ
    is exactly symmetric.
    """
    diagonal, rows, columns, values = precision
    p = len(sizes)
    cursors = np.zeros(p, np.uint32)  # in each working set, the number of members before column j
    for j in range(p):
        diagonal[j] = 1 / residual_variances[j]
    entry_count = np.uint64(0)
    for j in range(np.uint32(p)):
        for a in range(sizes[j]):
            i = neighbors[j, a]
            b = cursors[i]
            last_index = int(sizes[i]) - 1
            while b < last_index and neighbors[i, b] < j:
                b = np.uint32(b + 1)
            is_mutual = (b <= last_index) & (neighbors[i, b] == j)
            cursors[i] = b + (is_mutual & (b < last_index))
            value_j = coefs[j, a] * diagonal[j]
            value_i = coefs[i, b] * diagonal[i]
            rows[entry_count] = j
            columns[entry_count] = i
            # value_j + value_i would become a fused multiply-add, which is not symmetric in i, j.
            values[entry_count] = -(min(value_j, value_i) + max(value_j, value_i)) / 2
            is_edge = is_mutual & (value_j != 0) & (value_i != 0) & (value_j != -value_i)
            entry_count += np.uint64(is_edge)
    return int(np.int64(entry_count))


@compile_kernel
def run_ascent(
    covariance: np.ndarray,
    penalties: np.ndarray,
    state: np.ndarray,
    neighbors: np.ndarray,
    coefs: np.ndarray,
    sizes: np.ndarray,
    residual_variances: np.ndarray,
    progress: np.ndarray,
    settings: tuple[float, float, float, float],
    max_sweeps: int,
    precision: PrecisionArrays,
) -> tuple[int, int, GapTerms]:
    """Call `run_sweeps` unless `max_sweeps` is 0, and overwrite `precision` with the resulting Θ.

    Returns a status code, an entry count, and the terms of Θ's duality gap. The status is

    - STATUS_ASSEMBLED if `precision` holds Θ, with that many off-diagonal entries. The terms are
      computed only for p ≤ MAX_DENSE_LOGDET_SIZE: a larger certificate uses threads and BLAS.
    - STATUS_OUTPUT_TOO_SMALL if `precision` needs space for that many entries.
    - That of `run_sweeps` if they failed, or if the predicted gap is above the target.

    The caller allocates `precision`, because numba runs Python code to return a new array, which
    would turn a pending KeyboardInterrupt into a SystemError.
    """
    p = len(sizes)
    diagonal, rows, columns, values = precision
    gap_terms = (0.0, 0.0, 0.0, 0.0)
    if max_sweeps:
        status, total_size = run_sweeps(
            state, neighbors, coefs, sizes, residual_variances, progress, settings, max_sweeps
        )
        if (status != STATUS_OK) | (not progress[PREDICTED_GAP] <= settings[0]):
            return status, total_size, gap_terms
    total_size = 0
    for j in range(p):
        total_size += int(sizes[j])
    if total_size > len(values):
        return STATUS_OUTPUT_TOO_SMALL, total_size, gap_terms
    entry_count = _assemble_precision(neighbors, coefs, sizes, residual_variances, precision)
    if p <= MAX_DENSE_LOGDET_SIZE:
        strip_count = -(-p // STRIP_WIDTH)
        residual = np.empty((strip_count * strip_count * STRIP_WIDTH, STRIP_WIDTH), np.float32)
        gap_terms = compute_gap_terms(
            covariance,
            penalties,
            state,  # whose first rows are W
            diagonal,
            rows[:entry_count],
            columns,
            values,
            residual,
            True,
            0,
            strip_count,
        )
    return STATUS_ASSEMBLED, entry_count, gap_terms
