"""The table of trusted code in docs/promise.md names files that exist, and counts their lines."""

import re
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "relucli"


def test_the_table_of_trusted_code_is_current():
    section = (ROOT / "docs/promise.md").read_text("utf-8").split("## What is trusted")[1]
    rows = re.findall(r"^\| ([^|]+) \|[^|]+\| (`.*`) \| ([\d,]+) \|$", section, re.M)
    tiers = {path: tier for tier, paths, _ in rows for path in re.findall("`(.+?)`", paths)}
    assert {"core/", "kernel/"} <= set(tiers)
    assert [path for path in tiers if not (PACKAGE / path).exists()] == []
    counted = Counter()
    for file in PACKAGE.rglob("*.py"):
        name = file.relative_to(PACKAGE).as_posix()
        if named := [path for path in tiers if name.startswith(path)]:
            counted[tiers[max(named, key=len)]] += len(file.read_text("utf-8").splitlines())
    stated = {tier: int(lines.replace(",", "")) for tier, _, lines in rows}
    assert stated == pytest.approx(dict(counted), rel=0.1), f"the counts are now {dict(counted)}"
