import csv
import io
import os
import threading
from fractions import Fraction

import numpy as np
import pytest

from relucli.errors import BadInput
from relucli.formats.tables import lines as module
from relucli.formats.tables.read import format_rows, read_table, stream_table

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
    "en dashes": "x y\n–0 1.5\n–2.25 1000\n3 1e–3\n",
    "units": "x,y\n°C,kg/m^3\n0,1.5\n-2.25,1000\n3,0.001\n",
    "units in brackets": "Run 2\nx y\n(days) [1/s]\n0 1.5\n-2.25 1000\n3 0.001\n",
    "one unit": "x,y\nm,\n0,1.5\n-2.25,1000\n3,0.001\n",
    "commented units": "# x y\n# m s\n0 1.5\n-2.25 1000\n3 0.001\n",
    "R": '"x" "y"\n"1" 0 1.5\n"2" -2.25 1000\n"3" 3 0.001\n',
    "R with named rows": '"x","y"\n"a",0,1.5\n"b",-2.25,1000\n"c",3,0.001\n',
    "quote in a title": 'The 5" pipe\n# "as is\nx,y\n0,1.5\n# "so\n-2.25,1000\n3,0.001\n',
    "title of two lines": '"Run\n1,2",\nx,y\n"0" ,1.5\n-2.25,1000\n3,0.001\n',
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
        ('1,2\n3,"4\n5,6"x\n', "row 2 has a quote"),
        ("1,2\n\n3,4,5\n", "row 3 has 3 cells"),
        ("x,y\n1,5,2,5\n", "header in row 1 has 2 cells"),
        (",x,y\n0,1,2\n1,3,4\n", "column 1 has no name"),
        ("1\t1,234\n2\t5,678\n", "decimals or thousands"),
        ("1;0,5\n2;1.234\n", "row 2, column 2 .* decimal mark"),
        ("1;1.234\n2;0,5\n", "row 1, column 2 .* decimal mark"),
        ("1\t1.234\n2\t0,5\n", "row 2, column 2 .* decimal mark"),
        ("rpm;Nm\n500;80\n1.000;120\n1.500;150\n", r"row 3, column 1 \('rpm'\) is '1.000'.*ambig"),
        ("rpm;Nm\n1.000;120\n1.500;150\n", "row 2, column 1 .*ambiguous"),
        ("500\t80\n1.000\t120\n", "row 2, column 1 .*ambiguous"),
        ("1.500 150\n1.000 120\n500 80\n", "row 1, column 1 .*ambiguous"),
        ("x,y\n1 000,2\n3,4\n", "row 2, column 1 .* '1 000'"),
        ("1\u00a0000 2\n3\u00a0000 4\n", "row 1, column 1"),
        ("T R\n(20) (3)\n1 2\n", r"row 2, column 1 .* '\(20\)'"),
        ("T R\n<5 ~3\n1 2\n", "row 2, column 1 .* '<5'"),
        ("T R\n\ufffd20 \ufffd3\n1 2\n", "row 2, column 1"),
        ("T R\n-20 -3 cold\n1 2\n", "row 2 has 3 cells, but the table has 2"),
        ("x\n-\n1\n", "rows 1 and 2"),
        ("T R\n1 0.5 10\n2 1 12\n", "header in row 1 has 2 cells"),
        ("x,y\noops\n1,2\n", "row 2, column 1 .* 'oops'"),
        ("x,y\nn/a,n/a\n1,2\n", "row 2, column 1 .* 'n/a'"),
        ("x y z\n1 2 3\n4 6\n", "row 3 has 2 of"),
        ('x,y\n1,2\n3,"4\n5,6\n', "row 3 has a quote"),
        ('"x,y\n1,2\n', "row 1 has a quote"),
        ("\n" * 2000 + "1,2\n", "first 1,000 rows"),
    ],
)
@pytest.mark.parametrize("block", [1 << 20, 1])
def test_faults_are_named(text, message, block, monkeypatch):
    monkeypatch.setattr(module, "BLOCK_BYTES", block)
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
    rows[:, 1] = [float(f"{row[0]:.{i % 17}e}") for i, row in enumerate(rows)]
    rows[:, 2] = [float(f"{random.random():.{i % 18}f}e{i % 47 - 25}") for i in range(1000)]
    assert np.array_equal(read_table(format_rows(rows)).rows, rows)


def test_columns_not_picked_may_hold_text():
    text = b'Note,Volts,Temp\n"cold, dry",1,2\n\n,3,4\n'
    table = read_table(text, lambda header: [header.find("temp", "--x"), header.find(2, "--y")])
    assert table.names == ("Temp", "Volts")
    assert (table.rows.tolist(), table.lines.tolist()) == ([[2, 1], [4, 3]], [2, 4])


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("1;1.500\n2;1.250\n3;0.750\n", [1.5, 1.25, 0.75]),
        ("1\t1,500\n2\t1,25\n", [1.5, 1.25]),
        ("1\t1.500\n2\t1.250\n", [1.5, 1.25]),
        ("1\t1\n2\t1.125\n3\t1.25\n", [1, 1.125, 1.25]),
        ("1;1\n2;1,125\n", [1, 1.125]),
        ("1,1\n2,1.125\n", [1, 1.125]),
    ],
)
@pytest.mark.parametrize("block", [1 << 20, 1])
def test_three_decimals_are_read_where_the_mark_is_clear(text, column, block, monkeypatch):
    monkeypatch.setattr(module, "BLOCK_BYTES", block)
    assert read_table(text.encode()).rows[:, 1].tolist() == column


def test_an_ambiguous_row_is_not_delivered_and_few_wait_behind_it():
    parts = stream_table(b"500;80\n" + b"1.000;120\n" * 20_000 + b"0.5;1\n")
    assert next(parts).rows.tolist() == [[500, 80]]
    with pytest.raises(BadInput, match=r"row 2, column 1 .*write 1\.0000 or 1000"):
        next(parts)


@pytest.mark.parametrize("seed", range(100))
def test_what_the_csv_module_writes_is_read_back(seed, monkeypatch):
    random = np.random.default_rng(seed)
    monkeypatch.setattr(module, "BLOCK_BYTES", int(random.choice([3, 40, 1 << 20])))
    notes = ["ok", "", "see\n5,7,also", 'a "b"', "1;2", "3, 4", "#5", "\n\n1,2,3\n", "run 7"]
    values, order = random.standard_normal((8, 2)).tolist(), random.permutation(3)
    rows = [["x\n(m)", "y", "note"], *([*row, str(random.choice(notes))] for row in values)]
    writer = csv.writer(
        text := io.StringIO(),
        delimiter=str(random.choice([",", ";", "\t"])),
        quoting=int(random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])),
    )
    writer.writerows([row[index] for index in order] for row in rows)
    table = read_table(text.getvalue().encode(), lambda own: [own.find(n, "--x") for n in "xy"])
    assert (table.names, table.rows.tolist()) == (("x (m)", "y"), values)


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
