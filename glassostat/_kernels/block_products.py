"""The products of rows that share a block, for blocks of 2, 4, 8, ... consecutive rows."""

import numpy as np

from . import compile_kernel


@compile_kernel
def add_block_products(
    scores: np.ndarray, adjacent: np.ndarray, joined: np.ndarray, pending: np.ndarray
) -> None:
    """Sum products within each column of `scores`, shape (n, p), in one pass.

    The first axis of the other arrays is 0 for the scores and 1 for their squares. `adjacent`,
    shape (2, p), gains the products of successive rows. `joined`, shape (2, level_count, p), gains
    those of the sums of the two halves of each block of 2^(level + 1) rows. `pending`, shape
    (2, level_count + 1, p), is a workspace for the sums of the blocks that are still incomplete.
    """
    n, p = scores.shape
    level_count = joined.shape[1]
    for i in range(1, n):
        for j in range(p):
            product = scores[i, j] * scores[i - 1, j]
            adjacent[0, j] += product
            adjacent[1, j] += product * product
    for pair in range(n // 2):
        top = 1  # the level of the longest block that ends with this pair of rows
        while top < level_count and (pair >> (top - 1)) & 1:
            top += 1
        for j in range(p):
            first = scores[2 * pair, j]
            second = scores[2 * pair + 1, j]
            joined[0, 0, j] += first * second
            joined[1, 0, j] += first * first * second * second
            pending[0, top, j] = first + second
            pending[1, top, j] = first * first + second * second
        for power in range(2):
            for level in range(1, top):
                for j in range(p):
                    joined[power, level, j] += pending[power, level, j] * pending[power, top, j]
                    pending[power, top, j] += pending[power, level, j]
