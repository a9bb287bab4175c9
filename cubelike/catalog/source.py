"""A file's bytes, within the limits on what is read."""

import gzip
import io
import zlib
from pathlib import Path

MAX_BYTES = 2**30  # of a file, and again once it is decompressed
MAX_ROWS = 5_000_000
MAX_COLUMNS = 1000
MAX_COVARIANCE_ROWS = 10_000


def check_limit(source: str, count: int, limit: int, what: str) -> None:
    """Refuse `count` of `what` if that is past `limit`."""
    if count > limit:
        raise ValueError(
            f"{source} has more than the limit of {limit:,} {what}; cut it down before loading it"
        )


def read_bytes(path: Path) -> bytes:
    """Return a file's content, decompressed if it is gzipped."""
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; name one of the files in it")
    check_limit(str(path), path.stat().st_size, MAX_BYTES, "bytes")
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)  # a pipe has no size to look at beforehand
    check_limit(str(path), len(data), MAX_BYTES, "bytes")
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        with gzip.open(io.BytesIO(data)) as file:
            # Seeking decompresses and discards, so the size is known before any memory is spent on it.
            check_limit(str(path), file.seek(MAX_BYTES + 1), MAX_BYTES, "bytes when decompressed")
        return gzip.decompress(data)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise OSError(f"{path} is a damaged gzip file ({error}); copy or download it again") from None


def check_text(data: bytes, source: str) -> None:
    """Refuse a workbook, UTF-16 or any other binary file where text is expected."""
    if (position := data.find(b"\0")) >= 0:
        line = data.count(b"\n", 0, position) + 1
        raise ValueError(
            f"{source}, line {line}: a NUL byte, so this is not UTF-8 text (a workbook, or UTF-16?); "
            "save it as CSV in UTF-8"
        )
