"""The baseline for subjects' networks: a blend of each one's covariance with the mean of all."""

import numpy as np

_BLEND_WEIGHTS = np.linspace(0.05, 1, 20)


def score_best_blend(train_groups, test_groups):
    """Return the mean log density of the test rows, at the blend weight that is best for them."""
    covariances = np.array([np.cov(rows.T, bias=True) for rows in train_groups])
    mean = np.average(covariances, axis=0, weights=[len(rows) for rows in train_groups])
    deviations = [
        test - train.mean(axis=0) for train, test in zip(train_groups, test_groups, strict=True)
    ]
    scatters = np.array([np.einsum("ti,tj->ij", rows, rows) for rows in deviations])
    counts = np.array([len(rows) for rows in test_groups])

    def compute_score(weight):
        blends = (1 - weight) * covariances + weight * mean
        deviance = np.vdot(np.linalg.inv(blends), scatters)
        deviance += counts @ np.linalg.slogdet(2 * np.pi * blends)[1]
        return -deviance / 2 / counts.sum()

    return max(map(compute_score, _BLEND_WEIGHTS))


def stack_groups(groups):
    """Return the rows of all groups, and each row's group."""
    return np.vstack(groups), np.repeat(np.arange(len(groups)), [len(rows) for rows in groups])
