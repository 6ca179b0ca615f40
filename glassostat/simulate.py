"""Populations with a known graph, and the sample size needed to recover it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ._covariance.options import ModelOptions
from ._data.matrices import read_precision
from ._linalg.dense import invert_positive_definite
from ._linalg.guarded import compute_cholesky, compute_eigenvalues
from ._linalg.precision import Precision
from ._models.factory import build_estimator
from ._models.gaussian.default_rule.rule import PrunedRefit
from ._models.gaussian.rules.base import Rule
from ._resampling.simulation import FAILED_TRIAL, Simulation, draw_rows, draw_scatter
from ._solvers.records import SolverOptions
from ._utils.memory import require_matrix_memory, require_memory
from ._utils.parallel import draw_task_seeds
from ._utils.replicates import ReplicateRunner
from ._utils.text import format_argument
from ._utils.validation import require_choice, require_count, require_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = [
    "Plan",
    "Population",
    "Recovery",
    "chain",
    "diamond",
    "grid",
    "plan",
    "random",
    "recovery",
    "scale_free",
    "star",
]

# The search of `plan` grows the sample size until it reaches the target, and then bisects.
_INITIAL_LOWER_NOBS = 5  # assumed to be insufficient, without a simulation
_NOBS_GROWTH_FACTOR = 4
_MAX_BRACKET_RATIO = 1.1  # the result is accurate to 10%
_TARGET_TOL = 1e-9  # makes the upper bound of `target` inclusive

_BYTES_PER_POPULATION_ENTRY = 64  # peak memory of building Θ, its inverse and the factor of that
_BYTES_PER_GRAPH_EDGE = 400  # in networkx
_BYTES_PER_TRIAL = 1000  # its task, and its measures


class Population:
    """A distribution with mean zero and a known precision matrix.

    Parameters
    ----------
    precision
        A positive definite matrix, or a `Fit`. Entries under 1e-10 of ``sqrt(Θ_ii Θ_jj)`` are
        treated as rounding error, and set to 0.

    Attributes
    ----------
    precision, covariance
        Θ and its inverse, as p×p arrays.
    names
        The variables' names.
    """

    def __init__(self, precision: Any) -> None:
        self.precision, self.names = read_precision(precision)
        _require_population_memory(len(self.names))
        self.covariance = invert_positive_definite(self.precision)
        self._cholesky_factor = compute_cholesky(self.covariance)

    def __repr__(self) -> str:
        edge_count = Precision.from_dense(self.precision).n_edges
        return f"<Population: {len(self.names)} variables, {edge_count} edges>"

    def sample(self, n: int, seed: Any = None, *, df: float | None = None) -> pd.DataFrame:
        """Draw n rows: Gaussian, or multivariate t with `df` > 2 and the same covariance.

        Each call draws new rows, unless it is given a `seed`.
        """
        df = None if df is None else require_number("df", df, above=2)
        n = require_count("n", n)
        values = draw_rows(self._cholesky_factor, n, df, np.random.default_rng(seed))
        return pd.DataFrame(values, columns=self.names)

    def sample_covariance(self, n: int, seed: Any = None) -> np.ndarray:
        """Draw ``XᵀX / n`` for n Gaussian rows, from the Wishart distribution if n ≥ p."""
        n = require_count("n", n)
        return draw_scatter(self._cholesky_factor, n, np.random.default_rng(seed)) / n


def chain(p: int, rho: float) -> Population:
    """Return the chain with ``Σ_ij = rho^|i − j|``."""
    p = require_count("p", p)
    _require_population_memory(p)
    nodes = np.arange(p)
    return _build_tree_population(p, parents=nodes[:-1], children=nodes[1:], rho=rho)


def star(p: int, spokes: int, rho: float) -> Population:
    """Return a hub with correlation `rho` to each spoke. The other variables are independent."""
    spokes = require_count("spokes", spokes)
    p = require_count("p", p)
    if spokes >= p:
        raise ValueError(
            f"spokes must be at most p - 1 = {p - 1}; got {format_argument('spokes', spokes)}."
        )
    _require_population_memory(p)
    return _build_tree_population(
        p, parents=np.zeros(spokes, int), children=np.arange(1, spokes + 1), rho=rho
    )


def grid(side: int, omega: float) -> Population:
    """Return the side × side lattice with ``Θ = I + omega · adjacency``."""
    side = require_count("side", side)
    _require_population_memory(side * side)
    chain_adjacency = np.eye(side, k=1) + np.eye(side, k=-1)
    adjacency = np.kron(chain_adjacency, np.eye(side)) + np.kron(np.eye(side), chain_adjacency)
    return Population(np.eye(side * side) + require_number("omega", omega) * adjacency)


def diamond(rho: float) -> Population:
    """Return the paper's four variables with every edge but the one between the first and last."""
    rho = require_number("rho", rho, above=-(0.5**0.5), below=0.5**0.5)
    first_last_correlation = 2 * rho * rho  # makes their partial correlation 0
    covariance = np.array(
        [
            [1, rho, rho, first_last_correlation],
            [rho, 1, 0, rho],
            [rho, 0, 1, rho],
            [first_last_correlation, rho, rho, 1],
        ]
    )
    return Population(invert_positive_definite(covariance))


