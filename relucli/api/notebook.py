"""A result as a notebook shows it: the report, and the picture."""

import base64
import html

from relucli.api.describe import Report
from relucli.api.plot import plot
from relucli.core.claim.claim import Model
from relucli.errors import RelucliError
from relucli.formats.report import printable, report_lines

MOST_DRAWN_WEIGHTS = 200_000  # a picture proves its band again, and showing a cell must be quick


def as_html(report: Report, model: Model, data: bytes) -> str:
    lines = [printable(line) for line in report_lines(report)]
    picture = ""
    if model.network.dense_weights > MOST_DRAWN_WEIGHTS:
        lines.append("The network is large; relucli.plot draws it.")
    else:
        try:
            png = base64.b64encode(plot(data, format="png")).decode()
            picture = f'<img alt="The network and its error" src="data:image/png;base64,{png}">'
        except RelucliError as error:
            lines.append(printable(f"There is no picture: {error}"))
    return "<pre>" + html.escape("\n".join(lines)) + "</pre>" + picture
