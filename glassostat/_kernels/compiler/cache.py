"""The disk cache of a kernel, which survives damaged files and is shared by processes."""

import pickle
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache, IndexDataCacheFile
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

_CONFIGURED_LOCATOR, _IN_TREE_LOCATOR, *_ = CompileResultCacheImpl._locator_classes


class _PreferredLocator:
    """Locates NUMBA_CACHE_DIR if it is set, or else `__pycache__`, even if that is read-only."""

    @staticmethod
    def from_function(function: Any, source_path: str) -> Any:
        locator_class = _CONFIGURED_LOCATOR if numba.config.CACHE_DIR else _IN_TREE_LOCATOR
        return locator_class(function, source_path)


class _CacheImpl(CompileResultCacheImpl):
    _locator_classes: Any = (*CompileResultCacheImpl._locator_classes, _PreferredLocator)


class KernelCache(FunctionCache):
    """The cached signatures of one kernel.

    numba uses the first writable directory of its list. This cache also reads the preferred one,
    since a container or a shared installation is compiled by one user and run by others.
    """

    _impl_class = _CacheImpl

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        name = self._impl.filename_base
        self.lock_path = Path(self.cache_path, f"{name}.lock")
        locator = _PreferredLocator.from_function(function, function.__code__.co_filename)
        self._cache_file: CheckedCacheFile = CheckedCacheFile(self._cache_file)
        self._readable_files = [self._cache_file]
        if locator.get_cache_path() != self.cache_path:
            files = IndexDataCacheFile(locator.get_cache_path(), name, locator.get_source_stamp())
            self._readable_files.append(CheckedCacheFile(files))

    @property
    def is_writable(self) -> bool:
        """Whether compiled code can be saved."""
        try:
            self._impl.locator.ensure_cache_path()
        except OSError:
            return False
        return True

    def has_overload(self, arg_types: tuple[Any, ...]) -> bool:
        """Return whether an index lists this signature, for this processor."""
        key = self._index_key(arg_types, cpu_target.target_context.codegen())
        return any(key in cache_file for cache_file in self._readable_files)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Load machine code. Unlike numba, do not import its implementations, which takes 0.3 s."""
        rtsys.initialize(target_context)
        key = self._index_key(sig, target_context.codegen())
        for cache_file in self._readable_files:
            compiled_code = cache_file.load(key)
            if compiled_code is not None:
                return self._impl.rebuild(target_context, compiled_code)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        """Save machine code, unless no directory is writable."""
        with suppress(OSError):
            super().save_overload(sig, data)


class CheckedCacheFile:
    """Wraps the index (.nbi) and data (.nbc) files of one kernel, and adds a checksum.

    numba raises on a truncated file, and executes the machine code in a corrupt one.
    """

    def __init__(self, cache_file: Any) -> None:
        self._cache_file = cache_file

    def __contains__(self, key: Any) -> bool:
        try:
            return key in self._cache_file._load_index()
        except Exception:  # unpickling corrupt bytes can raise any type
            return False

    def load(self, key: Any) -> Any:
        """Return the compiled code for `key`, or None if it is absent or damaged."""
        try:
            entry = self._cache_file.load(key)
            if entry is None:
                return None
            checksum, payload = entry
            if zlib.crc32(payload) == checksum:
                # A corrupt index can point to the valid file of another signature.
                stored_key, compiled_code = pickle.loads(payload)
                if stored_key == key:
                    return compiled_code
        except Exception:  # unpickling corrupt bytes can raise any type
            pass
        self.flush()  # `save` reads the index, so it must be valid
        return None

    def save(self, key: Any, compiled_code: Any) -> None:
        """Store the compiled code for `key`, unless the cache cannot be written."""
        payload = dumps((key, compiled_code))
        with suppress(Exception):  # a full disk, or a damaged index that `flush` could not replace
            self._cache_file.save(key, (zlib.crc32(payload), payload))

    def flush(self) -> None:
        """Replace the index with an empty one, unless the cache cannot be written."""
        with suppress(OSError):
            self._cache_file.flush()
