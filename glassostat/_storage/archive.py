"""A ZIP archive of one JSON document and the NumPy arrays that it names. Nothing in it is code."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple
from zipfile import ZIP_STORED, ZipFile, ZipInfo

import numpy as np

from .._utils.errors import TooLargeError
from .checks import require
from .files import open_replacement
from .migrations import migrate_format_3
from .npy import encode_npy, read_npy
from .validation import validate_content
from .values import ValueDecoder, encode_value

FORMAT_VERSION = 4
"""Formats 1 and 2 are lists that only R wrote. Each later format has a migration to the next."""

DOCUMENT_NAME = "glassostat.json"


class Members(NamedTuple):
    """An archive's JSON document, and the arrays that it names."""

    document: bytes
    arrays: dict[str, np.ndarray]


def encode_members(value: Any, prepare: Callable[[Any], Any] = lambda part: part) -> Members:
    """Encode a value, with `prepare` applied to each part."""
    content, arrays = encode_value(value, prepare)
    document = {"format": FORMAT_VERSION, "content": content}
    return Members(json.dumps(document, allow_nan=False, check_circular=False).encode(), arrays)


def write_archive(file: IO[bytes], members: Members) -> None:
    """Write a ZIP archive. Equal `members` give equal bytes."""
    document, arrays = members
    with ZipFile(file, "w") as archive:
        archive.writestr(ZipInfo(DOCUMENT_NAME), document)
        for name, array in arrays.items():
            with archive.open(ZipInfo(name), "w", force_zip64=True) as member:
                member.writelines(encode_npy(array))
        archive.comment = compute_checksum(archive, document)


def write_atomically(path: str | os.PathLike[str], write: Callable[[IO[bytes]], None]) -> None:
    """Replace a file only once the archive that `write` produces is on disk, and can be read."""
    with open_replacement(path) as file:
        write(file)
        try:
            read_archive(file, str(path))
        except ValueError as error:
            raise ValueError(
                f"This result was not saved to {path}, because the file could not be loaded "
                f"again: {error.__cause__ or error}"
            ) from error


def read_archive(file: IO[bytes], source_name: str) -> Any:
    """Return the validated content, or raise a ValueError that names the source."""
    with report_damage(source_name), ZipFile(file) as archive:
        byte_count = file.seek(0, os.SEEK_END)
        _validate_directory(archive.infolist(), byte_count)
        document_bytes = archive.read(DOCUMENT_NAME)
        document = json.loads(document_bytes)
        version = document["format"]
        require(type(version) is int and version >= 3, "format must be an integer of at least 3")
        if version <= FORMAT_VERSION:
            checksum = compute_checksum(archive, document_bytes)
            require(version == 3 or archive.comment == checksum, "the checksum must match")
            return decode_document(document, _read_arrays(archive, byte_count), byte_count)
    raise ValueError(
        f"{source_name} has format {version}, from a newer glassostat. Upgrade to use it."
    )


def decode_document(document: dict[str, Any], arrays: dict[str, Any], byte_count: int) -> Any:
    """Return the validated content of a parsed document. `byte_count` includes its `arrays`."""
    decoder = ValueDecoder(arrays, byte_count)
    node = document["content"]
    if document["format"] == 3:
        node = migrate_format_3(node, decoder.decode_node)
    content = decoder.decode_node(node)
    validate_content(content)
    return content


@contextmanager
def report_damage(source_name: str) -> Iterator[None]:
    """Convert a failure to read stored content into the ValueError for a damaged file."""
    try:
        yield
    except (ImportError, MemoryError, TooLargeError):  # limits of the machine, not of the file
        raise
    except Exception as error:  # zipfile, NumPy and pandas raise many types on invalid input
        raise ValueError(
            f"{source_name} is not a file that glassostat saved, or it is truncated or damaged."
        ) from error


def compute_checksum(archive: ZipFile, document: bytes) -> bytes:
    """Return the archive's comment: the SHA-256 of the document and each member's name and CRC.

    A tool that edits a member also updates its CRC, but not this checksum. It is not keyed, so it
    detects accidents and does not authenticate a file.
    """
    members = sorted(f"{member.filename} {member.CRC:08x}\n" for member in archive.infolist())
    return hashlib.sha256(document + "".join(members).encode()).hexdigest().encode()


def _validate_directory(members: list[ZipInfo], byte_count: int) -> None:
    """Require that the members together are no larger than the archive's `byte_count`."""
    for member in members:
        is_stored = member.compress_type == ZIP_STORED and member.compress_size == member.file_size
        require(is_stored, "members must not be compressed")
    require(sum(member.file_size for member in members) <= byte_count, "members must not overlap")
    names = {member.filename for member in members}
    require(len(names) == len(members), "members must have unique names")


def _read_arrays(archive: ZipFile, max_length: int) -> dict[str, np.ndarray]:
    arrays = {}
    for member in archive.infolist():
        if member.filename != DOCUMENT_NAME:
            with archive.open(member) as stream:
                arrays[member.filename] = read_npy(stream, member.file_size, max_length)
    return arrays
