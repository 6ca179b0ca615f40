"""Replace a file atomically, and keep its permissions."""

import errno
import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

_NEW_FILE_MODE = 0o666  # as for open(); the umask reduces it
_OWNER_ONLY_MODE = 0o600


@contextmanager
def open_replacement(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Yield a temporary file to write and read. It replaces `path` unless the block raises."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"There is no directory {target.parent}.")
    status = _get_writable_status(target) if target.exists() else None
    mode = status.st_mode & _OWNER_ONLY_MODE if status else _NEW_FILE_MODE
    temporary = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with open(temporary, "x+b", opener=partial(os.open, mode=mode)) as file:
            if status:
                _copy_permissions(target, status, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _get_writable_status(target: Path) -> os.stat_result:
    """Return the status of an existing file, or raise an error if it must not be replaced."""
    status = target.stat()
    if stat.S_ISDIR(status.st_mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(target))
    if not stat.S_ISREG(status.st_mode):
        raise ValueError(f"path must be a regular file; {target} is a device, pipe or socket.")
    # A rename needs no permission on the file, and for root os.access ignores the mode.
    if not (status.st_mode & stat.S_IWUSR and os.access(target, os.W_OK)):
        raise PermissionError(errno.EACCES, "The file is read-only", str(target))
    return status


def _copy_permissions(target: Path, status: os.stat_result, temporary: Path) -> None:
    """Copy the owner, the group, the mode and any ACL, as far as this process is permitted."""
    if hasattr(os, "chown"):  # Windows lacks it
        with suppress(OSError):
            os.chown(temporary, -1, status.st_gid)
            os.chown(temporary, status.st_uid, -1)
    with suppress(OSError):  # some file systems have no modes
        if temporary.stat().st_gid == status.st_gid:
            shutil.copystat(target, temporary)  # the next write updates the modification time
        else:  # the group's permissions would apply to other users
            temporary.chmod(stat.S_IMODE(status.st_mode) & ~stat.S_IRWXG)
