"""The kernel signatures that each workload needs, so that they can be compiled ahead of a call.

`python -m tests.kernels.workloads` writes the manifest. Each line is a JSON array of a workload, a
kernel and its argument types, in the order of the first calls. An outdated line wastes time, and
cannot change a result.
"""

import importlib
import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from numba import types

from .libraries import KernelReference

MANIFEST_PATH = Path(__file__).with_name("manifest.jsonl")

_KERNEL_PACKAGE = __name__.rsplit(".", 2)[0]
_OTHER_TYPES = {"bool": types.boolean, str(types.npy_rng): types.npy_rng}


@cache
def read_manifest() -> dict[str, list[KernelReference]]:
    """Return the signatures of each workload."""
    workloads: dict[str, list[KernelReference]] = {}
    for line in MANIFEST_PATH.read_text(encoding="utf-8").splitlines():
        workload, kernel_path, *encoded_types = json.loads(line)
        module, name = f"{_KERNEL_PACKAGE}.{kernel_path}".rsplit(".", 1)
        try:
            reference = KernelReference(module, name, tuple(map(_decode_type, encoded_types)))
            reference.import_kernel()
        except (AttributeError, ImportError, TypeError):  # an outdated line
            continue
        workloads.setdefault(workload, []).append(reference)
    return workloads


def format_manifest_line(workload: str, reference: KernelReference) -> str:
    """Return the line that `read_manifest` reads as this signature."""
    kernel_path = f"{reference.module}.{reference.name}".removeprefix(f"{_KERNEL_PACKAGE}.")
    encoded_types = [_encode_type(arg_type) for arg_type in reference.arg_types]
    if tuple(map(_decode_type, encoded_types)) != reference.arg_types:
        raise TypeError(f"The manifest cannot encode {kernel_path}{reference.arg_types}.")
    return json.dumps([workload, kernel_path, *encoded_types])


def _encode_type(numba_type: Any) -> Any:
    if isinstance(numba_type, types.Array):
        suffix = "" if numba_type.mutable else " readonly"
        return f"{numba_type.dtype}[{numba_type.ndim}{numba_type.layout}]{suffix}"
    if not isinstance(numba_type, types.BaseTuple):
        return str(numba_type)
    fields = [_encode_type(field_type) for field_type in numba_type]
    if isinstance(numba_type, types.BaseNamedTuple):
        tuple_class = numba_type.instance_class
        return {f"{tuple_class.__module__}.{tuple_class.__name__}": fields}
    return fields


def _decode_type(encoded: Any) -> Any:
    if isinstance(encoded, list):
        return types.BaseTuple.from_types([_decode_type(field) for field in encoded])
    if isinstance(encoded, dict):
        ((class_path, fields),) = encoded.items()
        module, name = class_path.rsplit(".", 1)
        tuple_class = getattr(importlib.import_module(module), name)
        return types.BaseTuple.from_types([_decode_type(field) for field in fields], tuple_class)
    match = re.fullmatch(r"(\w+)\[(\d)(\w)\]( readonly)?", encoded)
    if match is None:
        return _OTHER_TYPES.get(encoded) or getattr(types, encoded)
    dtype, ndim, layout, readonly = match.groups()
    return types.Array(_decode_type(dtype), int(ndim), layout, readonly=bool(readonly))
