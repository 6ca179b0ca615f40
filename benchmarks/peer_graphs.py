"""The graphs that other packages select at their defaults. They are slow, so they are cached."""

import subprocess
import time
import warnings
from pathlib import Path

import numpy as np
from joblib import Memory
from sklearn.covariance import GraphicalLassoCV

from scenarios.rscript import run_r

TIMEOUT_SECONDS = 90
_HUGE_CALL_TEMPLATE = (
    'as.matrix(huge::huge.select(huge::huge(x, method = "glasso", verbose = FALSE), "{}")$refit)'
)
R_PEERS = {
    "ggmModSelect": "qgraph::ggmModSelect(cor(x), nrow(x), verbose = FALSE)$graph",
    "BDgraph": "BDgraph::select(BDgraph::bdgraph(scale(x), cores = 1))",
    "huge StARS": _HUGE_CALL_TEMPLATE.format("stars"),
    "EBICglasso": "qgraph::EBICglasso(cor(x), nrow(x), verbose = FALSE)",
}
PEERS = [*R_PEERS, "GraphicalLassoCV"]
# With more variables than this, a peer exceeds the timeout.
MAX_VARIABLE_COUNTS = {"ggmModSelect": 40, "BDgraph": 64, "GraphicalLassoCV": 100}


# joblib keys the cache by this function's name, parameters and source text. Any edit to it
# discards the cached graphs, which take an hour to compute.
@Memory(Path(__file__).parents[1] / ".cache" / "peers", verbose=0).cache
def compute_peer_graph(peer, observations):
    """Return a peer's graph and its seconds; the graph is None if it fails or runs out of time."""
    if observations.shape[1] > MAX_VARIABLE_COUNTS.get(peer, np.inf):
        return None, np.nan
    try:
        return (
            _run_r_peer(R_PEERS[peer], observations)
            if peer in R_PEERS
            else _run_sklearn_peer(observations)
        )
    except (RuntimeError, FloatingPointError, subprocess.TimeoutExpired):
        return None, np.nan


def _run_r_peer(call, observations):
    package = call.split("::")[0].split("(")[-1]
    code = f"""
        set.seed(1)
        loadNamespace("{package}")
        time_call(function() {{ graph <- {call}; matrix(graph != 0, ncol(x)) }}, 0)"""
    timing = run_r(code, timeout=TIMEOUT_SECONDS, x=observations)
    return timing["value"], timing["seconds"]


def _run_sklearn_peer(observations):
    start = time.perf_counter()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        graph = GraphicalLassoCV().fit(observations / observations.std(axis=0)).precision_ != 0
    return graph, time.perf_counter() - start
