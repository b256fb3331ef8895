"""Specs that name a kind of target."""

import shutil

import pytest

import relucli
from relucli import BadInput
from relucli.api.build import read_request
from relucli.api.kinds import KINDS

# For each kind: its table in a spec, and the same as words and keywords.
SAME = {
    "cos": ("a = 0.1", [], {"a": "1/10"}),
    "sin": ('a = "pi"', [], {"a": "pi"}),
    "poly": ("coeffs = [1, -0.1, 3]", [], {"coeffs": "1,-0.1,3"}),
    "sobolev": ("s = 0.75\nd = 2\nseed = 3", [], {"s": 0.75, "d": 2, "seed": 3}),
    "hat": ("", [], {}),
    "sawtooth": ("n = 3", [], {"n": 3}),
    "riesz": ('kind = "S"\nk = [3, -1]', [], {"kind": "S", "k": "3,-1"}),
    "table": ('file = "thermistor.csv"', ["thermistor.csv"], {}),
    "fourier": ('file = "fourier_rough.csv"\nradius = 9', ["fourier_rough.csv"], {"radius": 9}),
}


@pytest.mark.parametrize("kind", sorted(KINDS.keys() - {"spec"}))
def test_a_spec_means_what_the_command_line_does(kind, samples, tmp_path):
    table, files, keywords = SAME.get(kind, ("", [], {}))
    paths = [shutil.copy(samples / name, tmp_path) for name in files]
    (tmp_path / "spec.toml").write_text(f"[target.{kind}]\n{table}\n[build]\neps = 0.1")
    ours = read_request(["spec", tmp_path / "spec.toml"], None, {})
    theirs = read_request([kind, *paths], None, keywords | {"eps": "0.1"})
    assert (ours.claim, ours.options, ours.kind) == (theirs.claim, theirs.options, theirs.kind)


def test_inputs_give_the_domain_and_the_command_line_overrides():
    spec = b'inputs.t = "0:pi"\ntarget.cos.a = 3'
    asked = read_request(["spec", spec], None, {"a": 5}).claim
    assert asked == read_request(["cos"], "t=0:pi", {"a": 5}).claim


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ('target = "sobolev"', r"\[target\]"),
        ('[target]\nkind = "sobolev"', r"\[target.sobolev\]"),
        ("[target.cos]\n[target.sin]", "one kind"),
        ("[target.spec]", "choose one of"),
        ("[target.sobolev]\ns = 1\nradus = 2", "target.sobolev.*did you mean radius"),
        ("[target.sobolev]\ns = true", "target.sobolev.s"),
        ("[target.sobolev]\ns = 1\n[build]\ns = 2", "keep one"),
        ('[target.cos]\nfile = "a.csv"', "no file"),
        ('[target.cos]\n[outputs]\ny = "x"', "keep one"),
        ('inputs.x = "0:2"\ntarget.sobolev.s = 1', "inputs: "),
    ],
)
def test_a_mistake_is_named(spec, message):
    with pytest.raises(BadInput, match=message):
        relucli.build("spec", spec.encode())


def test_a_formula_spec_takes_no_parameter_of_a_kind():
    with pytest.raises(BadInput, match="--radius goes with"):
        relucli.build("spec", b'inputs.x = [0, 1]\noutputs.y = "x"', radius=3)
