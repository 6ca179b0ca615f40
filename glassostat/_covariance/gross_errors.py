"""Find values that an empty interval separates from the rest of their column, as a wrong unit does.

The test assumes no shape for the column, so it also applies to skewed and heavy-tailed ones.
"""

import numpy as np

from .._data.observations import Observations
from .pearson import Residuals, compute_residuals
from .ranks import compute_normal_scores

_MAX_ERROR_FRACTION = 0.1  # of a column, on each side
# Even in a Pareto tail, the k-th spacing of the log distances from the median, times k, is
# exponential (Rényi). A separation exceeds the mean of the inner spacings by this factor.
_MIN_SPACING_RATIO = 6
_MIN_MEAN_SPACING = 0.5  # below that of Gaussian values; tied ones can have 0
_RESOLUTION_MULTIPLE = 2  # a spacing of up to this many usual steps is due to rounding
_MIN_ROW_COUNT = 50  # with fewer, the mean spacing is too uncertain
_MIN_DISAGREEMENT_Z = 4
_ENTRY_BATCH_SIZE = 2**21  # correlations that are computed together
_MIN_SQUARE_SUM = 1e-12  # for a pair without a complete row
_MIN_WHOLE_FRACTION = 0.9  # of the separated values; with less, some outlying rows are undetected
_MIN_WHOLE_ROW_SIZE = 4  # fewer values are often extreme together


def find_separated_values(observations: Observations) -> np.ndarray:
    """Return a mask of shape (n, p), without the values that covariates explain."""
    values, regressors, _ = observations
    is_separated = _find_separated_tails(values)
    if regressors.shape[1] > 1 and is_separated.any():
        residuals = compute_residuals(values, regressors, True, observations.weights)
        is_separated &= _find_separated_tails(residuals.get_unweighted_scores())
    return is_separated | _find_whole_rows(is_separated)[:, None]


def _find_separated_tails(values: np.ndarray) -> np.ndarray:
    """Columns with equally many observed values are one batch."""
    lower = np.full(values.shape[1], -np.inf)
    upper = -lower
    sorted_columns = np.sort(values.T)  # missing values are last
    observed_counts = np.sum(~np.isnan(sorted_columns), axis=1)
    for n in np.unique(observed_counts[observed_counts >= _MIN_ROW_COUNT]):
        is_in_batch = observed_counts == n
        columns = sorted_columns[is_in_batch, :n]
        steps = np.sort(np.diff(columns))
        # The median of the positive steps. Any value serves for a constant column.
        median_indices = (np.sum(steps == 0, axis=1, keepdims=True) + n - 2) // 2
        median_steps = np.take_along_axis(steps, median_indices, axis=1)
        tolerances = _RESOLUTION_MULTIPLE * np.where(median_steps > 0, median_steps, 1)
        lower[is_in_batch] = -_find_upper_limits(-columns, tolerances)
        upper[is_in_batch] = _find_upper_limits(columns[:, ::-1], tolerances)
    return (values < lower) | (values > upper)


def _find_upper_limits(descending: np.ndarray, tolerances: np.ndarray) -> np.ndarray:
    """Return the value below each sorted row's most significant spacing, or else infinity."""
    batch_size, n = descending.shape
    count = int(_MAX_ERROR_FRACTION * n)
    distances = descending[:, : 3 * count + 1] - descending[:, [n // 2]] + tolerances
    ranks = np.arange(1, 3 * count + 1)
    mean_spacings = -np.mean(ranks[count:] * np.diff(np.log(distances[:, count:])), axis=1)
    ratios = distances[:, :count] / (distances[:, 1 : count + 1] + tolerances)
    spacings = ranks[:count] * np.log(ratios)
    limits = descending[np.arange(batch_size), spacings.argmax(axis=1) + 1]
    min_spacings = _MIN_SPACING_RATIO * np.maximum(mean_spacings, _MIN_MEAN_SPACING)
    # The positive values of a column that is nearly all zeros are not errors.
    is_separated = (spacings.max(axis=1) > min_spacings) & (limits > descending[:, -1])
    return np.where(is_separated, limits, np.inf)


def has_gross_errors(values: np.ndarray, *, include_rows: bool) -> bool:
    """Return whether the separated values are errors, and not a mode that the other columns share.

    Rows that are separated as a whole count only if `include_rows`.
    """
    is_separated = _find_separated_tails(values)
    in_row_count = is_separated[_find_whole_rows(is_separated)].sum()
    if in_row_count > is_separated.sum() / 2 and not include_rows:
        return False
    if in_row_count and in_row_count >= _MIN_WHOLE_FRACTION * is_separated.sum():
        return True
    return are_unrelated(values, is_separated, mask_partners=True)


def _find_whole_rows(is_separated: np.ndarray) -> np.ndarray:
    """Mark the rows in which at least half of the values are separated."""
    return is_separated.sum(axis=1) >= max(is_separated.shape[1] / 2, _MIN_WHOLE_ROW_SIZE)


def are_unrelated(
    values: np.ndarray, is_extreme: np.ndarray, *, mask_partners: bool = False
) -> bool:
    """Return whether the marked values disagree with their column's most correlated partner.

    The tail of a skewed or heavy-tailed column agrees with it, and errors do not. With
    `mask_partners`, only unmarked values are partners, since codes in one row agree.
    """
    if not is_extreme.any():
        return False
    intercept = np.ones((len(values), 1))
    normal = compute_residuals(compute_normal_scores(values), intercept, True)
    scores = normal.scores
    is_masked = is_extreme & mask_partners
    if mask_partners:
        masked_scores = compute_normal_scores(np.where(is_masked, np.nan, values))
        normal = compute_residuals(masked_scores, intercept, True)
    column_indices = np.flatnonzero(is_extreme.any(axis=0))
    partners, correlations = _find_partners(normal, column_indices)
    is_tested = is_extreme[:, column_indices] & ~is_masked[:, partners]
    predictions = (scores[:, column_indices] * correlations)[is_tested]
    information = predictions @ predictions
    shortfall = information - predictions @ normal.scores[:, partners][is_tested]
    return bool(shortfall > max(information / 3, _MIN_DISAGREEMENT_Z * np.sqrt(information)))


def _find_partners(normal: Residuals, column_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the most correlated partner of each of these columns, and that correlation.

    The columns are taken in batches, so that a wide table needs no p×p matrix.
    """
    scores = normal.scores
    squares = scores**2
    is_observed = np.ones(scores.shape) if normal.is_observed is None else 1.0 * normal.is_observed
    partners = []
    correlations = []
    batch_count = 1 + len(column_indices) * scores.shape[1] // _ENTRY_BATCH_SIZE
    for batch in np.array_split(column_indices, batch_count):
        square_sums = (squares[:, batch].T @ is_observed) * (is_observed[:, batch].T @ squares)
        block = scores[:, batch].T @ scores / np.sqrt(np.maximum(square_sums, _MIN_SQUARE_SUM))
        row_indices = np.arange(len(batch))
        block[row_indices, batch] = 0
        partners.append(np.abs(block).argmax(axis=1))
        correlations.append(block[row_indices, partners[-1]])
    return np.concatenate(partners), np.concatenate(correlations)
