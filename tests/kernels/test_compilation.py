"""The compiled kernels: their array indices, and their cache."""

import json
import re
import shutil
from pathlib import Path

import pytest

import glassostat as gs
from tests.helpers import start_python

PACKAGE_DIRECTORY = Path(gs.__file__).parent
CALL_EVERY_KERNEL_SCRIPT = """
import json
import sys
import threading

import numpy as np

import glassostat as gs
from glassostat._covariance import em, pearson
from glassostat._models.posterior import sampler
from glassostat._network import layout
from glassostat._r_bridge import conversion, r_serialization
from glassostat._solvers import problem, projected_gradient

called_functions = set()

def record_call(frame, event, argument):
    called_functions.add(frame.f_code.co_name)

sys.settrace(record_call)
threading.settrace(record_call)
results = []

model = gs.GraphicalModel(gs.simulate.random(37, 6, seed=0).sample(60, seed=0), method="kendall")
results.append(model.fit(0.15, tol=1e-15).objective)
results.append(model.fit(0.3).centrality().betweenness.sum())
results.append(model.fit(0.3).communities().max())
layout._ITERATION_COUNT = 10
results.append(len(model.fit(0.3).layout()))  # rounding changes the positions
results.append(model.neighborhoods(0.2).coefficients.abs().sum().sum())
small_model = gs.GraphicalModel(gs.simulate.random(11, seed=0).sample(60, seed=0))
results.append(small_model.path([0.2, 0.02], tol=1e-11)[1].objective)
star_model = gs.GraphicalModel(gs.simulate.star(70, 69, 0.5).sample(400, seed=0))
results.append(star_model.fit(0.35, tol=1e-11).objective)

projected_gradient._MIN_SIZE = 20
dense_model = gs.GraphicalModel(gs.simulate.random(21, seed=0).sample(200, seed=0))
results.append(dense_model.fit(0.01, tol=1e-10).objective)

complete = gs.simulate.random(9, 3, seed=0).sample(80, seed=0)
incomplete = complete.mask(complete > 2)
for data in (complete, incomplete, complete[:17]):
    results.append(gs.GraphicalModel(data).fit(0.2).inference().std_err.sum())
results.append(gs.GraphicalModel(incomplete, missing="em").sample_covariance.to_numpy().sum())

# Components that merge into one too large for the dense certificate.
chain_model = gs.GraphicalModel(gs.simulate.chain(210, 0.6).sample(2000, seed=0))
fit = chain_model.path([0.6, 0.5], tol=1e-11)[1]
results += [fit.objective, fit.refit().objective]
results.append(gs.GraphicalModel(incomplete).fit(tol=1e-11).objective)
factor_model = gs.GraphicalModel(complete.add(complete.mean(axis=1) * 3, axis=0))
results.append(factor_model.fit(tol=1e-11).objective)

joint_model = gs.JointModel(complete, [0, 1, 2, 2] * 20)
for coupling in ("group", "fused", "chain"):
    results.append(joint_model.fit(0.1, similarity=0.1, coupling=coupling, tol=1e-11).objective)
results.append(joint_model.fit(tol=1e-11).objective)

subjects = np.arange(80) // 20
clustered = gs.GraphicalModel(incomplete, clusters=subjects, cluster_level="within")
results.append(clustered.sample_covariance.to_numpy().sum())
households = np.arange(80) // 4
comparison = gs.compare(complete, subjects % 2, clusters=households, penalty=0, n_permutations=2)
results.append(comparison.statistic)

sampler._WARMUP_ITERATION_COUNT = 4
counts = np.random.default_rng(0).poisson(np.exp(complete.iloc[:40, :5] + 2))
for method in ("counts", "copula"):
    fit = gs.GraphicalModel(np.minimum(counts, 9), method=method).fit(0.3)
    results.append(fit.sample_posterior(8, n_chains=1).edges["partial_correlation"].sum())
items = gs.GraphicalModel(complete.iloc[:, :3] > 0, method="polychoric")
results.append(gs.likelihood_ratio(items.fit(1), items.fit(0), n_resamples=10).statistic[1])

serialized_labels = r_serialization.serialize_vector(conversion.to_r_strings(range(100)))
results.append(sum(map(int, r_serialization.deserialize_vector(serialized_labels).items)))

# Lower thresholds select the code for large problems.
em._MIN_SINGLE_PRECISION_SIZE = 0
gs.GraphicalModel(incomplete, missing="em")
pearson.MIN_FACTORED_SIZE = 20
wide_model = gs.GraphicalModel(gs.simulate.chain(30, 0.8).sample(27, seed=0))
results.append(wide_model.fit(tol=1e-11).objective)
problem.MIN_SPARSE_SIZE = 20
grid_model = gs.GraphicalModel(gs.simulate.grid(6, 0.24).sample(300, 0))
results.append(grid_model.fit(0.2, tol=1e-11).objective)

results = [float(result) for result in results]
print(json.dumps({"results": results, "called_functions": sorted(called_functions)}))
"""


def test_every_kernel_stays_in_bounds_and_matches_interpreted_results():
    processes = [
        start_python(CALL_EVERY_KERNEL_SCRIPT, NUMBA_DISABLE_JIT=flag, PYTHONWARNINGS="ignore")
        for flag in ("0", "1")
    ]
    compiled, interpreted = (json.loads(process.communicate()[0]) for process in processes)
    assert compiled["results"] == pytest.approx(interpreted["results"], abs=1e-8)
    source = "".join(path.read_text("utf-8") for path in PACKAGE_DIRECTORY.glob("_kernels/*.py"))
    kernel_names = set(re.findall(r"@compile_kernel\ndef (\w+)", source))
    assert (
        {"run_sweeps", "eliminate_sparse_variables"}
        <= kernel_names
        <= set(interpreted["called_functions"])
    )


@pytest.fixture
def kernel_directory(tmp_path):
    """The `_kernels` directory in a copy of the package that has no cache."""
    ignore_caches = shutil.ignore_patterns("__pycache__")
    return (
        shutil.copytree(PACKAGE_DIRECTORY, tmp_path / "glassostat", ignore=ignore_caches)
        / "_kernels"
    )


def compute_determinant(kernel_directory, **environment):
    """Run a kernel of `certificate.py` that inlines a function of `cholesky.py`."""
    code = """
import numpy as np
from glassostat._solvers.certificate import certify_solution
from glassostat._solvers.records import Block
from glassostat._linalg.precision import Precision
theta = np.array([[2.0, 1], [1, 2]])
solution = certify_solution(Block(theta, theta), Precision.from_dense(theta), theta, 0)
print(np.exp(solution.logdet))
"""
    process = start_python(code, cwd=kernel_directory.parents[1], **environment)
    return float(process.communicate()[0])


def test_editing_inlined_function_invalidates_cache(kernel_directory):
    assert compute_determinant(kernel_directory) == pytest.approx(3)
    assert list(kernel_directory.glob("__pycache__/*.nbi"))
    path = kernel_directory / "cholesky.py"
    path.write_bytes(path.read_bytes().replace(b"inverse = 1 / matrix", b"inverse = 2 / matrix"))
    assert compute_determinant(kernel_directory) == pytest.approx(2)


def test_kernels_compile_without_writable_cache_directory(kernel_directory):
    cache_path = kernel_directory / "__pycache__"
    cache_path.touch()  # unlike permissions, a file at this path also applies to the superuser
    environment = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(cache_path))
    assert compute_determinant(kernel_directory, **environment) == pytest.approx(3)
