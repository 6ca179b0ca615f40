"""Reference computations and small utilities that several test modules use."""

import os
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import glassostat as gs

REPOSITORY_ROOT = Path(__file__).parents[1]


def get_edge_set(result):
    return set(zip(result.edges["source"], result.edges["target"], strict=True))


def build_chain_edges(names):
    return set(pairwise(names))


def get_summary_text(result):
    """Return the summary with single spaces, so that a phrase matches across line breaks."""
    return " ".join(str(result.summary()).split())


def estimate_correlation(data, **options):
    """Return the sample covariance of `GraphicalModel(data, **options)`, with a unit diagonal."""
    covariance = gs.GraphicalModel(data, **options).sample_covariance
    variances = np.diag(covariance)
    return covariance / np.sqrt(np.outer(variances, variances))


def compute_relative_difference(actual, expected):
    """Return the largest difference of entries, scaled so that `expected` has a unit diagonal."""
    actual = np.asarray(actual)
    expected = np.asarray(expected)
    scale = np.sqrt(expected.diagonal())
    return np.abs((actual - expected) / np.outer(scale, scale)).max()


def draw_white_noise(n, p, seed=0):
    return np.random.default_rng(seed).standard_normal((n, p))


def draw_correlated_sample(rng, n, p, strength=0.4):
    """Draw white noise times a random sparse mixing matrix."""
    mixing = np.eye(p) + strength * rng.standard_normal((p, p)) * (rng.random((p, p)) < 3 / p)
    return rng.standard_normal((n, p)) @ mixing


def mask_at_random(data, fraction, seed=0):
    return data.mask(np.random.default_rng(seed).random(data.shape) < fraction)


def set_read_only(array):
    array.flags.writeable = False
    return array


def compute_reference_gap(covariance, precision, penalties):
    """Return the duality gap from its definition, with none of the package's code."""
    theta = np.asarray(precision)
    support = theta != 0
    dual = np.clip(np.linalg.inv(theta), covariance - penalties, covariance + penalties)
    dual[support] = covariance[support] + penalties[support] * np.sign(theta[support])
    assert np.linalg.eigvalsh(theta)[0] > 0
    assert np.linalg.eigvalsh(dual)[0] > 0
    linear_terms = np.sum(covariance * theta) + penalties[support] @ np.abs(theta[support])
    return linear_terms - np.linalg.slogdet(theta)[1] - np.linalg.slogdet(dual)[1] - len(theta)


def build_penalty_matrix(p, penalty):
    """Return a matrix with `penalty` off the diagonal and zeros on it."""
    return penalty * (1 - np.eye(p))


def start_python(code, cwd=None, **environment):
    """Run `code` in a subprocess whose standard output is a text pipe."""
    return subprocess.Popen(
        [sys.executable, "-c", code],
        stdout=subprocess.PIPE,
        text=True,
        cwd=cwd,
        env=os.environ | environment,
    )


def build_dataset_param(name, *values):
    """Return a test case on a data set, marked as needing the R package that distributes it."""
    package = {"bfi": "psych", "spi": "psychTools", "stocks": "huge"}.get(name, "ALL")
    return pytest.param(name, *values, marks=pytest.mark.r(package))
