"""Kinds of data that need different methods, each drawn so that it has a population's graph."""

from functools import partial

import numpy as np
from scipy.special import expit

from scenarios.studies import Sample, Study

_ISING_SWEEP_COUNT = 40
_ISING_COUPLING_PER_PARTIAL = 4  # gives about the correlations of the thresholded population


def _draw_study(study, population, n, rng):
    return study.draw_sample(population.covariance, n, rng).values


def _draw_gaussian_rows(population, n, rng):
    return _draw_study(Study(), population, n, rng)


def _draw_contaminated(is_cellwise, is_shifted, population, n, rng):
    """Replace 1% to 5% of the rows or cells by wide noise, or shift them by 3 to 8 deviations."""
    values = _draw_gaussian_rows(population, n, rng)
    is_outlier = rng.random(values.shape if is_cellwise else (n, 1)) < rng.uniform(0.01, 0.05)
    outliers = values + rng.uniform(3, 8) if is_shifted else 5 * rng.standard_normal(values.shape)
    return np.where(is_outlier, outliers, values)


def _draw_straightliners(population, n, rng):
    """Draw five-point ratings, of which 5% of the respondents give one answer throughout."""
    ratings = np.digitize(_draw_gaussian_rows(population, n, rng), (-1.3, -0.45, 0.45, 1.3))
    return np.where(rng.random((n, 1)) < 0.05, rng.integers(5, size=(n, 1)), ratings).astype(float)


def _draw_ising_rows(population, n, rng):
    """Draw binary items by Gibbs sampling, with the partial correlations as couplings."""
    precision = population.precision
    scale = np.sqrt(precision.diagonal())
    couplings = _ISING_COUPLING_PER_PARTIAL * (
        np.eye(len(scale)) - precision / np.outer(scale, scale)
    )
    thresholds = rng.uniform(-1.5, 0, len(scale)) - couplings.sum(axis=0) * 0.35
    items = rng.random((len(scale), n)).round()
    for _ in range(_ISING_SWEEP_COUNT):
        for j, threshold in enumerate(thresholds):
            items[j] = rng.random(n) < expit(threshold + couplings[j] @ items)
    return items.T


def _draw_linear_skewed_rows(population, n, rng):
    """Mix exponential noise linearly, so that transforming the columns would add edges."""
    noise = rng.exponential(size=(n, len(population.covariance))) - 1
    return noise @ np.linalg.cholesky(population.covariance).T


def _draw_skewed_rows_with_zeros(population, n, rng):
    latent = _draw_gaussian_rows(population, n, rng)
    return np.where(latent > 0, np.exp(2 * latent), 0)


def _draw_skewed_rows_with_errors(is_cellwise, population, n, rng):
    """Multiply 2% of mildly skewed rows or cells by 100, as a wrong unit does."""
    values = np.exp(0.5 * _draw_gaussian_rows(population, n, rng))
    return np.where(rng.random(values.shape if is_cellwise else (n, 1)) < 0.02, 100, 1) * values


def _draw_slightly_shifted_cells(log_sd, population, n, rng):
    """Shift 4% of the cells of Gaussian or skewed columns, by too little to separate them."""
    values = _draw_gaussian_rows(population, n, rng)
    shift = 3
    if log_sd:
        values = np.exp(log_sd * values)
        shift = 5 * values.std()
    return values + shift * (rng.random(values.shape) < 0.04)


def _draw_ratings_with_codes(population, n, rng):
    """Replace 2% of the answers by 99, a code for a refusal that was not declared as missing."""
    ratings = _draw_study(Study(margins="ordinal"), population, n, rng)
    return np.where(rng.random(ratings.shape) < 0.02, 99, ratings)


def _draw_ratings_with_clustered_codes(population, n, rng):
    """Replace 40% of the answers of 10% of the respondents by 99."""
    ratings = _draw_study(Study(margins="ordinal"), population, n, rng)
    return np.where((rng.random((n, 1)) < 0.1) & (rng.random(ratings.shape) < 0.4), 99, ratings)


