"""The updates of the graph search, in rounds of edges that can be added and removed together."""

from typing import NamedTuple

import numpy as np

from . import compile_inline, compile_kernel
from .edge_prior import OddsModel, compute_edge_log_odds
from .pair_tests import PairTestInput, score_pairs
from .regressions import Regressions, Slots, update_regressions

MAX_ADDITIONS_PER_PAIR = 2
"""In one pass. The tests do not optimise a common objective, so updates could cycle without it."""

# In one round, a variable takes part in one update, plus one for every 8 of its neighbours.
_NEIGHBORS_PER_EXTRA_UPDATE = 8


class Urgencies(NamedTuple):
    """The keys that order the updates, with a value for each pair.

    Removals precede additions. Within each, the pairs farthest from the threshold are first. Pairs
    without degrees of freedom have equal margins, so the weakest of those are first.
    """

    is_removal: np.ndarray
    margins: np.ndarray  # how far the log odds are on the wrong side; not positive if they are not
    strengths: np.ndarray  # absolute correlations


@compile_inline
def _is_more_urgent(urgencies: Urgencies, first: int, second: int) -> bool:
    is_removal, margins, strengths = urgencies
    if is_removal[first] != is_removal[second]:
        return is_removal[first]
    if margins[first] != margins[second]:
        return margins[first] > margins[second]
    if strengths[first] != strengths[second]:
        return strengths[first] < strengths[second]
    return first < second


@compile_kernel
def select_urgent_pairs(
    slots: Slots, degrees: np.ndarray, urgencies: Urgencies, selected_indices: np.ndarray
) -> int:
    """Find the pairs that need an update, and are among the most urgent at both their variables.

    A more urgent update at the same variable could change a pair's test, so it counts towards the
    variable's quota whether or not it is selected. The result therefore does not depend on the
    order of the columns. Writes the pairs to `selected_indices`, and returns their number.
    """
    selected_count = 0
    for pair in range(len(selected_indices)):
        is_selected = urgencies.margins[pair] > 0
        side = 0
        while is_selected and side < 2:
            j = slots.partners[slots.pair_slots[side, pair]]
            quota = 1 + degrees[j] // _NEIGHBORS_PER_EXTRA_UPDATE
            slot = slots.starts[j] + 1
            while quota and slot < slots.starts[j + 1]:
                rival = slots.pair_indices[slot]
                quota -= urgencies.margins[rival] > 0 and _is_more_urgent(urgencies, rival, pair)
                slot += 1
            is_selected = quota > 0
            side += 1
        selected_indices[selected_count] = pair
        selected_count += is_selected
    return selected_count


@compile_kernel
def run_update_rounds(
    test_input: PairTestInput,
    slots: Slots,
    regressions: Regressions,
    odds_model: OddsModel,
    offsets: np.ndarray,
    threshold: float,
    strengths: np.ndarray,
    is_edge: np.ndarray,
    log_odds: np.ndarray,
    addition_counts: np.ndarray,
    max_test_count: int,
) -> bool:
    """Add and remove edges until the graph has the pairs whose `log_odds` exceed `threshold`.

    A pair's log odds are those of `odds_model`, plus its entry of `offsets`. Updates `regressions`,
    `is_edge`, `log_odds` and `addition_counts`. Returns False if it stops early, after the round
    that exceeds `max_test_count` tests; another call then continues.
    """
    pair_count = len(is_edge)
    p = len(regressions.degrees)
    margins = np.empty(pair_count)
    urgencies = Urgencies(is_edge, margins, strengths)
    pair_indices = np.empty(pair_count, np.int64)
    is_stale = np.empty(p, np.bool_)
    z = np.empty(pair_count)
    class_codes = np.empty(pair_count, np.int64)
    new_log_odds = np.empty(pair_count)
    first = int(np.int64(0))  # a literal would compile each callee again for that value
    test_count = 0
    while test_count <= max_test_count:
        for pair in range(pair_count):
            excess = log_odds[pair] - threshold
            can_add = addition_counts[pair] < MAX_ADDITIONS_PER_PAIR
            margins[pair] = -excess if is_edge[pair] else excess if can_add else 0.0
        selected_count = select_urgent_pairs(slots, regressions.degrees, urgencies, pair_indices)
        if not selected_count:
            return True

        for j in range(p):
            is_stale[j] = False
        for index in range(selected_count):
            pair = pair_indices[index]
            is_edge[pair] = not is_edge[pair]
            addition_counts[pair] += is_edge[pair]
            for side in range(2):
                is_stale[slots.partners[slots.pair_slots[side, pair]]] = True
        update_regressions(test_input.source, slots, regressions, is_edge, is_stale, first, p)

        stale_count = first
        for pair in range(pair_count):
            pair_indices[stale_count] = pair
            stale_count += (
                is_stale[slots.partners[slots.pair_slots[0, pair]]]
                | is_stale[slots.partners[slots.pair_slots[1, pair]]]
            )
        score_pairs(
            test_input, slots, regressions, pair_indices, z, class_codes, first, stale_count
        )
        compute_edge_log_odds(odds_model, z[:stale_count], class_codes, new_log_odds)
        for index in range(stale_count):
            log_odds[pair_indices[index]] = new_log_odds[index] + offsets[pair_indices[index]]
        test_count += stale_count
    return False
