"""The scripts that keep the manual's output and pictures current."""

import re
from pathlib import Path

import numpy as np
import pytest

from docs import draw_conic, refresh


def test_the_conic_picture_shows_the_worked_example(tmp_path):
    page = Path(refresh.DOCS, "methods/one-input.md").read_text("utf-8")
    example = {}
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], example)
    bends, values = draw_conic.break_points()
    assert len(bends) - 1 == 12
    assert np.interp(example["x"], bends, values) == pytest.approx(example["y"], abs=1e-9)
    draw_conic.draw(tmp_path / "conic.png")
    assert (tmp_path / "conic.png").read_bytes().startswith(b"\x89PNG")


def test_shown_output_is_replaced_and_other_text_is_kept(tmp_path):
    layout = (
        "```sh\nprintf 'a  1\\nb  2\\n'\n```\n\n```text\n{}...\n```\n\n"
        "```python\nprint(6 * 7)\n```\n\n```text\n{}```\n\nNo output:\n\n```text\nkept\n```\n"
    )
    page = tmp_path / "page.md"
    page.write_text(layout.format("b  0\n", "41\n"))
    refresh.refresh(page)
    assert page.read_text() == layout.format("b  2\n", "42\n")
