"""Random edits of bytes, of JSON nodes and of arrays. Each appends its description to `log`."""

import copy
import struct

import numpy as np

from glassostat._storage.codecs import CODECS
from glassostat._storage.schema import SCHEMA_BY_TAG

from ..editing import encode_array, encode_npy

TAGS = sorted([*CODECS, *SCHEMA_BY_TAG, "array"])
NON_FINITE_NODES = [{"type": "float", "parts": [text]} for text in ("nan", "inf", "-inf")]
NUMBER_NODES = [0, 1, 2, -1, 0.5, 2.0, 1e-300, 1e300, 10**8, 2**31, 2**63, 10**400]
TEXT_NODES = ["", "x", "cd", "em", "chain", "int64", "object", "S1000000000", "1e999999999"]
OTHER_NODES = [None, True, False, [], {}, [[]], {"type": "tuple", "parts": []}]
HUGE_RANGE_NODE = {"type": "range", "parts": [0, 10**9, 1, None]}
FLOAT_ENTRIES = [np.nan, np.inf, -np.inf, 0, 1, -1, 2, 1e300, -1e300, 1e-300]
INTEGER_ENTRIES = [-1, -2, 0, 1, 2, 7, 100, 10**8, 2**31, -(2**62), 2**62]
DTYPES = ["f8", "f4", "f2", "i8", "i4", "i1", "u8", "?", ">f8", ">i8", "c16", "M8[ns]", "U3"]
DECLARED_SHAPES = [(10**8,), (10**5, 10**5), (0, 10**12), (10**12, 0), (-1,), (2**64,)]
WIRE_INTEGERS = [-1, -2, 0, 1, 2, 4, 6, 9, 16, 19, 22, 254, 255, 511, 0x402, 0x213, 2**31 - 1]


def choose_item(rng, items):
    return items[rng.integers(len(items))]


def flip_bits(content, rng, log):
    mutated = bytearray(content)
    for bit_index in rng.integers(8 * len(content), size=choose_item(rng, [1, 1, 1, 2, 8])):
        mutated[bit_index // 8] ^= 1 << int(bit_index % 8)
        log.append(f"flip bit {bit_index}")
    return bytes(mutated)


def truncate_bytes(content, rng, log):
    """Remove a suffix, or a slice. Half of them start in the last 200 bytes."""
    first_start = choose_item(rng, [0, max(len(content) - 200, 0)])
    start = rng.integers(first_start, len(content))
    stop = choose_item(rng, [len(content), start + rng.integers(1, 64)])
    log.append(f"remove bytes {start}:{stop}")
    return content[:start] + content[stop:]


def overwrite_integers(content, rng, log):
    """Write flags, lengths or references over, or between, serialised R objects."""
    offset = rng.integers(len(content) - 4)
    integers = [choose_item(rng, WIRE_INTEGERS) for _ in range(rng.integers(1, 4))]
    packed = struct.pack(f"{len(integers)}i", *integers)
    repeat_count = choose_item(rng, [1, 1, 1, 2000])
    log.append(f"write {integers} * {repeat_count} at {offset}")
    return content[:offset] + packed * repeat_count + content[offset + len(packed) :]


def list_slots(node, path=""):
    """Return the (parent, key, path) of each node below `node`."""
    if not isinstance(node, dict | list):
        return []
    slots = []
    for key in node if isinstance(node, dict) else range(len(node)):
        slots.append((node, key, f"{path}/{key}"))
        slots += list_slots(node[key], f"{path}/{key}")
    return slots


def draw_replacement(node, slots, rng):
    """Return a value for a node. Most have its type, so that they reach the later checks."""
    if rng.random() < 0.3:
        constants = [*NON_FINITE_NODES, *NUMBER_NODES, *TEXT_NODES, *OTHER_NODES, HUGE_RANGE_NODE]
        return choose_item(rng, constants)
    if isinstance(node, bool):
        return not node
    if isinstance(node, int | float):
        return choose_item(rng, [*NON_FINITE_NODES, *NUMBER_NODES, node + 1, node - 1, -node])
    if isinstance(node, list) and node:
        return choose_item(rng, [node[1:], node[:-1], node[::-1], node * 2, node * 100, [node]])
    if node in TAGS:
        return choose_item(rng, TAGS)
    others = [parent[key] for parent, key, _ in slots]
    if node is not None:
        others = [other for other in others if type(other) is type(node)]
    return choose_item(rng, others)


def edit_document(archive, rng, log):
    slots = list_slots(archive.document)
    parent, key, path = choose_item(rng, slots)
    if rng.random() < 0.1:
        log.append(f"delete {path}")
        del parent[key]
        return
    parent[key] = copy.deepcopy(draw_replacement(parent[key], slots, rng))
    log.append(f"set {path} to {parent[key]!r:.80}")


def change_entries(array, rng):
    """Change one entry, an entry and its transpose, or all entries."""
    entries = FLOAT_ENTRIES if array.dtype.kind == "f" else INTEGER_ENTRIES
    entry = np.array(choose_item(rng, entries)).astype(array.dtype)
    index = tuple(rng.integers(array.shape))
    mode = choose_item(rng, ["entry", "entry", "pair", "equal", "all"])
    if mode == "pair" and len(set(array.shape)) == 1:
        array[index[::-1]] = entry
    array[{"equal": array == array[index], "all": ...}.get(mode, index)] = entry
    return array, f"{mode} {entry}"


def draw_array(array, rng):
    """Return a changed array, and the description of the change."""
    if array.size and rng.random() < 0.5:
        return change_entries(array, rng)
    dtype = choose_item(rng, DTYPES)
    factor = choose_item(rng, [-1, 2, 0.5, 1e150, 1e-150])
    changes = {
        "drop a row": lambda: array[1:],
        "drop a column": lambda: array[..., 1:],
        "empty": lambda: array[:0],
        "repeat": lambda: np.concatenate([array, array]),
        "reverse": lambda: array[::-1],
        "shuffle": lambda: rng.permutation(array),
        "transpose": lambda: array.T,
        "Fortran order": lambda: np.asfortranarray(array),
        "flatten": lambda: array.ravel(),
        "add an axis": lambda: array[None],
        "scalar": lambda: np.zeros((), array.dtype),
        f"cast to {dtype}": lambda: array.astype(dtype),
        f"multiply by {factor}": lambda: (array.astype(float) * factor).astype(array.dtype),
    }
    description = choose_item(rng, list(changes))
    return changes[description](), description


def edit_array(archive, rng, log):
    slots = [slot for slot in list_slots(archive.document) if slot[1] == "file"]
    parent, key, path = choose_item(rng, slots)
    name = parent[key]
    array = archive.read_array(name)
    if rng.random() < 0.05:
        shape = choose_item(rng, DECLARED_SHAPES)
        log.append(f"declare shape {shape} for {path}")
        archive.members[name] = encode_npy(shape, array.dtype.str, array.tobytes())
        return
    array, description = draw_array(array, rng)
    log.append(f"{description} in {path}")
    archive.members[name] = encode_array(array)


def edit_archive(archive, rng, log):
    """Edit an array, the document, or both."""
    mode = rng.random()
    if mode < 0.55:
        edit_array(archive, rng, log)
    if mode > 0.45:
        edit_document(archive, rng, log)
