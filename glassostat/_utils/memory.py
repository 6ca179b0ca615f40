"""The memory limit of a computation, and checks against it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .errors import TooLargeError

_MAX_UNCHECKED_BYTES = 2**28  # smaller allocations do not justify querying the operating system
_MAX_MEMORY_FRACTION = 0.8  # of the available memory, as a safety margin

_CGROUP_MEMBERSHIP_FILE = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")

_SLURM_SIZE_PATTERN = r"(\d+(?:\.\d+)?)\s*(?:([KMGT])I?B?)?"
_SLURM_UNIT_BYTES = {"K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40}


class _CgroupFiles(NamedTuple):
    """A cgroup's limit and usage files, and the keys of its page cache in memory.stat."""

    limit_file: str
    usage_file: str
    page_cache_keys: tuple[str, str]


# By controller name, which is empty in cgroup v2 and "memory" in v1.
_CGROUP_FILES = {
    "": _CgroupFiles("memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": _CgroupFiles(
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
}


def get_memory_limit() -> float:
    """Return the bytes that one computation may allocate: 80% of the available memory."""
    import psutil

    process = psutil.Process()
    usage = process.memory_info()
    available_bytes = [psutil.virtual_memory().available, *_iter_cgroup_available_bytes(usage.rss)]
    if hasattr(psutil, "RLIMIT_AS"):
        address_space_limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space_limit > 0:
            available_bytes.append(address_space_limit - usage.vms)
    # SLURM may enforce its limit by polling the job's usage, without a cgroup.
    slurm_bytes = _read_slurm_limit()
    if slurm_bytes:
        available_bytes.append(slurm_bytes - usage.rss)
    return _MAX_MEMORY_FRACTION * max(min(available_bytes), 0)


def _read_slurm_limit() -> float:
    """Return the bytes that SLURM allocates to the job on this node, or 0 if there is no limit."""
    cpu_count = _parse_integer(os.getenv("SLURM_CPUS_ON_NODE", "")) or 1
    node_bytes = _read_slurm_size("SLURM_MEM_PER_NODE")
    return node_bytes or cpu_count * _read_slurm_size("SLURM_MEM_PER_CPU")


def _read_slurm_size(variable_name: str) -> float:
    """Return the bytes in a size such as 16G, by default in megabytes; 0 if unset or invalid."""
    match = re.fullmatch(_SLURM_SIZE_PATTERN, os.getenv(variable_name, "").strip().upper())
    return float(match[1]) * _SLURM_UNIT_BYTES[match[2] or "M"] if match else 0


def _iter_cgroup_available_bytes(process_bytes: int) -> Iterator[int]:
    """Yield the bytes available in each Linux control group that limits this process.

    The page cache counts as available, because the kernel reclaims it before it ends a process.
    `process_bytes` is the usage of a cgroup that does not report its own.
    """
    for line in _read_optional_file(_CGROUP_MEMBERSHIP_FILE).splitlines():
        _, controller, cgroup_path = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        files = _CGROUP_FILES[controller]
        for cgroup in (Path(cgroup_path), *Path(cgroup_path).parents):
            directory = _CGROUP_ROOT / controller / cgroup.relative_to("/")
            limit = _parse_integer(_read_optional_file(directory / files.limit_file))
            if limit is None:  # the file is absent, or contains "max"
                continue
            used_bytes = _parse_integer(_read_optional_file(directory / files.usage_file))
            if used_bytes is None:
                yield limit - process_bytes
                continue
            statistics = _read_optional_file(directory / "memory.stat")
            byte_counts = dict(re.findall(r"(\w+) (\d+)", statistics))
            page_cache_bytes = sum(int(byte_counts.get(key, 0)) for key in files.page_cache_keys)
            yield limit - max(used_bytes - page_cache_bytes, 0)


def _read_optional_file(path: Path) -> str:
    """Return the text at `path`, or "" if it is unreadable. Sandboxes omit some cgroup files."""
    try:
        return path.read_text()
    except OSError:
        return ""


def _parse_integer(text: str) -> int | None:
    """Return the nonnegative integer in `text`, or None if it has anything else."""
    return int(text) if text.strip().isdecimal() else None


def can_allocate(byte_count: float) -> bool:
    """Return whether `byte_count` is within the memory limit."""
    return byte_count <= _MAX_UNCHECKED_BYTES or byte_count <= get_memory_limit()


def require_memory(byte_count: float, description: str, remedy: str) -> None:
    """Raise TooLargeError if `byte_count` exceeds the memory limit.

    `description` names the computation, and is the subject of the message's first sentence.
    """
    if not can_allocate(byte_count):
        raise TooLargeError(
            f"{description} needs about {byte_count / 1e9:,.1f} GB, but the limit is "
            f"{get_memory_limit() / 1e9:,.1f} GB ({_MAX_MEMORY_FRACTION:.0%} of the available "
            f"memory). {remedy}"
        )


def require_matrix_memory(p: int, bytes_per_entry: float, description: str) -> None:
    """Raise TooLargeError unless a computation on matrices of shape (p, p) fits in memory.

    `description` is followed by "of p variables". No message is formatted for a small matrix.
    """
    byte_count = bytes_per_entry * p * p
    if byte_count > _MAX_UNCHECKED_BYTES:
        require_memory(byte_count, f"{description} of {p:,} variables", "Use fewer variables.")
