"""Solve a problem block by block: at one penalty, along a path, or on a fixed graph."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import partial
from threading import Event

import numpy as np

from .._linalg.correlation import MIN_REORDERED_SIZE
from .._linalg.precision import Precision, build_index_map
from .._linalg.sparse_factor import MIN_SPARSE_SIZE
from .._utils.memory import can_allocate, require_memory
from .._utils.parallel import track_progress
from .._utils.threads import get_thread_count
from .ascent import WarmStart
from .latent_factors import refit_with_factors
from .native import solve_native
from .problem import (
    BYTES_PER_ENTRY,
    MAX_BATCH_SIZE,
    Problem,
    batch_components,
    should_use_sparse_solver,
)
from .records import Block, Solution, SolverOptions
from .reference import solve_with_cvxpy, solve_with_r
from .sparse import SparseBlock, solve_sparse
from .working_sets import WorkingSets

SOLVERS = {"cd": solve_native, "cvxpy": solve_with_cvxpy, "r": solve_with_r}

# Blocks are solved in worker threads if their numbers of matrix entries reach either threshold.
_LONG_SWEEP_THRESHOLD = 1500**2  # in the first block: one sweep then delays Ctrl-C noticeably
_PARALLEL_THRESHOLD = 400**2  # in all other blocks together: a second thread then saves time

_MAX_WARM_START_RATIO = 1.6  # of a penalty to the previous one, whose graph is then much denser
_BYTES_PER_WARM_START_ENTRY = 8  # each block's W is kept until all blocks are solved

_PreparedBlock = tuple[Block | SparseBlock, WarmStart | None]
_BlockResult = tuple[Solution, WarmStart | None]
_WarmStarts = list[tuple[np.ndarray, WarmStart]]
"""The variable indices and the final state of each block that was solved by dual ascent."""


class PathSolver:
    """Solves one problem at a sequence of penalties, with a warm start from the previous one."""

    def __init__(self, problem: Problem, options: SolverOptions) -> None:
        self.problem = problem
        self.options = options
        self._penalty = 0.0
        self._previous_penalty = 0.0

    def solve(self, penalty: float) -> Solution:
        """Return the certified solution at `penalty`."""
        problem = self.problem
        self._penalty = penalty
        diagonal_penalties = None
        if problem.weights.penalize_diagonal:
            diagonal_penalties = problem.compute_diagonal_penalties(penalty)
        blocks = problem.split_into_blocks(penalty)
        self._previous_solution, self._warm_starts = _solve_blocks(
            problem.size, blocks, self._prepare_block, diagonal_penalties, self.options
        )
        self._previous_penalty = penalty
        return self._previous_solution

    def _prepare_block(self, variable_indices: np.ndarray) -> _PreparedBlock:
        """Return the subproblem of `variable_indices`, and its warm start if there is one."""
        if self.options.name == "cd":
            sparse_block = self.problem.build_sparse_block(variable_indices, self._penalty)
            if sparse_block is not None:
                return sparse_block, None
        block = self.problem.build_block(variable_indices, self._penalty)
        if not 0 < self._penalty < _MAX_WARM_START_RATIO * self._previous_penalty:
            return block, None
        p = self.problem.size
        # The W of a smaller penalty is already feasible, and expanding it could make it indefinite.
        shrink_factor = min(self._penalty / self._previous_penalty, 1.0)
        if self._warm_starts and len(variable_indices) == p:
            previous_indices, warm_start = self._warm_starts[0]
            if len(previous_indices) == p:
                dual, working_sets, _, _, newton_solution, dual_slope = warm_start
                return block, WarmStart(
                    dual, working_sets, shrink_factor, (), newton_solution, dual_slope
                )

        index_map = build_index_map(variable_indices, p)
        dual_submatrices = [
            (warm_start.dual, index_map[previous_indices])
            for previous_indices, warm_start in self._warm_starts
            if index_map[previous_indices].max() >= 0
        ]
        previous_precision = self._previous_solution.precision.extract_submatrix(variable_indices)
        covered_indices = np.concatenate(
            [np.empty(0, int), *(indices for _, indices in dual_submatrices)]
        )
        if not np.isin(previous_precision.rows, covered_indices).all():
            return block, None  # the sparse solver stores no W to continue from
        working_sets = WorkingSets.from_precision(previous_precision)
        return block, WarmStart(None, working_sets, shrink_factor, dual_submatrices)


def solve_on_graph(
    problem: Problem,
    graph: Precision,
    options: SolverOptions,
    ridge: float = 0.0,
    loadings: np.ndarray | None = None,
) -> Solution:
    """Maximise the likelihood of (1 − ridge) · S + ridge · I, with Θ zero outside `graph`.

    `loadings`, of shape (p, n_hidden), are the initial values for any hidden factors.
    """
    if loadings is not None and loadings.size:
        return refit_with_factors(problem, graph, loadings, options, ridge)

    def get_unpenalized_entries(
        variable_indices: np.ndarray, i: np.ndarray, j: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        correlations = problem.correlation.get_entries(variable_indices[i], variable_indices[j])
        return (1 - ridge) * correlations, np.zeros(len(i))

    def prepare_block(variable_indices: np.ndarray) -> _PreparedBlock:
        size = len(variable_indices)
        subgraph = graph.extract_submatrix(variable_indices)
        if options.name == "cd" and should_use_sparse_solver(size, subgraph.n_edges):
            edges = subgraph.get_upper_triangle()
            sparse_block = SparseBlock(
                variances=np.ones(size),
                initial_pairs=np.array([edges.rows, edges.columns]),
                get_entries=partial(get_unpenalized_entries, variable_indices),
            )
            return sparse_block, None
        operation = f"Refitting {size:,} connected variables"
        require_memory(BYTES_PER_ENTRY * size**2, operation, "Use a larger penalty.")
        penalties = np.full((size, size), np.inf)
        penalties[subgraph.rows, subgraph.columns] = 0
        covariance = problem.correlation.extract_block(variable_indices)
        if ridge:
            covariance = (1 - ridge) * covariance
            np.fill_diagonal(covariance, 1)
        return Block(covariance, penalties), None

    if 1 < problem.size <= MAX_BATCH_SIZE:
        blocks = [np.arange(problem.size)]
    else:
        blocks = batch_components(graph.label_components())
        degrees = np.bincount(graph.rows, minlength=problem.size)
        for k, variable_indices in enumerate(blocks):
            edge_count = degrees[variable_indices].sum() // 2
            if not should_use_sparse_solver(len(variable_indices), edge_count):
                blocks[k] = problem.reorder_variables(variable_indices)
    solution, _ = _solve_blocks(problem.size, blocks, prepare_block, None, options)
    return solution


def _solve_blocks(
    p: int,
    blocks: list[np.ndarray],
    prepare_block: Callable[[np.ndarray], _PreparedBlock],
    diagonal_penalties: np.ndarray | None,
    options: SolverOptions,
) -> tuple[Solution, _WarmStarts]:
    """Solve each block, with `diagonal_penalties` added to S's diagonal, and merge the solutions.

    `blocks` holds the variable indices of each block. A variable that is in no block is isolated.
    """
    solve_dense = SOLVERS[options.name]

    def solve_block(variable_indices: np.ndarray, options: SolverOptions) -> _BlockResult:
        block, warm_start = prepare_block(variable_indices)
        if isinstance(block, SparseBlock):
            if diagonal_penalties is not None:
                variances = block.variances + diagonal_penalties[variable_indices]
                block = block._replace(variances=variances)
            return solve_sparse(block, options), None
        if diagonal_penalties is not None:
            covariance = block.covariance + np.diag(diagonal_penalties[variable_indices])
            block = block._replace(covariance=covariance)
        return solve_dense(block, options, warm_start)

    if len(blocks) == 1 and len(blocks[0]) == p < MIN_REORDERED_SIZE and diagonal_penalties is None:
        solution, warm_start = solve_block(blocks[0], options)  # all variables, in their order
        return solution, [] if warm_start is None else [(blocks[0], warm_start)]

    first_entry_count, *other_entry_counts = [len(indices) ** 2 for indices in blocks] or [0]
    if solve_dense is solve_native and (
        first_entry_count >= _LONG_SWEEP_THRESHOLD or sum(other_entry_counts) >= _PARALLEL_THRESHOLD
    ):
        dense_entry_count = sum(
            len(indices) ** 2 for indices in blocks if len(indices) < MIN_SPARSE_SIZE
        )
        operation = f"Solving {len(blocks):,} blocks of connected variables"
        require_memory(
            _BYTES_PER_WARM_START_ENTRY * dense_entry_count, operation, "Use a larger penalty."
        )
        total_bytes = BYTES_PER_ENTRY * (first_entry_count + sum(other_entry_counts))
        thread_count = get_thread_count() if can_allocate(total_bytes) else 1
        results = _solve_in_threads(solve_block, blocks, options, thread_count)
    else:
        results = [solve_block(variable_indices, options) for variable_indices in blocks]
    warm_starts = [
        (variable_indices, warm_start)
        for variable_indices, (_, warm_start) in zip(blocks, results, strict=True)
        if warm_start is not None
    ]
    solutions = [solution for solution, _ in results]
    return _merge_solutions(p, blocks, solutions, diagonal_penalties), warm_starts


def _solve_in_threads(
    solve_block: Callable[[np.ndarray, SolverOptions], _BlockResult],
    blocks: list[np.ndarray],
    options: SolverOptions,
    thread_count: int,
) -> list[_BlockResult]:
    """Solve the blocks in a thread pool, and cancel the remaining work after an exception.

    The calling thread only waits, so it receives Ctrl-C even during a long kernel call.
    """
    cancel_event = Event()
    options = options._replace(cancelled=cancel_event)
    pool = ThreadPoolExecutor(thread_count)
    try:
        # Error messages depend on the caller's language, which is a context variable. Each task
        # needs its own copy, because two threads cannot enter the same context.
        futures = [
            pool.submit(copy_context().run, solve_block, variable_indices, options)
            for variable_indices in blocks
        ]
        return [_wait_for_result(future) for future in futures]
    finally:
        cancel_event.set()
        pool.shutdown(wait=False, cancel_futures=True)


def _wait_for_result(future: Future[_BlockResult]) -> _BlockResult:
    """Return the result of `future`, and update a progress bar every second until it is ready."""
    for _ in track_progress(itertools.count(), "Solving"):
        if wait([future], timeout=1).done:
            break
    return future.result()


def _merge_solutions(
    p: int,
    blocks: list[np.ndarray],
    solutions: list[Solution],
    diagonal_penalties: np.ndarray | None,
) -> Solution:
    """Combine the blocks' solutions with the closed-form solution of the isolated variables."""
    diagonal = np.ones(p) if diagonal_penalties is None else 1 / (1 + diagonal_penalties)
    is_isolated = np.ones(p, bool)
    rows = [np.empty(0, np.int64)]
    columns = [np.empty(0, np.int64)]
    values = [np.empty(0)]
    for variable_indices, solution in zip(blocks, solutions, strict=True):
        diagonal[variable_indices] = solution.precision.diagonal
        is_isolated[variable_indices] = False
        rows.append(variable_indices[solution.precision.rows])
        columns.append(variable_indices[solution.precision.columns])
        values.append(solution.precision.values)
    precision = Precision(
        diagonal, np.concatenate(rows), np.concatenate(columns), np.concatenate(values)
    )
    isolated_logdet = float(np.log(diagonal[is_isolated]).sum())
    isolated_count = int(is_isolated.sum())
    # The blocks counted the diagonal's penalty in their trace, so move it to the penalty term.
    diagonal_term = 0.0 if diagonal_penalties is None else float(diagonal_penalties @ diagonal)
    return Solution(
        precision,
        logdet=sum(solution.logdet for solution in solutions) + isolated_logdet,
        trace=sum(solution.trace for solution in solutions) + isolated_count - diagonal_term,
        penalty_term=sum(solution.penalty_term for solution in solutions) + diagonal_term,
        duality_gap=float(sum(solution.duality_gap for solution in solutions)),
        n_iter=max((solution.n_iter for solution in solutions), default=0),
    )
