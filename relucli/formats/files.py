"""Reading and writing whole files, where "-" is standard input or output."""

import os
import stat
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import wraps
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import (
    Any,
    BinaryIO,
    Protocol,
    SupportsBytes,
    TypeGuard,
    TypeVar,
    cast,
    runtime_checkable,
)

from relucli.errors import BadInput

Place = str | os.PathLike[str]


@runtime_checkable
class OpenFile(Protocol):
    def read(self) -> str | bytes: ...


@runtime_checkable
class Proto(Protocol):
    """An onnx.ModelProto."""

    def SerializeToString(self) -> bytes: ...


Source = Place | bytes | SupportsBytes | OpenFile | Proto  # a path, "-", or the content itself

STANDARD = "-"
BLOCK_BYTES = 1 << 20
MOST_LINKS = 40  # in a chain of symbolic links, as in Linux

# Endings that say what a file holds. Any other ending, or none, will do for any output.
_WRITTEN_BY = {
    "onnx": "build",
    **dict.fromkeys(("lp", "json", "tex", "c", "npz"), "export"),
    **dict.fromkeys(("png", "svg", "pdf"), "plot"),
    **dict.fromkeys(("csv", "tsv"), "eval"),
}
_PLAIN_TEXT = ("txt", "dat")
_OTHER_ENDINGS = (
    "toml", "yaml", "py", "md", "html", "jpg", "jpeg", "xlsx", "mps", "nnet", "vnnlib",
    "pt", "pth", "h5", "keras", "npy", "mat", "zip", "gz",
)  # fmt: skip
_TEXT_FORMATS = {"lp", "json", "csv", "tsv", "svg", "text", "latex", "c"}
_ENDINGS = {"text": "txt", "latex": "tex"}  # where a format's name is not its ending

Verb = TypeVar("Verb", bound=Callable[..., Any])
_outputs: ContextVar[tuple[Place, ...]] = ContextVar("outputs of the running verbs", default=())


def is_source(given: object) -> TypeGuard[Source]:
    return isinstance(given, str | os.PathLike | bytes | SupportsBytes | OpenFile | Proto)


def is_standard(source: object) -> bool:
    return isinstance(source, str) and source == STANDARD


def is_path(source: object) -> TypeGuard[Place]:
    return isinstance(source, str | os.PathLike) and source != STANDARD


def name_of(source: object) -> str:
    """What to call a source in a message."""
    if is_path(source):
        return os.fspath(source)
    if isinstance(source, OpenFile) and is_path(name := getattr(source, "name", None)):
        return os.fspath(name)
    return "standard input" if is_standard(source) else "the data given"


@contextmanager
def reading(source: Source) -> Iterator[BufferedReader]:
    if is_path(source):
        with _os_errors_as_bad_input("read", source):
            stream = open(source, "rb")  # noqa: SIM115 - the caller's own errors must pass
        with stream:
            require_not_output(source)
            yield stream
    elif is_standard(source):
        if sys.stdin is None:
            raise BadInput("standard input is closed; name a file instead")
        require_not_output(STANDARD)
        _widen_pipe(sys.stdin.buffer)
        yield cast(BufferedReader, sys.stdin.buffer)
    elif isinstance(source, bytes | SupportsBytes):
        yield BufferedReader(BytesIO(bytes(source)))
    elif isinstance(source, Proto):
        yield BufferedReader(BytesIO(source.SerializeToString()))
    elif isinstance(source, OpenFile):
        require_not_output(name_of(source))
        yield _buffered_reader(source)
    else:
        raise BadInput(
            f"expected a path, an open file, bytes or a result, not {type(source).__name__}"
        )


def _buffered_reader(file: OpenFile) -> BufferedReader:
    """A binary file on disk is read as it is needed, and any other at once. It is left open."""
    try:
        if isinstance(file, BufferedReader) and file.readable():
            return file
        content = file.read()
    except (OSError, ValueError) as error:  # closed, open for writing, or in another encoding
        raise BadInput(f"cannot read {name_of(file)}: {error}") from None
    return BufferedReader(BytesIO(content.encode() if isinstance(content, str) else content))


