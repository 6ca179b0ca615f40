"""A fitted Gaussian graphical model."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from .._models.gaussian.default_rule.rule import PrunedRefit
from .._models.gaussian.estimates import PenalizedEstimate
from .._models.gaussian.refit import Refit
from .._models.gaussian.state import FitState
from .._models.posterior.sampler import sample_posterior
from .._postestimation.bounds import Bounds, report_bounds
from .._postestimation.edge_table import render_edges_as_latex, tabulate_fit_edges
from .._postestimation.facts import describe_predictability, get_search_fdr
from .._postestimation.fit_summary import summarize_fit
from .._postestimation.inference import build_inference_table, compute_edge_covariance
from .._postestimation.likelihood import compute_aic, compute_bic, compute_log_likelihood
from .._postestimation.verification import Verification, verify_fit
from .._reporting.summary import Summary
from .._resampling.likelihood_ratio import compute_likelihood_ratios
from .._utils.validation import require_number
from .network_result import NetworkResult
from .posterior import Posterior
from .prediction import PredictionMixin
from .selection import Selection

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from scipy.sparse import csr_array


class Fit(PredictionMixin, NetworkResult):
    """An estimated precision matrix, its graph and its certificate.

    Matrices and the likelihood are in the data's units, or on the latent correlation scale
    for rank and polychoric methods. `penalty`, `objective` and `duality_gap` are on the scale
    that was solved. With hidden factors, the graph, `partial_correlation` and `sparse_precision`
    are given the factors; `covariance`, `precision` and the likelihood are of the variables alone.
    """

    _state_class = FitState
    state: FitState

    def __repr__(self) -> str:
        suffix = ", refit" if self.state.estimate.is_refit else ""
        size = f"{len(self.state.names)} variables, {self.n_edges} edges"
        fdr = get_search_fdr(self.state.estimate)
        setting = f"penalty={self.penalty:.4g}" if fdr is None else f"fdr={fdr:g}"
        return f"<Fit: {size}, {setting}{suffix}>"

    @property
    def method(self) -> str:
        """The name of the method that estimated S, which the default rule may have chosen."""
        return self.state.estimator_input.options.method.name

    @property
    def penalty(self) -> float:
        """The penalty; for a refit, that of the penalised fit that it came from."""
        return self.state.estimate.start.lasso.penalty

    @property
    def converged(self) -> bool:
        """Whether the duality gap is at most ``tol · p``."""
        return self.state.estimate.converged

    @cached_property
    def edges(self) -> pd.DataFrame:
        """`source`, `target`, `partial_correlation` and `precision`, strongest first.

        The default rule adds each edge's `probability`, given the other edges.
        """
        return tabulate_fit_edges(self.state).to_frame()

    @cached_property
    def precision(self) -> pd.DataFrame:
        """Θ: exactly symmetric, with exact zeros off the graph unless factors are hidden."""
        return self.state.label_matrix(self.state.compute_precision_matrix())

    @cached_property
    def covariance(self) -> pd.DataFrame:
        """The inverse of `precision`."""
        return self.state.label_matrix(self.state.compute_covariance())

    @cached_property
    def partial_correlation(self) -> pd.DataFrame:
        """``−Θ_ij / sqrt(Θ_ii Θ_jj)``, with ones on the diagonal."""
        return self.state.label_matrix(self.state.compute_partial_correlations())

    @cached_property
    def sparse_precision(self) -> csr_array:
        """Θ as a SciPy sparse array."""
        return self.state.precision_in_units.to_sparse()

    @property
    def n_hidden(self) -> int:
        """The number of hidden factors."""
        return self.state.estimate.solution.n_hidden

    @cached_property
    def loadings(self) -> pd.DataFrame:
        """Each variable's correlation with each hidden factor. Any rotation fits as well."""
        loadings = self.state.estimate.solution.loadings
        columns = pd.RangeIndex(1, self.n_hidden + 1, name="factor")
        return pd.DataFrame(loadings, self.state.names, columns, dtype=float, copy=True)

    @property
    def nobs(self) -> float | None:
        """The effective sample size."""
        return self.model.nobs

    @property
    def objective(self) -> float:
        """The value of the program that was solved; a refit's has no penalty."""
        offset = self.state.estimator_input.objective_offset
        return float(self.state.estimate.solution.objective + offset)

    @property
    def duality_gap(self) -> float:
        """An upper bound on how far `objective` is above its minimum."""
        return self.state.estimate.solution.duality_gap

    @property
    def n_iter(self) -> int:
        """The iterations that the slowest block took."""
        return self.state.estimate.solution.n_iter

    @property
    def llf(self) -> float:
        """The Gaussian log-likelihood of `nobs` rows with covariance S."""
        return compute_log_likelihood(self.state)

    @property
    def aic(self) -> float:
        """Akaike's criterion, counting the edges, the p diagonal entries and any loadings."""
        return compute_aic(self.state)

    @property
    def bic(self) -> float:
        """The Bayesian criterion, counting the edges, the p diagonal entries and any loadings."""
        return compute_bic(self.state)

    @cached_property
    def location(self) -> pd.Series:
        """The mean. It is zero without centring, from a matrix, and on a latent scale."""
        return pd.Series(self.state.compute_location(), self.state.names, name="location")

    @cached_property
    def selection(self) -> Selection | None:
        """The rule's scores; None if the penalty was a number."""
        scores = self.state.estimate.start.scores
        if scores is None:
            return None
        return Selection(scores.rule, self.penalty, pd.DataFrame(scores.table), scores.criterion)

    @property
    def penalized(self) -> Fit:
        """The penalised fit that a refit came from; on a penalised fit, itself."""
        if not self.state.estimate.is_refit:
            return self
        start = self.state.estimate.start
        if start.solution.loadings is None:
            self.state.require_no_factors("The lasso's start")
        return Fit(self.model, PenalizedEstimate(start.lasso, start.solution, start.lasso))

    def summary(self) -> Summary:
        """Describe the fit, in text, HTML and LaTeX."""
        return summarize_fit(self.state, tabulate_fit_edges(self.state))

    def to_latex(self, level: float | None = 0.95) -> str:
        """Return every edge as a LaTeX table for a paper, with a caption that states the method.

        Parameters
        ----------
        level
            The level of the intervals, which are those of `inference`. None omits them, as do
            hidden factors.
        """
        if level is not None:
            level = require_number("level", level, above=0, below=1)
        return render_edges_as_latex(self.state, None if self.n_hidden else level)

    def refit(self, prune: bool = False) -> Fit:
        """Return the unpenalised maximum-likelihood estimate on this graph.

        Parameters
        ----------
        prune
            First drop the edges that the default rule's search would drop. None is added.
        """
        estimate = self.state.estimate
        estimator = PrunedRefit(estimate.estimator) if prune else Refit(estimate.estimator)
        return Fit(self.model, estimator.refit_estimate(estimate, self.state.estimator_input))

    def verify(self, solver: str = "cvxpy") -> Verification:
        """Solve the same program with a reference, ``"cvxpy"`` or ``"r"``, and compare."""
        return verify_fit(self.state, solver)

    def inference(self, level: float = 0.95) -> pd.DataFrame:
        """Return intervals, p-values and q-values for every pair, selected or not.

        With at least 2p rows they come from the inverse of S; otherwise each pair is refitted
        together with its neighbours. They do not depend on this fit's penalty or graph. Entry
        ``attrs["notes"]`` says what was assumed.

        Returns
        -------
        pandas.DataFrame
            `source`, `target` and `selected`; the entry of the `precision` matrix, with its
            `std_err`, `ci_lower` and `ci_upper`; `partial_correlation`, `partial_lower` and
            `partial_upper`; `pvalue`, and the Benjamini–Hochberg `qvalue`. Both intervals
            exclude 0 exactly if `pvalue` is below 1 − `level`.
        """
        return build_inference_table(self.state, require_number("level", level, above=0, below=1))

    def sample_posterior(
        self, n_draws: int | None = None, *, n_chains: int = 4, seed: int | None = 0
    ) -> Posterior:
        """Return the probability and the credible interval of every pair, averaged over graphs.

        The fit's method sets the model of the observations, and the prior is learned from the data.
        The fit's graph only starts the chains. At most 1000 variables are allowed.

        Parameters
        ----------
        n_draws
            The draws of each chain. By default the chains run until they converge.
        n_chains
            The number of chains. They run on as many threads as BLAS may use.
        seed
            Seeds the chains. The result does not depend on the number of threads.
        """
        return Posterior(self.model, sample_posterior(self.state, n_draws, n_chains, seed))

    def plot_intervals(
        self, ax: Axes | None = None, *, level: float = 0.95, top: int | None = 30
    ) -> Axes:
        """Draw the confidence intervals of the `top` strongest partial correlations."""
        from .._reporting.plots.intervals import plot_intervals

        return plot_intervals(self.inference(level), level, top, ax)

    def edge_covariance(self, of: str = "partial_correlation") -> pd.DataFrame:
        """Return the covariance of the estimates that `inference` gives for the `edges`.

        Parameters
        ----------
        of
            ``"partial_correlation"`` or ``"precision"``.
        """
        pairs = self.edges[["source", "target"]]
        sources = self.state.names.get_indexer(pairs["source"])
        targets = self.state.names.get_indexer(pairs["target"])
        labels = pd.MultiIndex.from_frame(pairs)
        matrix = compute_edge_covariance(self.state, of, sources, targets)
        return pd.DataFrame(matrix, labels, labels)

    def bounds(self, level: float = 0.95) -> Bounds:
        """Report how far the fit can be from the truth, and what the paper guarantees."""
        return report_bounds(self.state, require_number("level", level, above=0, below=1))

    def _describe_centralities(self) -> list[str]:
        return describe_predictability(self.state)


def likelihood_ratio(
    *fits: Fit, n_resamples: int | None = None, seed: int | None = 0, n_jobs: int | None = None
) -> pd.DataFrame:
    """Test nested graphs of the same data, by the ratio of their refits' likelihoods.

    The statistic's null mean and variance come from samples in which the smaller graph is true.
    They have the data's weights, tails, dependent rows, margins and missing values. The p-value
    holds for graphs chosen without these data. A graph whose likelihood is unbounded is refused.
    Fits that name no `method` are tested under the one that the default rule chooses.

    Parameters
    ----------
    *fits
        Two or more fits, in any order.
    n_resamples
        The number of samples for each test. The default is 2000 / `df`, from 40 to 1000. More
        make the p-value depend less on `seed`.
    seed
        The result is the same for any `n_jobs`.
    n_jobs
        The number of processes.

    Returns
    -------
    pandas.DataFrame
        A row for each graph, smallest first: `n_edges` and `llf`, and against the one before it,
        `df`, `statistic` and `pvalue`. The statistic is twice the gain in `llf`, scaled to a null
        mean of `df`. Its reference is χ², widened for the simulated variance and the mean's error.
    """
    return compute_likelihood_ratios([fit.state for fit in fits], n_resamples, seed, n_jobs)
