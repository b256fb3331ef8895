"""Reading and writing whole files, where "-" is standard input or output."""

import os
import stat
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import BinaryIO, SupportsBytes, TypeGuard, cast

from relucli.errors import BadInput

Place = str | os.PathLike[str]
Source = Place | bytes | SupportsBytes  # a path, "-", or the content itself

STANDARD = "-"
BLOCK_BYTES = 1 << 20


def is_path(source: Source) -> TypeGuard[Place]:
    return isinstance(source, str | os.PathLike) and source != STANDARD


def name_of(source: Source) -> str:
    """What to call a source in a message."""
    if is_path(source):
        return os.fspath(source)
    return "standard input" if source == STANDARD else "the data given"


@contextmanager
def about(name: str) -> Iterator[None]:
    """Put a file's name in front of any complaint about it."""
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{name}: {error}", **error.facts) from None


@contextmanager
def reading(source: Source) -> Iterator[BufferedReader]:
    if is_path(source):
        with _explained("read", source):
            stream = open(source, "rb")  # noqa: SIM115 - the caller's own errors must pass
        with stream:
            yield stream
    elif source == STANDARD:
        if sys.stdin is None:
            raise BadInput("standard input is closed; name a file instead")
        _widen_pipe(sys.stdin.buffer)
        yield cast(BufferedReader, sys.stdin.buffer)
    elif isinstance(source, bytes | SupportsBytes):
        yield BufferedReader(BytesIO(bytes(source)))
    else:
        raise BadInput(f"expected a path, bytes or a result, not {type(source).__name__}")


def _widen_pipe(stream: BinaryIO) -> None:
    """A pipe holds 64 kB by default, and parsing rows in such small parts is half as fast."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # not a pipe
            fcntl.fcntl(stream, fcntl.F_SETPIPE_SZ, BLOCK_BYTES)


def read_bytes(source: Source, limit: int | None = None) -> bytes:
    """All of a source, which is refused if it is longer than `limit` bytes."""
    with reading(source) as stream, _explained("read", name_of(source)):
        if stream.isatty():
            raise BadInput(f"{name_of(source)} is a terminal; pipe a file in, or name one")
        content = BytesIO()
        while block := stream.read(BLOCK_BYTES):
            content.write(block)
            if limit is not None and content.tell() > limit:
                raise BadInput(f"{name_of(source)} is larger than the limit of {limit:,} bytes")
        return content.getvalue()


def require_writable(place: Place, binary: bool = True) -> None:
    """Refuse a destination before the work is done, not after."""
    if place == STANDARD:
        if sys.stdout is None:
            raise BadInput("standard output is closed; use -o FILE")
        if binary and sys.stdout.isatty():
            raise BadInput("will not write binary data to a terminal; use -o FILE, or a pipe")
        return
    name = os.fspath(place)
    if not name:
        raise BadInput("the name of the output file is empty")
    if os.path.isdir(name) or name.endswith(os.sep):
        raise BadInput(f"cannot write {name}: it is a folder; name a file in it")
    folder = os.path.dirname(name) or os.curdir
    if not os.path.isdir(folder):
        raise BadInput(f"cannot write {name}: there is no folder {folder}")
    if not os.access(name if os.path.exists(name) else folder, os.W_OK):
        raise BadInput(f"cannot write {name}: Permission denied")


@contextmanager
def writing(place: Place, binary: bool = True) -> Iterator[BinaryIO]:
    """A stream to `place`. A file appears only once it is whole; devices are written directly."""
    require_writable(place, binary)
    if place == STANDARD:
        with _explained("write", "to standard output"):
            sys.stdout.flush()
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
    elif os.path.exists(place) and not os.path.isfile(place):
        with _explained("write", place), open(place, "wb") as stream:
            yield stream
    else:
        with _explained("write", place), _replacing(Path(os.path.realpath(place))) as draft:
            yield draft


def write_atomic(place: Place, data: bytes | str) -> None:
    """Write bytes, or text as UTF-8, whole or not at all."""
    with writing(place, binary=isinstance(data, bytes)) as stream:
        stream.write(data if isinstance(data, bytes) else data.encode())


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    draft = path.with_name(f".relucli-{uuid.uuid4().hex}.tmp")
    try:
        with open(draft, "xb") as stream:
            with suppress(FileNotFoundError):
                draft.chmod(stat.S_IMODE(path.stat().st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _explained(verb: str, place: Place) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # the reader has had enough: not a fault of the request
    except OSError as error:
        raise BadInput(f"cannot {verb} {os.fspath(place)}: {error.strerror or error}") from None