def random(
    p: int, degree: float = 3, *, smallest_eigenvalue: float = 0.1, seed: Any = None
) -> Population:
    """Return a graph with each edge present with probability ``degree / p``.

    Θ has a unit diagonal. Its entries have random signs and magnitudes uniform on 0.5 to 1,
    scaled to give it the `smallest_eigenvalue`.
    """
    rng = np.random.default_rng(seed)
    p = require_count("p", p)
    _require_population_memory(p)
    edge_probability = require_number("degree", degree, at_least=0) / p
    upper_adjacency = np.triu(rng.random((p, p)) < edge_probability, 1)
    return _draw_weighted_population(upper_adjacency, smallest_eigenvalue, rng)


def scale_free(
    p: int, links: int = 1, *, smallest_eigenvalue: float = 0.1, seed: Any = None
) -> Population:
    """Return a Barabási–Albert graph with `links` edges per new node, weighted as `random`."""
    import networkx as nx

    rng = np.random.default_rng(seed)
    links = require_count("links", links)
    p = require_count("p", p, at_least=links + 1)
    _require_population_memory(p)
    require_memory(
        _BYTES_PER_GRAPH_EDGE * p * links, f"A graph with {links:,} links per node", "Reduce links."
    )
    graph = nx.barabasi_albert_graph(p, links, seed=int(rng.integers(2**31)))
    upper_adjacency = np.triu(nx.to_numpy_array(graph), 1)
    return _draw_weighted_population(upper_adjacency, smallest_eigenvalue, rng)


