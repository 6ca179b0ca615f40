"""The problem on the correlation scale, and its exact split into independent blocks.

The strength of a pair is |S_ij| / w_ij, for its penalty weight w_ij. The connected components of
the solution are those of the graph of the pairs whose strength exceeds the penalty.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from itertools import compress

import numpy as np

from .._kernels.matrices import merge_components_by_threshold
from .._linalg.correlation import MIN_REORDERED_SIZE, Correlation, FactoredCorrelation, Tile
from .._linalg.penalty_weights import PenaltyWeights
from .._linalg.precision import build_index_map, list_components
from .._linalg.sparse_factor import MIN_SPARSE_SIZE
from .._utils.errors import TooLargeError
from .._utils.memory import can_allocate, get_memory_limit, require_matrix_memory, require_memory
from .records import Block
from .screening import StrongestPairs
from .sparse import SparseBlock

BYTES_PER_ENTRY = 40
"""Peak memory of solving a dense block, per entry of its matrix."""

MAX_BATCH_SIZE = 96
"""Up to this many variables, solving them as one block is faster than splitting them."""

_MAX_SPARSE_DEGREE = 10  # the largest mean degree at which the sparse solver is preferred
_SCREENED_PAIRS_PER_VARIABLE = 12  # with more pairs, the sparse factor would fill in
_WORKING_SET_THRESHOLD = 0.97  # the strength / penalty above which a pair is in the first set
_MAX_PAIRWISE_FRACTION = 0.02  # of a rectangle of S; fewer entries are faster to compute singly
_VARIABLES_PER_LANDMARK = 24  # in reordering; more landmarks cost more time than they save
_FULL_REORDER_SIZE_RATIO = 3  # times MIN_REORDERED_SIZE, if reordering needs an extra copy of S
_SUGGESTED_PENALTY_COUNT = 20  # the candidates for the penalty that a TooLargeError suggests


class Problem:
    """A correlation matrix with penalty weights: the graphical lasso problem at any penalty."""

    def __init__(self, correlation: Correlation, weights: PenaltyWeights) -> None:
        self.correlation = correlation
        self.weights = weights
        self.size = correlation.size
        self._labels_by_penalty: dict[float, np.ndarray] = {}
        self._max_connected_penalty = -np.inf  # the largest that has given a single component

    def compute_diagonal_penalties(self, penalty: float) -> np.ndarray:
        """Return the penalty of each diagonal entry, which is equivalent to adding it to S_ii."""
        return penalty * self.weights.get_entries(np.arange(self.size), np.arange(self.size))

    def build_block(self, variable_indices: np.ndarray, penalty: float) -> Block:
        """Return the subproblem of `variable_indices`, without the penalty on the diagonal."""
        if self.weights.is_uniform:
            penalties = np.empty((1, len(variable_indices)))
            penalties.fill(penalty)  # several times as fast as `np.full`
        else:
            penalties = self.weights.get_entries(variable_indices[:, None], variable_indices)
            with np.errstate(over="ignore"):  # an infinite penalty also excludes the pair
                np.multiply(penalties, penalty, out=penalties, where=np.isfinite(penalties))
        return Block(self.correlation.extract_block(variable_indices), penalties)

    def compute_max_strength(self) -> float:
        """Return the largest finite |S_ij| / w_ij. A larger penalty selects no penalised pair."""
        if isinstance(self.correlation, FactoredCorrelation):
            strengths = self._strongest_pairs.strengths
            cutoff = self._strongest_pairs.cutoff
            if np.isfinite(cutoff):
                return float(strengths.max(where=np.isfinite(strengths), initial=cutoff))
        max_strength = 0.0
        for tile in self._iter_strength_tiles():
            require_matrix_memory(len(tile.entries), 18, "Scanning the correlations")
            magnitudes = np.abs(tile.entries)
            if tile.first_row == tile.first_column:
                np.fill_diagonal(magnitudes, 0)
            if not self.weights.is_uniform:
                magnitudes = magnitudes[np.isfinite(magnitudes)]
            max_strength = max(max_strength, magnitudes.max(initial=0) + tile.max_error)
        return float(max_strength)

    def cache_components(self, penalties: Iterable[float]) -> None:
        """Precompute the components at the next penalty, and at those that are likely to follow.

        The next penalty is the first of `penalties`. A pass over a factored matrix is expensive,
        so if that penalty needs one, the same pass labels the components at all of them.
        """
        if not isinstance(self.correlation, FactoredCorrelation):
            return
        requested_penalties = list(penalties)
        next_penalty = requested_penalties[0]
        if (
            next_penalty not in self._labels_by_penalty
            and next_penalty < self._strongest_pairs.cutoff
        ):
            thresholds = np.unique(requested_penalties)
            labels = self._label_components(thresholds)
            self._labels_by_penalty.update(zip(thresholds.tolist(), labels, strict=True))

    def split_into_blocks(self, penalty: float) -> list[np.ndarray]:
        """Return the variable indices of blocks between which no |S_ij| exceeds penalty · w_ij.

        Raises TooLargeError if a block needs the dense solver and does not fit in memory.
        """
        if 1 < self.size <= MAX_BATCH_SIZE:
            return [np.arange(self.size)]
        if penalty <= self._max_connected_penalty:
            labels = np.zeros(self.size, np.int64)
        elif penalty in self._labels_by_penalty:
            labels = self._labels_by_penalty[penalty]
        elif (
            isinstance(self.correlation, FactoredCorrelation)
            and penalty >= self._strongest_pairs.cutoff
        ):
            labels = self._strongest_pairs.build_graph(penalty, self.size).label_components()
        else:
            labels = self._label_components(np.array([penalty]))[0]
        is_connected = not labels.any() and self.size != 1
        if is_connected:
            self._max_connected_penalty = max(self._max_connected_penalty, penalty)
        blocks = [np.arange(self.size)] if is_connected else batch_components(labels)
        dense_flags = [self._find_initial_pairs(indices, penalty) is None for indices in blocks]
        max_dense_size = max(map(len, compress(blocks, dense_flags)), default=0)
        if not _can_allocate_dense_block(max_dense_size):
            raise self._build_too_large_error(penalty, max_dense_size)
        return [
            self.reorder_variables(variable_indices) if is_dense else variable_indices
            for variable_indices, is_dense in zip(blocks, dense_flags, strict=True)
        ]

    def build_sparse_block(
        self, variable_indices: np.ndarray, penalty: float
    ) -> SparseBlock | None:
        """Return the subproblem in sparse form, or None if it needs the dense solver."""
        initial_pairs = self._find_initial_pairs(variable_indices, penalty)
        if initial_pairs is None:
            return None

        def get_entries(i: np.ndarray, j: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            rows = variable_indices[i]
            columns = variable_indices[j]
            correlations = self.correlation.get_entries(rows, columns)
            with np.errstate(over="ignore"):
                return correlations, penalty * self.weights.get_entries(rows, columns)

        return SparseBlock(
            variances=np.ones(len(variable_indices)),
            initial_pairs=initial_pairs,
            get_entries=get_entries,
            find_violating_pairs=partial(self._find_violating_pairs, variable_indices, penalty),
        )

    def reorder_variables(self, variable_indices: np.ndarray) -> np.ndarray:
        """Order the variables of a large block so that correlated variables are adjacent.

        Successive columns then read the same rows of W, which are still in the cache. A block of
        all variables otherwise needs no copy of S, so it is reordered only at a larger size.
        """
        size = len(variable_indices)
        size_ratio = 1 if size < self.size else _FULL_REORDER_SIZE_RATIO
        if size < size_ratio * MIN_REORDERED_SIZE:
            return variable_indices
        landmarks = np.arange(0, size, _VARIABLES_PER_LANDMARK)
        similarities = np.abs(
            self.correlation.extract_rectangle(variable_indices[landmarks], variable_indices)
        )
        # Order the landmarks by a nearest-neighbour tour, and each variable by its nearest one.
        landmark_similarities = similarities[:, landmarks]
        tour_positions = np.zeros(len(landmarks), int)
        current_landmark = 0
        for position in range(1, len(landmarks)):
            landmark_similarities[:, current_landmark] = -1
            current_landmark = landmark_similarities[current_landmark].argmax()
            tour_positions[current_landmark] = position
        nearest_landmarks = similarities.argmax(axis=0)
        return variable_indices[np.argsort(tour_positions[nearest_landmarks], kind="stable")]

    @cached_property
    def _strongest_pairs(self) -> StrongestPairs:
        pair_count = _SCREENED_PAIRS_PER_VARIABLE * self.size
        return StrongestPairs.from_tiles(self._iter_strength_tiles(), pair_count)

    def _find_initial_pairs(
        self, variable_indices: np.ndarray, penalty: float
    ) -> np.ndarray | None:
        """Return the sparse solver's first working set, or None if the block needs the dense one.

        The pairs i < j have shape (2, pair_count), and index into `variable_indices`.
        """
        if len(variable_indices) < MIN_SPARSE_SIZE or penalty <= self._strongest_pairs.cutoff:
            return None
        is_strong = self._strongest_pairs.strengths > _WORKING_SET_THRESHOLD * penalty
        index_map = build_index_map(variable_indices, self.size)
        pairs = index_map[self._strongest_pairs.pairs[:, is_strong]]
        pairs = np.sort(pairs[:, (pairs >= 0).all(axis=0)], axis=0)
        return pairs if should_use_sparse_solver(len(variable_indices), pairs.shape[1]) else None

    def _find_violating_pairs(
        self,
        variable_indices: np.ndarray,
        penalty: float,
        rows: np.ndarray,
        columns: np.ndarray,
        dual: np.ndarray,
    ) -> np.ndarray:
        """Return the pairs in a rectangle of W with |W_ij − S_ij| > penalty · w_ij.

        `dual` is that rectangle, and `rows` and `columns` index into `variable_indices`. Outside
        the first working set |S_ij| has a known bound, so only a large |W_ij| needs to be checked.
        """
        row_variables = variable_indices[rows]
        column_variables = variable_indices[columns]
        if self.weights.is_uniform:
            weights = np.ones((1, 1))
        else:
            weights = self.weights.get_entries(row_variables[:, None], column_variables)
        margin = penalty - max(self._strongest_pairs.cutoff, _WORKING_SET_THRESHOLD * penalty)
        with np.errstate(over="ignore"):
            i, j = np.divmod(np.flatnonzero(np.abs(dual) > margin * weights), len(columns))
        if len(i) < _MAX_PAIRWISE_FRACTION * dual.size:
            correlations = self.correlation.get_entries(row_variables[i], column_variables[j])
        else:
            correlations = self.correlation.extract_rectangle(row_variables, column_variables)[i, j]
        pair_penalties = penalty * np.broadcast_to(weights, dual.shape)[i, j]
        is_violating = np.abs(dual[i, j] - correlations) > pair_penalties
        return np.array([rows[i], columns[j]])[:, is_violating]

    def _iter_strength_tiles(self) -> Iterator[Tile]:
        """Yield tiles of the upper triangle in which |entry| + max_error bounds the strength."""
        for tile in self.correlation.iter_tiles():
            if self.weights.is_uniform:
                yield tile
                continue
            require_matrix_memory(len(tile.entries), 32, "Weighting the correlations")
            row_count, column_count = tile.entries.shape
            rows, columns = np.ogrid[
                tile.first_row : tile.first_row + row_count,
                tile.first_column : tile.first_column + column_count,
            ]
            with np.errstate(divide="ignore", invalid="ignore"):
                strengths = np.abs(tile.entries) + tile.max_error
                strengths = strengths / self.weights.get_entries(rows, columns)
            yield Tile(strengths, tile.first_row, tile.first_column, max_error=0.0)

    def _label_components(self, thresholds: np.ndarray) -> np.ndarray:
        """Label each variable by the smallest index in its component, at ascending `thresholds`.

        The result has shape (len(thresholds), p).
        """
        require_memory(8 * len(thresholds) * self.size, "The path", "Use fewer penalties.")
        parents = np.empty((len(thresholds), self.size), np.int64)
        parents[:] = np.arange(self.size)
        merge_count = 0
        for tile in self._iter_strength_tiles():
            tile_thresholds = thresholds - tile.max_error
            merge_count += merge_components_by_threshold(
                tile.entries, tile.first_row, tile.first_column, tile_thresholds, parents
            )
            if merge_count == self.size - 1:  # connected even at the highest threshold
                return np.zeros(parents.shape, np.int64)
        for forest in parents:
            while (forest != forest[forest]).any():
                forest[:] = forest[forest]
        return parents

    def _build_too_large_error(self, penalty: float, component_size: int) -> TooLargeError:
        """Return the error for a component that exceeds memory, with a penalty that would not."""
        max_size = int((get_memory_limit() / BYTES_PER_ENTRY) ** 0.5)
        max_penalty = 1.0 if self.weights.is_uniform else self.compute_max_strength()
        grid = np.linspace(penalty, max_penalty, _SUGGESTED_PENALTY_COUNT + 1)[1:]
        candidates = np.array([float(f"{value:.3g}") for value in grid])
        sizes = np.array(
            [np.bincount(labels).max() for labels in self._label_components(candidates)]
        )
        remedy = "Use fewer columns."
        feasible_indices = np.flatnonzero(sizes <= max_size)
        if feasible_indices.size:
            k = feasible_indices[0]
            remedy = (
                f"A penalty of {candidates[k]:g} would fit: "
                f"its largest component has size {sizes[k]:,}."
            )
        # Whether the sparse solver has enough memory is known only from the fill of its factor.
        is_sparse_candidate = (sizes > max_size) & (sizes >= MIN_SPARSE_SIZE)
        if is_sparse_candidate.any():  # otherwise the pairs need not be screened
            is_sparse_candidate &= candidates > self._strongest_pairs.cutoff
        if is_sparse_candidate.any():
            sparse_penalty = candidates[is_sparse_candidate][0]
            remedy += f" The penalty {sparse_penalty:g} may fit, if its graph has few cycles."
        return TooLargeError(
            f"At penalty {penalty:g} the largest component has {component_size:,} variables, but "
            f"at this edge density the available memory allows at most {max_size:,}. {remedy}"
        )


def _can_allocate_dense_block(size: int) -> bool:
    """Return whether the dense solver has enough memory for a block of `size` variables."""
    return can_allocate(BYTES_PER_ENTRY * size**2)


def should_use_sparse_solver(size: int, pair_count: int) -> bool:
    """Return whether to solve `size` variables with `pair_count` likely edges in sparse form."""
    return size >= MIN_SPARSE_SIZE and (
        2 * pair_count <= _MAX_SPARSE_DEGREE * size or not _can_allocate_dense_block(size)
    )


def batch_components(labels: np.ndarray) -> list[np.ndarray]:
    """Group components into blocks, largest first, and return each block's variable indices.

    Isolated variables are omitted. Small components are solved in one block, which is still exact
    and saves the overhead of a solver call for each.
    """
    batches: list[list[np.ndarray]] = []
    remaining_capacity = 0
    for variable_indices in list_components(labels):
        if len(variable_indices) > remaining_capacity:
            batches.append([])
            remaining_capacity = MAX_BATCH_SIZE
        batches[-1].append(variable_indices)
        remaining_capacity -= len(variable_indices)
    return [np.sort(np.concatenate(batch)) for batch in batches]
