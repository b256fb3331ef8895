"""python -m benchmarks [TOPIC ...] prints those topics, or else the manual's page, as Markdown."""

import os
import sys
from importlib import import_module
from pathlib import Path

TOPICS = sorted(
    path.stem for path in Path(__file__).parent.glob("*.py") if "\ndef run(" in path.read_text()
)

if __name__ == "__main__":
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command does
    if unknown := set(sys.argv[1:]) - set(TOPICS):
        sys.exit(f"no topic {', '.join(sorted(unknown))}; there are: {', '.join(TOPICS)}")
    if not sys.argv[1:]:
        for part in import_module("benchmarks.page").parts():
            print(part, flush=True)
    for topic in sys.argv[1:]:
        for table in import_module(f"benchmarks.{topic}").run():
            print(table, flush=True)