def _draw_rounded_rows_with_shifted_cells(population, n, rng):
    """Shift 5% of the cells by 5 standard deviations, and round to a third of one."""
    values = _draw_gaussian_rows(population, n, rng)
    return np.round(3 * (values + 5 * (rng.random(values.shape) < 0.05)))


def _draw_t_rows_with_shifted_cells(population, n, rng):
    """Shift 3% of the cells by 6 standard deviations, which overlaps the tail of the t."""
    values = _draw_study(Study(tails="t", tail_df=5), population, n, rng)
    return values + 6 * values.std(axis=0) * (rng.random(values.shape) < 0.03)


def _draw_covariate_effects(population, n, rng):
    covariate = rng.standard_normal((n, 1))
    return covariate, covariate * rng.uniform(0.75, 2.25, len(population.covariance))


def _draw_skewed_errors_with_covariate(population, n, rng):
    covariate, effects = _draw_covariate_effects(population, n, rng)
    errors = np.exp(_draw_gaussian_rows(population, n, rng))
    return Sample(errors + effects, {"covariates": covariate})


def _draw_ratings_with_covariate(population, n, rng):
    covariate, effects = _draw_covariate_effects(population, n, rng)
    ratings = np.digitize(_draw_gaussian_rows(population, n, rng) + effects, (0, 1, 2.5))
    return Sample(ratings.astype(float), {"covariates": covariate})


def _draw_t_rows_with_errors(population, n, rng):
    values = _draw_study(Study(tails="t", tail_df=4), population, n, rng)
    return np.where(rng.random(values.shape) < 0.02, 12 + rng.random(values.shape), values)


DATA_KINDS = {
    "Gaussian": _draw_gaussian_rows,
    "t3": partial(_draw_study, Study(tails="t", tail_df=3)),
    "t5": partial(_draw_study, Study(tails="t", tail_df=5)),
    "t10": partial(_draw_study, Study(tails="t", tail_df=10)),
    "outlying rows": partial(_draw_contaminated, False, False),
    "shifted rows": partial(_draw_contaminated, False, True),
    "outlying cells": partial(_draw_contaminated, True, False),
    "shifted cells": partial(_draw_contaminated, True, True),
    "log-normal": partial(_draw_study, Study(margins="skewed")),
    "log-t": partial(_draw_study, Study(margins="skewed", tails="t")),
    "linear skewed": _draw_linear_skewed_rows,
    "floor items": partial(_draw_study, Study(margins="floor")),
    "symmetric items": partial(_draw_study, Study(margins="ordinal")),
    "binary items": partial(_draw_study, Study(margins="binary")),
    "Ising": _draw_ising_rows,
    "censored": partial(_draw_study, Study(margins="censored")),
    "mixed": partial(_draw_study, Study(margins="mixed")),
    "ordinal at random": partial(
        _draw_study, Study(margins="ordinal", missing="at random", missing_fraction=0.3)
    ),
    "straightliners": _draw_straightliners,
    "skewed with zeros": _draw_skewed_rows_with_zeros,
    "skewed with outlying rows": partial(_draw_skewed_rows_with_errors, False),
    "skewed with outlying cells": partial(_draw_skewed_rows_with_errors, True),
    "t4 with outlying cells": _draw_t_rows_with_errors,
    "slightly shifted cells": partial(_draw_slightly_shifted_cells, 0),
    "skewed with shifted cells": partial(_draw_slightly_shifted_cells, 0.5),
    "ratings with codes": _draw_ratings_with_codes,
    "ratings with clustered codes": _draw_ratings_with_clustered_codes,
    "rounded with shifted cells": _draw_rounded_rows_with_shifted_cells,
    "t5 with shifted cells": _draw_t_rows_with_shifted_cells,
}
"""Functions of (population, n, rng) that return the rows."""

COVARIATE_KINDS = {
    "skewed errors with a covariate": _draw_skewed_errors_with_covariate,
    "ratings with a covariate": _draw_ratings_with_covariate,
}
"""Functions of (population, n, rng) that return a `Sample`, whose options have the covariate."""
