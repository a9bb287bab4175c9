"""Replace a file in one step, so that its path holds the old contents or all of the new."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

PathLike = str | os.PathLike[str]

LOCK_PATIENCE = 10.0
"""Seconds to wait for another writer: enough for a small save to end, too few to look like a hang."""


def writable(path: PathLike) -> Path:
    """Return the file that `path` leads to, or say why nothing can be written there."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {target.parent}; create it first")
    if target.exists() and not target.is_file():
        raise OSError(f"cannot write {path}: it is a folder or a device; give the name of a file")
    for needed in (target.parent, target):
        if needed.exists() and not os.access(needed, os.W_OK):
            raise PermissionError(f"cannot write {path}: {needed} is read-only; choose another path")
    return target


def beside(target: Path, suffix: str) -> Path:
    """Name a working file next to `target`, and so on the same disk."""
    return target.with_name(target.name + suffix)


def commit(finished: Path, target: Path) -> None:
    """Put a finished file in the place of `target`, whose permissions it takes."""
    with finished.open("r+b") as file:
        os.fsync(file.fileno())  # or a power cut could keep the new name and lose the contents
    if target.exists():
        shutil.copymode(target, finished)
    finished.replace(target)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block ends without an error."""
    target = writable(path)
    temporary = beside(target, f".{uuid.uuid4().hex[:8]}.partial")
    try:
        yield temporary
        commit(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def sole_writer(target: Path) -> Iterator[None]:
    """Keep other threads and processes from writing `target`. The lock dies with its process."""
    lock_file = beside(target, ".lock")
    try:
        held = filelock.FileLock(lock_file).acquire(timeout=LOCK_PATIENCE)
    except filelock.Timeout:
        raise OSError(f"another run is writing {target}; wait for it, or choose another path") from None
    with held:
        try:
            yield
        finally:
            lock_file.unlink(missing_ok=True)  # while held: filelock retries when it wins an unlinked file
