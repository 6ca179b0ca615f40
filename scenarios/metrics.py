"""The accuracy of an estimated graph, against the population."""

import numpy as np


def compute_false_discovery_proportion(is_selected, is_edge):
    """Return the fraction of selected pairs that are not edges, or 0 if none is selected."""
    return (is_selected & ~is_edge).sum() / max(is_selected.sum(), 1)


def compute_recovery_metrics(estimate, population):
    """Return the F1 score, sensitivity and false discovery proportion of a matrix's support."""
    pair_indices = np.triu_indices(len(population.precision), 1)
    is_selected = np.asarray(estimate)[pair_indices] != 0
    is_edge = population.precision[pair_indices] != 0
    true_positive_count = np.sum(is_selected & is_edge)
    return {
        "f1": 2 * true_positive_count / (is_selected.sum() + is_edge.sum()),
        "sensitivity": true_positive_count / is_edge.sum(),
        "fdp": compute_false_discovery_proportion(is_selected, is_edge),
    }
