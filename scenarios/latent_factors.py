"""Replicates that measure the recovery of a graph and of its number of latent factors."""

from functools import partial

import numpy as np

import glassostat as gs
from scenarios.metrics import compute_recovery_metrics

_LOCAL_FACTOR_SIZE = 6


def draw_factor_sample(factor_count, seed):
    """Return a sparse population, and a sample from it plus factors with dense loadings."""
    rng = np.random.default_rng([seed, factor_count, 19])
    p = int(rng.integers(40, 101))
    n = int(np.exp(rng.uniform(np.log(400), np.log(4000))))
    population_builders = [
        partial(gs.simulate.chain, p, rng.uniform(0.3, 0.7)),
        partial(gs.simulate.random, p, rng.uniform(2, 3), seed=rng),
        partial(gs.simulate.scale_free, p, seed=rng),
        partial(gs.simulate.grid, round(p**0.5), rng.uniform(0.15, 0.23)),
    ]
    population = population_builders[seed % 4]()
    scale = np.sqrt(population.covariance.diagonal())
    loading_scales = rng.uniform(0.35, 0.8, (factor_count, 1))
    loadings = rng.normal(0, loading_scales, (factor_count, len(scale)))
    loadings[:1] = np.abs(loadings[:1])  # the first is a general factor, like a market index
    sample = population.sample(n, rng).to_numpy()
    factors = rng.standard_normal((n, factor_count))
    return population, sample / scale + factors @ loadings


def evaluate_factor_recovery(population, observations, factor_count):
    """Return the accuracy of the default fit with hidden="auto"."""
    factor_fit = gs.GraphicalModel(observations).fit(hidden="auto")
    return {
        "is_factor_count_correct": factor_fit.n_hidden == factor_count,
        "f1": compute_recovery_metrics(factor_fit.partial_correlation, population)["f1"],
    }


def draw_loadings(p, factor_count, rng, *, is_dense):
    """Draw (p, factor_count) loadings: on all variables, or on six of its own for each factor."""
    if is_dense:
        loadings = rng.normal(0, rng.uniform(0.35, 0.8, factor_count), (p, factor_count))
        loadings[:, :1] = np.abs(loadings[:, :1])  # a general factor, like a market index
        return loadings
    factor_codes = rng.permutation(p) // _LOCAL_FACTOR_SIZE
    return (factor_codes[:, None] == np.arange(factor_count)) * rng.uniform(0.6, 1, (p, 1))


def add_factors(covariance, loadings):
    """Return the correlation matrix of variables with this `covariance`, plus the factors."""
    covariance = covariance + loadings @ loadings.T
    scale = np.sqrt(covariance.diagonal())
    return covariance / np.outer(scale, scale)