class Recovery(pd.DataFrame):
    """A table with a row per sample size, whose `plot()` draws the recovery curves.

    Its columns are `nobs` and, as means over trials: `success` (the exact signed support),
    `sensitivity`, `false_discovery` (a fraction of the selected edges), `n_edges`, `penalty`, and
    the `max_error`, `frobenius_error` and `spectral_error` of Θ. A trial that gives no estimate
    counts as 0 in `success` and `sensitivity`, and is excluded from the other means.
    """

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw success, sensitivity and false discoveries against n."""
        from ._reporting.plots.curves import plot_recovery

        return plot_recovery(self, ax)


def recovery(
    population: Population,
    nobs: int | Iterable[int],
    *,
    penalty: float | str | Rule = "auto",
    trials: int = 100,
    prune: bool = False,
    df: float | None = None,
    standardize: bool = True,
    center: bool = True,
    seed: int | None = 0,
    n_jobs: int | None = None,
) -> Recovery:
    """Simulate how well the graph is recovered at each sample size.

    Parameters
    ----------
    population
        The true distribution: a `Population`, a precision matrix or a `Fit`.
    nobs
        One or several sample sizes.
    penalty
        A number or a rule, as for `GraphicalModel.fit`.
    trials
        The number of samples to draw at each sample size.
    prune
        Follow each fit with ``refit(prune=True)``.
    df
        Draw from a multivariate t with these degrees of freedom, instead of a Gaussian.
    standardize, center
        As for `GraphicalModel`. Both False is the paper's estimator.
    seed, n_jobs
        The result depends on the seed only.

    Examples
    --------
    >>> import glassostat as gs
    >>> truth = gs.simulate.chain(10, 0.3)
    >>> table = gs.simulate.recovery(truth, [30, 3000], penalty=gs.Rate(4), trials=20)
    >>> table["success"].tolist()
    [0.0, 1.0]
    """
    if not isinstance(population, Population):
        population = Population(population)
    if not isinstance(nobs, Iterable):
        nobs = [nobs]
    sample_sizes = [require_count("nobs", n, at_least=2) for n in nobs]
    trials = require_count("trials", trials)
    df = None if df is None else require_number("df", df, above=2)
    estimator = build_estimator(penalty, SolverOptions())
    simulation = Simulation(
        true_precision=population.precision,
        cholesky_factor=population._cholesky_factor,  # noqa: SLF001 (private to this module)
        df=df,
        options=ModelOptions(standardize=standardize, center=center),
        estimator=PrunedRefit(estimator) if prune else estimator,
    )
    bytes_per_trial = _BYTES_PER_TRIAL * len(sample_sizes)
    tasks = [
        (n, trial_seed)
        for n in sample_sizes
        for trial_seed in draw_task_seeds(seed, trials, "trials", bytes_per_trial)
    ]
    runner = ReplicateRunner(simulation.run_trial, tasks, n_jobs, "Trials")
    results = pd.DataFrame([measures or FAILED_TRIAL for measures in runner.iter_results()])
    size_indices = np.repeat(np.arange(len(sample_sizes)), trials)
    table = results.groupby(size_indices).mean()
    table.insert(0, "nobs", sample_sizes)
    return Recovery(table)


class Plan(NamedTuple):
    """The required sample size (None if `max_nobs` is insufficient), and the simulation results."""

    nobs: int | None
    table: Recovery


def plan(
    population: Population,
    *,
    goal: str = "sensitivity",
    target: float = 0.8,
    max_nobs: int = 1_000_000,
    trials: int = 50,
    **options: Any,
) -> Plan:
    """Find, by simulation and to within 10%, the sample size needed to recover a graph.

    Parameters
    ----------
    population
        The true distribution to assume, such as a pilot study's `Fit`.
    goal
        ``"sensitivity"``, the fraction of true edges selected, or ``"success"``, the exact
        signed graph.
    target
        The required mean of `goal` over trials.
    max_nobs
        The largest sample size to simulate.
    trials
        The number of samples to draw at each sample size.
    **options
        Passed to `recovery`.
    """
    require_choice("goal", goal, ("sensitivity", "success"))
    require_number("target", target, above=0, below=1 + _TARGET_TOL)
    max_nobs = require_count("max_nobs", max_nobs, at_least=10)
    tables: list[pd.DataFrame] = []

    def reaches_target(n: int) -> bool:
        table = recovery(population, n, trials=trials, **options)
        tables.append(table)
        return bool(table[goal].iloc[0] >= target)

    lower = _INITIAL_LOWER_NOBS
    upper = None
    while upper is None and lower < max_nobs:
        n = min(_NOBS_GROWTH_FACTOR * lower, max_nobs)
        if reaches_target(n):
            upper = n
        else:
            lower = n
    while upper is not None and upper > _MAX_BRACKET_RATIO * lower + 1:
        n = round((lower * upper) ** 0.5)
        if reaches_target(n):
            upper = n
        else:
            lower = n
    return Plan(upper, Recovery(pd.concat(tables).sort_values("nobs", ignore_index=True)))


def _require_population_memory(p: int) -> None:
    require_matrix_memory(p, _BYTES_PER_POPULATION_ENTRY, "A population")


def _build_tree_population(
    p: int, *, parents: np.ndarray, children: np.ndarray, rho: float
) -> Population:
    """Return an acyclic graph with unit variances and correlation `rho` along each edge."""
    rho = require_number("rho", rho, above=-1, below=1)
    degrees = np.bincount(np.r_[parents, children], minlength=p)
    precision = np.diag(1 + degrees * rho**2 / (1 - rho**2))
    precision[parents, children] = precision[children, parents] = -rho / (1 - rho**2)
    return Population(precision)


def _draw_weighted_population(
    upper_adjacency: np.ndarray, smallest_eigenvalue: float, rng: np.random.Generator
) -> Population:
    """Draw weights for the edges of an upper triangle, as `random` describes."""
    require_number("smallest_eigenvalue", smallest_eigenvalue, above=0, below=1)
    shape = upper_adjacency.shape
    weights = upper_adjacency * rng.uniform(0.5, 1, shape) * rng.choice([-1, 1], shape)
    weights = weights + weights.T
    eigenvalue_magnitude = -compute_eigenvalues(weights)[0] or 1.0  # 0 if there is no edge
    return Population(
        np.eye(len(weights)) + weights * (1 - smallest_eigenvalue) / eigenvalue_magnitude
    )
