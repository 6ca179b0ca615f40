"""Record the kernel signatures that typical calls need. Run this module to rewrite the manifest."""

import importlib
import pkgutil
from functools import partial

import glassostat._kernels
from glassostat._kernels.compiler.libraries import KernelReference
from glassostat._kernels.compiler.manifest import MANIFEST_PATH, format_manifest_line
from scenarios.first_fits import DEFAULT_FIT_SCRIPT, RATINGS_FIT_SCRIPT
from tests.helpers import start_python

COMMON_CALLS_SCRIPT = f"""{DEFAULT_FIT_SCRIPT}{RATINGS_FIT_SCRIPT}
data = gs.simulate.random(25, 3, seed=0).sample(1000, seed=0)
for method in ("auto", "spearman", "nonparanormal", "polychoric"):
    fit = gs.GraphicalModel(ratings if method == "polychoric" else data, method=method).fit()
    fit.summary(), fit.centrality(), fit.communities(), fit.inference()
fit.bootstrap(4, n_jobs=1)
gs.GraphicalModel(data).fit("ebic")
gs.GraphicalModel(gs.simulate.chain(300, 0.5).sample(100, seed=0)).fit()
gs.JointModel(data, [0, 1] * 500).fit()
"""


def print_signatures(workload, script):
    """Run `script`, and print a manifest line for each signature that it loads or compiles."""
    lines = {}

    def record_signature(kernel, compile_signature, arg_types):
        reference = KernelReference(kernel.__module__, kernel.__name__, arg_types)
        lines[format_manifest_line(workload, reference)] = None
        return compile_signature(arg_types)

    for module in pkgutil.iter_modules(glassostat._kernels.__path__, "glassostat._kernels."):
        for kernel in vars(importlib.import_module(module.name)).values():
            is_kernel = "nogil" in getattr(kernel, "targetoptions", ())
            if is_kernel and kernel.__module__ == module.name:
                kernel.compile = partial(record_signature, kernel, kernel.compile)
    exec(script, {})
    print(*lines, sep="\n")


def record_workload(workload, script):
    """Return the manifest lines of `script`, from a process in which no kernel is loaded yet."""
    code = f"from tests.kernels import workloads; workloads.print_signatures{workload, script}"
    process = start_python(code, PYTHONWARNINGS="ignore", NUMBA_DISABLE_JIT="0")
    output, _ = process.communicate()
    assert process.returncode == 0
    return [line for line in output.splitlines() if line.startswith(f'["{workload}"')]


def record_manifest():
    from tests.kernels.test_compilation import CALL_EVERY_KERNEL_SCRIPT

    return [
        *record_workload("default", DEFAULT_FIT_SCRIPT),
        *record_workload("ordinal", RATINGS_FIT_SCRIPT),
        *record_workload("all", COMMON_CALLS_SCRIPT + CALL_EVERY_KERNEL_SCRIPT),
    ]


if __name__ == "__main__":
    MANIFEST_PATH.write_text("\n".join(record_manifest()) + "\n", encoding="utf-8")
