"""Cross-validation on scikit-learn's grid of alphas, with its folds and its scores."""

from __future__ import annotations

import math
from contextlib import nullcontext
from functools import partial
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn import get_config
from sklearn.model_selection import check_cv
from sklearn.utils import check_scalar
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from .._api.model import GraphicalModel
from .._linalg.correlation import DenseCorrelation
from .._linalg.guarded import (
    compute_cholesky_in_place,
    compute_gram_matrix,
    invert_cholesky_in_place,
)
from .._models.estimator_input import EstimatorInput
from .._models.gaussian.rules.folds import FOLD_SOLVER, MIN_THREADED_SIZE
from .._models.gaussian.rules.penalty_grid import compute_max_penalty
from .._solvers.driver import PathSolver
from .._solvers.native import MAX_PRECISION_DIAGONAL
from .._solvers.problem import BYTES_PER_ENTRY, Problem
from .._utils.errors import NoSolutionError
from .._utils.memory import can_allocate, require_memory
from .._utils.replicates import ReplicateRunner
from .._utils.text import format_argument, format_value
from .._utils.validation import require_count
from .._utils.workers import prefer_threads
from ._base import DEFAULT_EPS, BaseGraphicalLasso, fit_at_alpha

_MIN_ALPHA_RATIO = 0.01  # a grid's smallest alpha over its largest, as in scikit-learn


class _Fold(NamedTuple):
    """The training problem, and the moments of the test rows on the training scale.

    `test_covariance` is centred at `test_mean`. `loss_constant` has the terms of −2 times the mean
    log-likelihood that do not depend on the precision matrix.
    """

    problem: Problem
    test_covariance: np.ndarray
    test_mean: np.ndarray
    loss_constant: float

    @classmethod
    def from_split(
        cls, full_input: EstimatorInput, train_indices: np.ndarray, test_indices: np.ndarray
    ) -> _Fold:
        observations = full_input.require_observations("Cross-validation")
        train_input = EstimatorInput.from_observations(
            observations.select_rows(train_indices), full_input.options
        )
        test_values = train_input.margins.standardize_rows(observations.select_rows(test_indices))
        test_mean = test_values.mean(axis=0)
        test_values -= test_mean
        return cls(
            problem=train_input.problem,
            test_covariance=compute_gram_matrix(test_values) / len(test_values),
            test_mean=test_mean,
            loss_constant=np.sum(math.log(2 * math.pi) + 2 * np.log(train_input.covariance.scale)),
        )

    def compute_scores(self, alphas: np.ndarray) -> list[float]:
        """Return the test rows' mean log-likelihood at each alpha; −inf if there is no solution.

        As in scikit-learn, the test rows are centred at their own mean, except at an alpha of 0.
        """
        solver = PathSolver(self.problem, FOLD_SOLVER)
        scores = []
        for alpha in alphas:
            try:
                if alpha == 0:
                    loss = self._compute_unpenalized_loss()
                else:
                    solution = solver.solve(alpha)
                    trace = DenseCorrelation(self.test_covariance).compute_trace(solution.precision)
                    loss = trace - solution.logdet
            except NoSolutionError:
                loss = math.inf
            scores.append(-(loss + self.loss_constant) / 2)
        return scores

    def _compute_unpenalized_loss(self) -> float:
        """Return the test loss of the inverse of S, which needs neither solver nor certificate."""
        inverse = self.problem.correlation.to_dense().copy()
        if not compute_cholesky_in_place(inverse):
            return math.inf
        logdet = 2 * np.log(inverse.diagonal()).sum()
        invert_cholesky_in_place(inverse)
        if inverse.diagonal().max() > MAX_PRECISION_DIAGONAL:
            return math.inf
        scatter = self.test_covariance + np.outer(self.test_mean, self.test_mean)
        return (
            2 * np.vdot(np.triu(inverse), scatter)
            - inverse.diagonal() @ scatter.diagonal()
            + logdet
        )