def _widen_pipe(stream: BinaryIO) -> None:
    """A pipe holds 64 kB by default, and parsing rows in such small parts is half as fast."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # not a pipe
            fcntl.fcntl(stream, fcntl.F_SETPIPE_SZ, BLOCK_BYTES)


def read_bytes(source: Source, limit: int | None = None) -> bytes:
    """All of a source, which is refused if it is longer than `limit` bytes."""
    with reading(source) as stream, _os_errors_as_bad_input("read", name_of(source)):
        if stream.isatty():
            raise BadInput(f"{name_of(source)} is a terminal; pipe a file in, or name one")
        content = BytesIO()
        while block := stream.read(BLOCK_BYTES):
            content.write(block)
            if limit is not None and content.tell() > limit:
                raise BadInput(f"{name_of(source)} is larger than the limit of {limit:,} bytes")
        return content.getvalue()


def writes(*formats: str, keyword: str = "output") -> Callable[[Verb], Verb]:
    """For a verb whose `keyword` names a file to write, in one of these formats.

    A place that will not do is refused before any work. While the verb runs, it cannot read the
    file that it is to write, under any name.
    """

    def decorate(verb: Verb) -> Verb:
        @wraps(verb)
        def guarded(*args: Any, **keywords: Any) -> Any:
            place = keywords.get(keyword, (verb.__kwdefaults__ or {}).get(keyword))
            if place is None:
                return verb(*args, **keywords)
            if not isinstance(place, str | os.PathLike):
                raise BadInput(f"{keyword} must be a path, not {type(place).__name__}")
            chosen = (keywords["format"],) if keywords.get("format") in formats else formats
            require_writable(place, binary=_TEXT_FORMATS.isdisjoint(chosen))
            require_ending(place, chosen)
            token = _outputs.set((*_outputs.get(), place))
            try:
                return verb(*args, **keywords)
            finally:
                _outputs.reset(token)

        return cast(Verb, guarded)

    return decorate


def require_ending(place: Place, formats: tuple[str, ...]) -> None:
    """Refuse a name that promises another format than the file will have."""
    ending = Path(place).suffix[1:].lower()
    own = [_ENDINGS.get(name, name) for name in formats]
    if ending in own or (ending in _PLAIN_TEXT and not _TEXT_FORMATS.isdisjoint(formats)):
        return
    if ending in (*_WRITTEN_BY, *_PLAIN_TEXT, *_OTHER_ENDINGS):
        verb = _WRITTEN_BY.get(ending)
        is_another = verb and verb != _WRITTEN_BY.get(own[0], verb)
        other = f"; `relucli {verb}` writes .{ending}" if is_another else ""
        *first, last = (f".{each}" for each in own)
        endings = f"{', '.join(first)} or {last}" if first else last
        raise BadInput(
            f"cannot write {os.fspath(place)}: .{ending} is another format; "
            f"end the name in {endings}{other}"
        )


def require_not_output(source: Place) -> None:
    """Refuse to read a file that the running verb is to write."""
    for place in _outputs.get():
        read, written = _regular_file(source, sys.stdin), _regular_file(place, sys.stdout)
        if read and written and os.path.samestat(read, written):
            output = "standard output" if place == STANDARD else f"the output {os.fspath(place)}"
            raise BadInput(
                f"{output} is also an input ({name_of(source)}), which would be lost; "
                "write to another file"
            )


def _regular_file(place: Place, standard: Any) -> os.stat_result | None:
    """None for a terminal, a pipe or a device, which can be both read and written."""
    with suppress(OSError, AttributeError):  # nothing is there, or the stream is closed
        found = os.stat(standard.fileno() if place == STANDARD else place)
        return found if stat.S_ISREG(found.st_mode) else None
    return None


def descriptor_of(place: Place) -> int | None:
    """The open file descriptor that a path such as /dev/stdout or /dev/fd/3 stands for."""
    path = os.path.abspath(place)
    for _ in range(MOST_LINKS):
        folder, name = os.path.split(path)
        if name.isdecimal() and os.path.realpath(folder) == os.path.realpath("/dev/fd"):
            return int(name)
        if not os.path.islink(path):
            break
        path = os.path.join(folder, os.readlink(path))
    return None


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
        with _os_errors_as_bad_input("write", "to standard output"):
            sys.stdout.flush()
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
    elif (descriptor := descriptor_of(place)) is not None:
        # Opened again by name, a file that the shell appends to would be emptied or replaced.
        with (
            _os_errors_as_bad_input("write", place),
            open(descriptor, "wb", closefd=False) as stream,
        ):
            yield stream
    elif os.path.exists(place) and not os.path.isfile(place):
        with _os_errors_as_bad_input("write", place), open(place, "wb") as stream:
            yield stream
    else:
        with (
            _os_errors_as_bad_input("write", place),
            _replacing(Path(os.path.realpath(place))) as draft,
        ):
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
def _os_errors_as_bad_input(verb: str, place: Place) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # the reader has had enough: not a fault of the request
    except OSError as error:
        raise BadInput(f"cannot {verb} {os.fspath(place)}: {error.strerror or error}") from None
