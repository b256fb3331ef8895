import os
import pty
import stat
import sys

import pytest

from relucli.errors import BadInput
from relucli.formats.files import read_bytes, write_atomic, writing


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "model.onnx").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), writing(path) as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


def test_permissions_are_the_usual_ones_or_the_old_ones(tmp_path):
    (usual := tmp_path / "usual").touch()
    write_atomic(path := tmp_path / "new", b"1")
    assert path.stat().st_mode == usual.stat().st_mode
    path.chmod(0o640)
    write_atomic(path, b"2")
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


def test_links_and_pipes_stay_what_they_are(tmp_path):
    (link := tmp_path / "link").symlink_to(tmp_path / "target")
    write_atomic(link, "é")
    assert link.is_symlink() and (tmp_path / "target").read_bytes() == "é".encode()
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomic(pipe, b"through")
        assert pipe.is_fifo() and reader.read() == b"through"


def test_a_terminal_gets_text_but_no_binary(monkeypatch):
    screen, terminal = pty.openpty()
    with open(terminal, "w") as stream, open(screen, "rb", buffering=0) as shown:
        monkeypatch.setattr(sys, "stdout", stream)
        with pytest.raises(BadInput, match="terminal"):
            write_atomic("-", b"\0")
        write_atomic("-", "text")
        assert shown.read(10) == b"text"


@pytest.mark.parametrize(("name", "cause"), [(".", "is a folder"), ("a/b.onnx", "no folder")])
def test_bad_places_are_named(tmp_path, name, cause):
    with pytest.raises(BadInput, match=cause):
        write_atomic(tmp_path / name, b"")


def test_reading_stops_at_the_limit():
    assert read_bytes(b"abc", limit=3) == b"abc"
    with pytest.raises(BadInput, match="limit"):
        read_bytes(b"abcd", limit=3)
