"""What the commands print for people."""

import pytest

from relucli.formats.report import report_lines


@pytest.mark.parametrize(
    ("construction", "words"),
    [
        ("1 fold, 11 lines", "folded at 1 symmetry, 11 straight pieces"),
        ("11 folds, 1 line", "folded at 11 symmetries, 1 straight piece"),
        ("1 arc, squarer 4×4", "1 arc cut from a parabola of 4×4 pieces"),
        ("7 arcs, two squarers of 6", "7 arcs cut from two parabolas of 6 pieces"),
        ("refitted, terms of a later release", "weights fine-tuned, terms of a later release"),
    ],
)
def test_a_construction_is_put_into_words(construction, words):
    lines = report_lines({"method": "conic", "construction": construction})
    assert list(lines) == [f"method  conic: {words}"]


def test_templates_are_listed_by_the_names_that_select_them(cli):
    names = [line.split()[0] for line in cli("template").stdout.splitlines()]
    assert names == list(cli("template", "--json").report["templates"])


def test_a_refused_ending_names_those_that_the_command_writes(cli):
    cli("build", "x")
    assert "end the name in .csv or .tsv" in cli("eval", "model.onnx", "-o", "a.png").stderr
    refusal = cli("export", "model.onnx", "-o", "q.vnnlib").stderr
    assert "end the name in .json, .lp, .txt, .tex, .c or .npz" in refusal


def test_an_export_names_the_file_that_verify_takes(cli, tmp_path):
    cli("build", "x", "-o", "my cal.onnx")
    code = cli("export", tmp_path / "my cal.onnx", "--format", "c", "-o", "-").stdout
    assert "`relucli verify 'my cal.onnx'`" in code


@pytest.mark.parametrize(
    ("command", "label", "ending"),
    [
        ("poly --coeffs 0,5,0,-20,0,16 --eps 1e-3 --method textbook", "theorem", "these 7 steps)"),
        ("cos --eps 0.1 --method textbook", "theorem", "(for this tolerance)"),
        ("cos --steps 3", "theorem", "these 3 steps)"),
        ("2*x --method textbook", "theorem", "error 0"),
        ("fourier f.csv --s 0.5 --eps 0.5", "tolerance", " 0.5"),
        (
            "fourier f.csv --s 0.5 --eps 0.5 --theorem",
            "tolerance",
            " 3   (0.5 × the norm 6 of the truncated sum)",
        ),
    ],
)
def test_a_theorems_figures_say_what_they_are_for(cli, tmp_path, command, label, ending):
    (tmp_path / "f.csv").write_text("k1,cos,sin\n4,3,0\n")
    rows = cli("build", *command.split()).stdout.splitlines()
    assert next(row for row in rows if row.startswith(label)).endswith(ending)


def test_each_row_begins_with_its_label_and_figure(cli):
    report = cli("build", "exp(x)", "--json").report
    rows = {line[:12].strip(): line[12:] for line in cli("build", "exp(x)").stdout.splitlines()}
    assert rows["status"] == "proved" and rows["error"].startswith("at most ")
    assert rows["class"].startswith(f"Υ^{{{report['width']},{report['depth']}}} (")
    for label, key in (("neurons", "neurons"), ("unstable", "unstable"), ("parameters", "params")):
        assert rows[label].split()[0] == str(report[key])
    assert rows["unstable"].endswith(f"any network needs at least {report['floor']})")
