"""Random builds at all scales, and what HiGHS at its defaults makes of their LP files."""

import numpy as np
import pytest

import relucli

# Each is of size about 1 on its box, which starts at 0 or at -1. X, Y and Z are the scaled inputs.
SHAPES = [
    ("cos({k}*X)", -1),
    ("X^3-X/{k}", -1),
    ("cbrt(X)", -1),
    ("sqrt(X)", 0),
    ("exp(2*{k}*(X-1))", 0),
    ("tanh(10^({k}/2)*X)", -1),
    ("1/(1+10^({k}/2)*X)", 0),
    ("log(X+10^(-{k}))/{k}", 0),
    ("abs(sin({k}*X))+X", 0),
    ("exp(-(20*{k}*X)^2)", -1),
    ("X*Y", -1),
    ("hypot(X,Y)", -1),
    ("sqrt(X)+sin({k}*Y)", 0),
    ("tanh(20*{k}*(X-Y))+max(Y,Z)", -1),
    ("X*exp({k}*(Y-1))", 0),
]


def random_request(random):
    """(target, options), with every input and the output on a scale from 1e-12 to 1e12."""
    shape, start = SHAPES[random.integers(len(SHAPES))]
    target, domain = shape.format(k=random.integers(2, 8)), {}
    for name in "xyz":
        if name.upper() in target:
            power, offset = random.integers(-12, 13), random.choice([0, 0, 3, 10_000])
            target = target.replace(name.upper(), f"({name}/1e{power}-{offset})")
            domain[name] = (f"{start + offset}e{power}", f"{1 + offset}e{power}")
    power, digits = random.integers(-12, 13), random.integers(2, 5 if len(domain) == 1 else 4)
    target = f"1e{power}*({target}+{random.choice([0, 0, 2])})"
    method = "shallow" if len(domain) == 1 and random.random() < 0.3 else "auto"
    return target, {"domain": domain, "eps": float(f"1e{power - digits}"), "method": method}


def highs_for(path):
    highspy = pytest.importorskip("highspy")
    highs = highspy.Highs()
    highs.silent()
    assert highs.readModel(str(path)) == highspy.HighsStatus.kOk
    return highs


def solutions(path, names, point=None):
    """The named columns' values where the file's objective is least, and where it is largest."""
    import highspy

    found = []
    for sense in (highspy.ObjSense.kMinimize, highspy.ObjSense.kMaximize):
        highs = highs_for(path)
        columns = [highs.getColByName(name)[1] for name in names]
        for column, value in zip(columns, () if point is None else point, strict=False):
            highs.changeColBounds(column, value, value)
        highs.changeObjectiveSense(sense)
        highs.run()
        is_solved = highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
        found.append(np.take(highs.getSolution().col_value, columns) if is_solved else np.nan)
    return np.array(np.broadcast_arrays(*found, np.empty(len(names)))[:2])


def solver_errors(built, path, random, points=3):
    """In tolerances: the outputs at fixed inputs, at the two optima, and what those optima miss."""
    relucli.export(built, output=path)
    network, claim = built.model.network, built.model.claim
    names = [*(f"in_{name}" for name in claim.domain.names), f"out_{claim.outputs[0].name}"]
    rows = claim.domain.sample(points, int(random.integers(2**31)))
    fixed = np.array([solutions(path, names, row)[:, -1] for row in rows]) - network(rows)
    optima = solutions(path, names)
    values = network(np.r_[claim.domain.sample(4000), claim.domain.inner])
    missed = np.maximum([optima[0, -1] - values.min(), values.max() - optima[1, -1]], 0)
    errors = np.r_[fixed.ravel(), optima[:, -1] - network(optima[:, :-1])[:, 0], missed]
    return np.abs(errors) / float(claim.outputs[0].eps)
