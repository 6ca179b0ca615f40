"""The families of populations on which graph recovery is measured."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import networkx as nx
import numpy as np

import glassostat as gs
from scenarios.populations import (
    build_classic_populations,
    combine_populations,
    draw_causal_population,
    draw_population_on_graph,
    draw_tree_population,
    fit_population_to_dataset,
)


class Family(NamedTuple):
    """A function of (seed, rng) that returns populations by name, and their sample sizes."""

    build_populations: Callable
    sample_sizes: tuple[int, ...]


def _build_classic_family(seed, rng):
    return build_classic_populations(seed=seed)


def _build_real_data_family(seed, rng):
    return {
        "bfi": fit_population_to_dataset("bfi", p=25, threshold=0.05),
        "spi": fit_population_to_dataset("spi", p=70, threshold=0.06),
        "stocks": fit_population_to_dataset("stocks", p=80, threshold=0.08),
    }


def _build_incoherent_family(seed, rng):
    return {
        "two chains": combine_populations(gs.simulate.chain(30, 0.95), gs.simulate.chain(30, 0.25)),
        "causal 2": draw_causal_population(60, 2, rng),
        "causal 3": draw_causal_population(60, 3, rng),
        "strong grid": gs.simulate.grid(8, -0.26),
        "diamonds": combine_populations(*[gs.simulate.diamond(0.55)] * 10),
    }


def _build_wide_family(seed, rng):
    return {
        "strong tree": draw_tree_population(300, 0.5, 0.95, rng),
        "weak tree": draw_tree_population(300, 0.3, 0.6, rng),
        "causal 2": draw_causal_population(300, 2, rng),
        "random": gs.simulate.random(300, seed=seed),
    }


def _build_clustered_family(seed, rng):
    communities = nx.planted_partition_graph(5, 10, 0.4, 0.01, seed)
    small_world = nx.watts_strogatz_graph(50, 4, 0.15, seed)
    geometric = nx.random_geometric_graph(50, 0.18, seed=seed)
    return {
        "communities": draw_population_on_graph(communities, 0.15, rng),
        "small world": draw_population_on_graph(small_world, 0.3, rng),
        "geometric": draw_population_on_graph(geometric, 0, rng),
    }


def _build_small_family(seed, rng):
    return {
        "dense": draw_population_on_graph(nx.gnp_random_graph(15, 0.35, seed), 0.5, rng),
        "cliques": draw_population_on_graph(nx.ring_of_cliques(5, 4), 0.2, rng),
        "hubs": draw_population_on_graph(nx.barabasi_albert_graph(30, 2, seed), 0.5, rng),
        "ring": draw_population_on_graph(nx.cycle_graph(30), 0.5, rng),
        "causal 3": draw_causal_population(30, 3, rng),
        "tree": draw_tree_population(30, 0.3, 0.9, rng),
    }


FAMILIES = {
    "Classic": Family(_build_classic_family, (50, 100, 400, 2000)),
    "From real data": Family(_build_real_data_family, (150, 500, 2500, 20_000)),
    "Incoherent": Family(_build_incoherent_family, (100, 300, 3000)),
    "Wide": Family(_build_wide_family, (60, 150)),
    "Clustered": Family(_build_clustered_family, (100, 400, 2000)),
    "Small": Family(_build_small_family, (60, 150, 1500)),
}


@cache
def build_family(family_name, seed):
    """Return a family's populations, by name."""
    return FAMILIES[family_name].build_populations(seed, np.random.default_rng(seed))


def draw_family_sample(family_name, population_name, n, seed):
    """Return a population and a sample of n rows from it."""
    population = build_family(family_name, seed)[population_name]
    return population, population.sample(n, seed=[n, seed]).to_numpy()


def list_family_cases(seeds):
    """Return the arguments of `draw_family_sample` for every population and sample size."""
    return [
        (family_name, population_name, n, seed)
        for family_name, family in FAMILIES.items()
        for seed in seeds
        for population_name in build_family(family_name, seed)
        for n in family.sample_sizes
    ]
