"""What rows of unequal scale add to the variance of an estimate from a series."""

import numpy as np


def combine_ratios(
    tail_ratios: np.ndarray, serial_ratios: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """Return the variance ratios of a series whose rows also have unequal scales s.

    The products of two columns have an autocovariance proportional to E[s²·s'²], for the scales of
    two near rows. `serial_ratios` come from the columns' own, which are proportional to E[s·s'].
    """
    squared_scales = np.mean(scores**2, axis=1)
    lagged_products = squared_scales[1:] * squared_scales[:-1]
    factor = np.mean(lagged_products) / np.mean(np.sqrt(lagged_products)) ** 2
    # Gaussian rows also differ in their norms, but have tail ratios of 1.
    return tail_ratios + np.minimum(factor, tail_ratios) * (serial_ratios - 1)
