"""The posterior of each row's log rates under a precision matrix, by expectation propagation."""

from typing import NamedTuple

import numpy as np

from ..._linalg.guarded import compute_signed_logdet, invert_matrix
from .cells import MAX_PRIOR_VARIANCE, Sites, compute_log_probabilities, compute_sites
from .identification import remove_level
from .independence import propagate_independently

_BATCH_ENTRY_COUNT = 2**20  # of the stacked p×p matrices
# Each sweep inverts a p×p matrix for every row. Among many columns, the row effect is known so
# well that the sites of the independence model are kept.
_SWEEP_COUNT = 3
_MAX_SWEPT_SIZE = 200


class Cavities(NamedTuple):
    """The mean and variance of each log rate given the row's other counts, shape (n, p).

    `log_probabilities` has each row's log probability given its total, shape (n,).
    """

    means: np.ndarray
    variances: np.ndarray
    log_probabilities: np.ndarray


def compute_cavities(reads: np.ndarray, means: np.ndarray, precision: np.ndarray) -> Cavities:
    """Condition on `reads`, given the log abundances' `means` and `precision`.

    Each row must have a read. NaN is a missing count.
    """
    n, p = reads.shape
    sites = propagate_independently(reads, means, invert_matrix(precision).diagonal())
    ratio_precision = remove_level(precision)
    _, logdet = compute_signed_logdet(precision)
    constant = (logdet + np.log(2 * np.pi / precision.sum())) / 2
    batches = []
    for rows in np.array_split(np.arange(n), min(1 + n * p * p // _BATCH_ENTRY_COUNT, max(n, 1))):
        row_sites = Sites(sites.values[rows], sites.precisions[rows])
        batches.append(_propagate(reads[rows], means[rows], ratio_precision, row_sites))
    cavities = Cavities(*map(np.concatenate, zip(*batches, strict=True)))
    # Integrating out the row effect gives the multinomial probability, divided by the total.
    log_probabilities = cavities.log_probabilities + constant + np.log(np.nansum(reads, axis=1))
    return cavities._replace(log_probabilities=log_probabilities)


def _propagate(
    reads: np.ndarray, means: np.ndarray, ratio_precision: np.ndarray, sites: Sites
) -> Cavities:
    """Refine the `sites`. The log probabilities lack the terms that do not depend on them."""
    p = len(ratio_precision)
    for remaining_count in reversed(range(_SWEEP_COUNT if p <= _MAX_SWEPT_SIZE else 1)):
        precisions = ratio_precision + sites.precisions[:, :, None] * np.eye(p)
        covariances = invert_matrix(precisions)
        offsets = np.einsum("ijk,ik->ij", covariances, sites.precisions * (sites.values - means))
        scores = offsets @ ratio_precision
        # This is 1 − variance · site precision, in a form without cancellation.
        prior_fractions = np.einsum("ijk,jk->ij", covariances, ratio_precision)
        variances = np.einsum("ijj->ij", covariances)
        variances = variances / np.maximum(prior_fractions, variances / MAX_PRIOR_VARIANCE)
        cavity_means = means + offsets - variances * scores
        if remaining_count:
            sites = compute_sites(reads, cavity_means, variances)

    cell_terms = compute_log_probabilities(np.nan_to_num(reads), cavity_means, variances)
    cell_terms += (np.log1p(variances * sites.precisions) + variances * scores**2) / 2
    _, logdets = compute_signed_logdet(precisions)
    row_terms = (logdets + np.sum(scores * offsets, axis=1)) / 2
    return Cavities(cavity_means, variances, cell_terms.sum(axis=1, where=reads >= 0) - row_terms)
