import os
import threading
from fractions import Fraction

import numpy as np
import pytest

from relucli.errors import BadInput
from relucli.formats import table as module
from relucli.formats.table import format_rows, read_table, stream_table

ROWS = [[0, 1.5], [-2.25, 1000], [3, 0.001]]
NAMED = {
    "clean": "x,y\n0,1.5\n-2.25,1000\n3,0.001\n",
    "no last line feed": "x,y\n0,1.5\n-2.25,1e3\n+3,.001",
    "windows": "\ufeffx,y\r\n0,1.5\r\n-2.25,1000\r\n3,1E-03\r\n",
    "old mac": "x,y\r0,1.5\r-2.25,1000\r3,0.001\r",
    "decimal commas": "x;y\n0;1,5\n-2,25;1000\n3;0,001\n",
    "tabs and commas": "x\ty\n0\t1,5\n-2,25\t1000\n3\t0,001\n",
    "quoted commas": '"x","y"\n"0","1,5"\n"-2,25","1000"\n"3","0,001"\n',
    "aligned": "     x      y\n     0    1.5\n -2.25   1000 \n     3  0.001\n",
    "padded": "x, y\n0, 1.5\n-2.25 ,\t1000\n3, 0.001\n",
    "title": "Calibration, run 2\nx,y\n0,1.5\n-2.25,1000\n3,0.001\n",
    "titles": "2024 results,\nGain,20\n,\nx,y\n0,1.5\n-2.25,1000\n3,0.001\n",
    "empty rows": '\nx,y\n,\n0,1.5\n\n  \n-2.25,1000\n"",""\n3,0.001\n,\n',
    "margins": ",x,y,,\n,0,1.5,,\n,-2.25,1000,,\n,3,0.001,,\n",
    "title over spaces": "My data\nx y\n0 1.5\n-2.25 1000\n3 0.001\n",
    "savetxt": "# x y\n0 1.5\n# halfway\n-2.25 1000\n3 0.001\n",
    "minus sign": "x,y\n0,1.5\n−2.25,1000\u00a0\n3,1e−3\n",
}
NAMELESS = {
    "clean": "0,1.5\n-2.25,1000\n3,0.001\n",
    "title": "My calibration curve\n0 1.5\n-2.25 1000\n3 0.001\n",
    "spaces and commas": "0 1,5\n-2,25 1000\n3 0,001\n",
    "comma and tab": "0,\t1.5\n-2.25,\t1000\n3,\t0.001\n",
    "padded title": "Report,\n0,1.5\n-2.25,1000\n3,0.001\n",
    "trailing": "0;1,5;\n-2,25;1000;\n3;0,001;\n",
}


@pytest.mark.parametrize("block", [1 << 20, 7, 1])
@pytest.mark.parametrize(
    ("text", "names"),
    [pytest.param(text, ("x", "y"), id=name) for name, text in NAMED.items()]
    + [pytest.param(text, None, id=f"bare {name}") for name, text in NAMELESS.items()],
)
def test_spellings_agree_however_they_arrive(text, names, block, monkeypatch):
    monkeypatch.setattr(module, "BLOCK_BYTES", block)
    table = read_table(text.encode())
    assert (table.names, table.rows.tolist()) == (names, ROWS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("x,y\n", "no row of numbers"),
        ("x,y\n1,2\n3,\n", r"row 3, column 2 \('y'\) is empty"),
        ("x,y\n1,\n3,4\n", r"row 2, column 2 \('y'\) is empty"),
        ("x;y\n1\n3;4\n", r"row 2, column 2 \('y'\) is empty"),
        ("x,y\n,2\n3,4\n", r"row 2, column 1 \('x'\) is empty"),
        (",2\n3,4\n", "row 1, column 1 is empty"),
        ("1,\n3,4\n", "row 2 has 2 cells, but row 1 has 1"),
        ("1,abc\n3,4\n", "row 1, column 2 is 'abc'"),
        ("abc,2\n3,4\n", "row 1, column 1 is 'abc'"),
        ("x,y\nabc,2\n3,4\n", "row 2, column 1 .* 'abc'"),
        ("x,y\nabc,2\nabc,def\n3,4\n", "rows 1 and 3"),
        ("x,y\nabc,def\n3,4\n", "rows 1 and 2"),
        ("x y\n1 abc\n3 4\n", "row 2, column 2"),
        ("1.2.3\n4\n", "row 1, column 1"),
        ("about 1\n4\n", "row 1, column 1"),
        ("nan\n4\n", "row 1, column 1 is 'nan'"),
        ("x,y\n1,2\n#N/A,4\n", "row 3, column 1"),
        ("1,2\n3,inf\n", "row 2, column 2"),
        ("1,2\n3,1e999\n", "too large"),
        ("1,2\n3,1_0\n", "'1_0'"),
        ("1,2\n3,\x1b[31m\n", r"\\x1b"),
        ('1,2\n3,"4\n5,6"x\n', "row 3"),
        ("1,2\n\n3,4,5\n", "row 3 has 3 cells"),
        ("x,y\n1,5,2,5\n", "header in row 1 has 2 cells"),
        (",x,y\n0,1,2\n1,3,4\n", "column 1 has no name"),
        ("1\t1,234\n2\t5,678\n", "decimals or thousands"),
        ("1;0,5\n2;1.234\n", "row 2, column 2 .* decimal mark"),
        ("1;1.234\n2;0,5\n", "row 2, column 2 .* decimal mark"),
    ],
)
def test_faults_are_named(text, message):
    with pytest.raises(BadInput, match=message):
        read_table(text.encode())


def test_utf16_is_named():
    with pytest.raises(BadInput, match="UTF-16"):
        read_table("x,y\n1,2\n".encode("utf-16"))


@pytest.mark.parametrize("gap", ["", "\n"], ids=["regular", "irregular"])
def test_numbers_are_rounded_correctly(gap):
    values = np.random.default_rng(0).standard_normal(500)
    halfway = [(Fraction(v) + Fraction(np.nextafter(v, 9))) / 2 for v in values]
    cells = [f"{int(h * 10**80) + nudge}e-80" for h in halfway for nudge in (-1, 0, 1)]
    table = read_table((cells[0] + gap + "\n" + "\n".join(cells[1:])).encode())
    assert table.rows[:, 0].tolist() == [float(Fraction(cell)) for cell in cells]


def test_written_rows_read_back_exactly():
    random = np.random.default_rng(1)
    rows = random.standard_normal((1000, 3)) * 10.0 ** random.integers(-300, 300, (1000, 3))
    assert np.array_equal(read_table(format_rows(rows)).rows, rows)


def test_columns_not_picked_may_hold_text():
    text = b'Note,Volts,Temp\n"cold, dry",1,2\n\n,3,4\n'
    table = read_table(text, lambda header: [header.find("temp", "--x"), header.find(2, "--y")])
    assert table.names == ("Temp", "Volts")
    assert (table.rows.tolist(), table.lines.tolist()) == ([[2, 1], [4, 3]], [2, 4])


def test_each_row_is_delivered_before_the_next_is_written(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    seen, waits = threading.Semaphore(0), []

    def write():
        with open(pipe, "w", buffering=1) as stream:
            for value in range(3):
                stream.write(f"{value}\n")
                waits.append(seen.acquire(timeout=20))

    (writer := threading.Thread(target=write)).start()
    for index, part in enumerate(stream_table(pipe)):
        assert part.rows.tolist() == [[index]]
        seen.release()
    writer.join()
    assert waits == [True] * 3