class GraphicalLassoCV(BaseGraphicalLasso):
    """The graphical lasso at the alpha with the best held-out likelihood.

    Parameters
    ----------
    alphas
        The alphas to try, or how many to try in each refinement.
    n_refinements
        How many grids are tried, each between the neighbours of the best alpha so far.
    cv
        A number of consecutive folds, by default 5; a splitter; or (train, test) row indices.
    n_jobs
        The number of folds to fit in parallel. By default, large folds share BLAS's threads.
    tol, max_iter, assume_centered, mode, enet_tol, eps, verbose
        As for `GraphicalLasso` with an `alpha`. The first two apply to the final fit.

    Attributes
    ----------
    alpha_
        The selected alpha. The estimates are as for `GraphicalLasso`.
    cv_results_
        The `alphas`, largest first and ending in 0, with each `split0_test_score` and so on, and
        their `mean_test_score` and `std_test_score`.
    """

    def __init__(
        self,
        *,
        alphas: Any = 4,
        n_refinements: int = 4,
        cv: Any = None,
        tol: float | None = None,
        enet_tol: float = 1e-4,
        max_iter: int | None = None,
        mode: str = "cd",
        n_jobs: int | None = None,
        verbose: bool = False,
        eps: float = DEFAULT_EPS,
        assume_centered: bool = False,
    ) -> None:
        self.alphas = alphas
        self.n_refinements = n_refinements
        self.cv = cv
        self.tol = tol
        self.enet_tol = enet_tol
        self.max_iter = max_iter
        self.mode = mode
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.eps = eps
        self.assume_centered = assume_centered

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Fit the rows of X. With metadata routing on, `params` such as groups go to `cv`."""
        X = self._validate_input(X, reset=True)
        model = GraphicalModel(
            X, missing="raise", standardize=False, center=not self.assume_centered
        )
        if params and not get_config()["enable_metadata_routing"]:
            raise ValueError(
                f"Passing {format_value(list(params))} to fit requires metadata routing. Call "
                f"sklearn.set_config({format_argument('enable_metadata_routing', True)})."
            )
        split_params = process_routing(self, "fit", **params).splitter.split if params else {}
        estimator_input = model.state.estimator_input
        splits = check_cv(self.cv, y).split(X, y, **split_params)
        folds = [_Fold.from_split(estimator_input, train, test) for train, test in splits]

        alphas, scores = self._search_alphas(folds, compute_max_penalty(estimator_input.problem))
        self.alpha_ = alphas[_find_best_index(scores)]
        unpenalized_scores = self._score_alphas(folds, np.zeros(1))
        self.cv_results_ = _build_cv_results(
            np.r_[alphas, 0], np.vstack([scores, unpenalized_scores])
        )
        fit = fit_at_alpha(model, self.alpha_, mode=self.mode, tol=self.tol, max_iter=self.max_iter)
        self._set_fitted_attributes(fit)
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        """Route the parameters of `fit` to the splitter."""
        mapping = MethodMapping().add(caller="fit", callee="split")
        return MetadataRouter(type(self).__name__).add(
            splitter=check_cv(self.cv), method_mapping=mapping
        )

    def _search_alphas(self, folds: list[_Fold], max_alpha: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the evaluated alphas in descending order, and a row of fold scores for each."""
        if np.ndim(self.alphas):
            for alpha in self.alphas:
                check_scalar(alpha, "alpha", Real, min_val=0, include_boundaries="neither")
            alphas = -np.sort(-np.array(self.alphas, float))
            return alphas, self._score_alphas(folds, alphas)
        grid_size = require_count("alphas", self.alphas, at_least=2)
        require_memory(
            64 * grid_size * len(folds), f"A grid of {grid_size:,} alphas", "Reduce alphas."
        )
        alphas = np.geomspace(max_alpha, _MIN_ALPHA_RATIO * max_alpha, grid_size)
        scores = self._score_alphas(folds, alphas)
        for _ in range(require_count("n_refinements", self.n_refinements) - 1):
            new_alphas = _refine_grid(alphas, _find_best_index(scores), grid_size)
            alphas = np.r_[alphas, new_alphas]
            scores = np.vstack([scores, self._score_alphas(folds, new_alphas)])
            order = np.argsort(-alphas, kind="stable")
            alphas = alphas[order]
            scores = scores[order]
        return alphas, scores

    def _score_alphas(self, folds: list[_Fold], alphas: np.ndarray) -> np.ndarray:
        """Return the test scores, shape (len(alphas), len(folds))."""
        score_fold = partial(_Fold.compute_scores, alphas=alphas)
        # In scikit-learn, n_jobs=None means one process, with as many threads as BLAS has.
        p = folds[0].problem.size
        is_threaded = self.n_jobs is None and p >= MIN_THREADED_SIZE
        is_threaded = is_threaded and can_allocate(BYTES_PER_ENTRY * len(folds) * p**2)
        with prefer_threads() if is_threaded else nullcontext():
            job_count = effective_n_jobs(self.n_jobs)
            runner = ReplicateRunner(score_fold, folds, job_count, "Cross-validation")
            return np.transpose(list(runner.require_results()))


def _find_best_index(scores: np.ndarray) -> int:
    """Return the index of the row with the highest mean. The last row wins a tie."""
    return len(scores) - 1 - int(np.argmax(scores.mean(axis=1)[::-1]))


def _refine_grid(alphas: np.ndarray, best_index: int, grid_size: int) -> np.ndarray:
    """Return new alphas between the best one's neighbours, or below it if it is the smallest."""
    if best_index == len(alphas) - 1:
        upper = alphas[best_index]
        lower = _MIN_ALPHA_RATIO * upper
    else:
        upper = alphas[max(best_index - 1, 0)]
        lower = alphas[best_index + 1]
    return np.geomspace(upper, lower, grid_size + 2)[1:-1]


def _build_cv_results(alphas: np.ndarray, scores: np.ndarray) -> dict[str, np.ndarray]:
    cv_results = {"alphas": alphas}
    for k, fold_scores in enumerate(scores.T):
        cv_results[f"split{k}_test_score"] = fold_scores
    with np.errstate(invalid="ignore"):  # the standard deviation of infinite scores is NaN
        cv_results["mean_test_score"] = scores.mean(axis=1)
        cv_results["std_test_score"] = scores.std(axis=1)
    return cv_results
