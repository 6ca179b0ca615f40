"""The populations and the rows of a scenario's groups."""

from typing import NamedTuple

import numpy as np

from scenarios.graph_families import compute_partial_correlations, standardize_population

_CHANGE_FACTORS = (0, 0, 0.5, -1)  # a differing edge is removed, halved or reversed
_MIN_EIGENVALUE_RATIO = 0.5  # of a changed Θ to the original; the changes are reduced to meet it
_SHARED_VARIANCE_FRACTION = 0.5  # of the subject's or cluster's effect in linked groups
_CROSSED_CLUSTER_SIZE = 10  # rows of the smallest group
_MIN_CROSSED_CLUSTER_COUNT = 10


class Layout(NamedTuple):
    """The number of groups, and how their rows are related.

    Odd-numbered groups are like the scenario's second group, except that `swaps_sizes` makes them
    the smaller ones. `linkage` is None, "paired" for waves of the same subjects, or "crossed" for
    clusters that contain rows of every group.
    """

    group_count: int = 2
    swaps_sizes: bool = False
    linkage: str | None = None


LAYOUTS = (
    Layout(),
    Layout(swaps_sizes=True),
    Layout(linkage="paired"),
    Layout(swaps_sizes=True, linkage="crossed"),
    Layout(3, swaps_sizes=True, linkage="paired"),
    Layout(4),
)
"""A scenario has the layout at index `population_seed` modulo their number."""


def get_layout(scenario):
    """Return the scenario's layout. Groups are linked only if rows have no other structure."""
    layout = LAYOUTS[scenario.population_seed % len(LAYOUTS)]
    has_row_structure = any(
        study.dependence or study.order or study.tails or study.missing == "at random"
        for study in (scenario.study, scenario.second_study or scenario.study)
    )
    return layout._replace(linkage=None) if has_row_structure else layout


def list_studies(scenario):
    """Return each group's study."""
    studies = (scenario.study, scenario.second_study or scenario.study)
    return [studies[code % 2] for code in range(get_layout(scenario).group_count)]


def list_group_sizes(scenario):
    """Return each group's number of rows."""
    layout = get_layout(scenario)
    sizes = (scenario.n, round(scenario.n * scenario.size_ratio))
    return [sizes[(code + layout.swaps_sizes) % 2] for code in range(layout.group_count)]


def draw_group_populations(scenario):
    """Change `differing_fraction` of the edges, each in a random proper subset of the groups.

    The changes are made on Θ with a unit diagonal, so every other partial correlation is equal in
    all groups.
    """
    rng = np.random.default_rng([scenario.population_seed, 1])
    group_count = get_layout(scenario).group_count
    scale = np.sqrt(scenario.population.precision.diagonal())
    base = scenario.population.precision / np.outer(scale, scale)
    edges = rng.permutation(np.argwhere(np.triu(base, 1)))
    changes = np.zeros((group_count, *base.shape))
    for i, j in edges[: int(np.ceil(scenario.differing_fraction * len(edges)))]:
        group_codes = rng.permutation(group_count)[: rng.integers(1, group_count)]
        changes[group_codes, i, j] = (rng.choice(_CHANGE_FACTORS) - 1) * base[i, j]
    changes += changes.transpose(0, 2, 1).copy()
    min_eigenvalue = _MIN_EIGENVALUE_RATIO * np.linalg.eigvalsh(base)[0]
    while np.linalg.eigvalsh(base + changes).min() < min_eigenvalue:
        changes /= 2
    return [standardize_population(base + change) for change in changes]


def find_differing_pairs(populations):
    """Mark the pairs i < j whose partial correlation is unequal between the populations."""
    partials = [compute_partial_correlations(population.precision) for population in populations]
    return np.ptp(partials, axis=0) > 1e-12


def _draw_unit_codes(linkage, sizes, rng):
    """Return, for each group, the subject or the crossed cluster of each row."""
    if linkage == "paired":  # subjects drop out of the smaller waves
        return [np.arange(size) for size in sizes]
    cluster_count = max(min(sizes) // _CROSSED_CLUSTER_SIZE, _MIN_CROSSED_CLUSTER_COUNT)
    return [rng.integers(cluster_count, size=size) for size in sizes]


def draw_groups(scenario, populations, rng, *, allows_linkage=False):
    """Return the `data`, `by` and options of `JointModel`, or with linkage those of `compare`."""
    linkage = get_layout(scenario).linkage if allows_linkage else None
    sizes = list_group_sizes(scenario)
    covariances = [population.covariance for population in populations]
    means = [scenario.mean_shift * (code % 2) for code in range(len(sizes))]
    arguments = {"by": np.repeat(np.arange(len(sizes)), sizes), "method": scenario.study.method}
    if linkage:
        unit_codes = _draw_unit_codes(linkage, sizes, rng)
        arguments["paired" if linkage == "paired" else "clusters"] = np.concatenate(unit_codes)
        effects = rng.standard_normal((max(sizes), scenario.p))
        for code, covariance in enumerate(covariances):
            root = np.linalg.cholesky(_SHARED_VARIANCE_FRACTION * covariance)
            means[code] += effects[unit_codes[code]] @ root.T
            covariances[code] = (1 - _SHARED_VARIANCE_FRACTION) * covariance

    samples = [
        study.draw_sample(covariance, size, rng, mean)
        for study, covariance, size, mean in zip(
            list_studies(scenario), covariances, sizes, means, strict=True
        )
    ]
    arguments["data"] = np.vstack([sample.values for sample in samples])
    for name in samples[0].options.keys() - {"method"}:
        arguments[name] = np.concatenate([sample.options[name] for sample in samples])
    if scenario.study.dependence == "clusters":  # each group has its own
        arguments["clusters"] += arguments["by"] * max(sizes)
    return arguments
