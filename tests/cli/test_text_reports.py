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


def test_a_refused_ending_names_both_formats(cli):
    cli("build", "x")
    assert "will not write CSV or TSV" in cli("eval", "model.onnx", "-o", "a.png").stderr


def test_each_row_begins_with_its_label_and_figure(cli):
    report = cli("build", "exp(x)", "--json").report
    rows = {line[:12].strip(): line[12:] for line in cli("build", "exp(x)").stdout.splitlines()}
    assert rows["status"] == "proved" and rows["error"].startswith("at most ")
    assert rows["class"].startswith(f"Υ^{{{report['width']},{report['depth']}}} (")
    for label, key in (("neurons", "neurons"), ("unstable", "unstable"), ("parameters", "params")):
        assert rows[label].split()[0] == str(report[key])
    assert rows["unstable"].endswith(f"any network needs at least {report['floor']})")
