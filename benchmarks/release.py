"""The sizes that relucli 0.1.0 reaches, which other benchmarks compare with.

They are stored in release.json. After a change to the requests, python -m benchmarks.release
unpacks that release from git, and measures those that are missing.
"""

import json
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import relucli

COMMIT = "7d81bd0"
STORE = Path(__file__).with_suffix(".json")
# Where that release crashes, or takes a CPU-minute or 8 GB, it counts as proving nothing.
WORKER = """
import json, resource, signal, sys
from release import size
resource.setrlimit(resource.RLIMIT_AS, (8 << 30, 8 << 30))
signal.signal(signal.SIGPROF, signal.default_int_handler)
for line in sys.stdin:
    try:
        signal.setitimer(signal.ITIMER_PROF, 60)
        found = size(*json.loads(line))
    except (Exception, KeyboardInterrupt):
        found = None
    print(json.dumps(found), flush=True)
"""


def size(target, options):
    """The size that the options minimise, at least 1, or None if nothing is proved."""
    try:
        report = relucli.build(target, **options).report
    except relucli.RelucliError:
        return None
    return max(report[options.get("minimize", "neurons")], 1)


@cache
def _stored():
    return json.loads(STORE.read_text())


def _key(target, options):
    return json.dumps([target, options], sort_keys=True)


def stored_size(target, options):
    return _stored()[_key(target, options)]


def _measure():
    from benchmarks import catalogue, fresh, whole

    requests = [*catalogue.requests(), *fresh.requests(), *whole.formula_requests().values()]
    keys = [_key(*request) for request in requests]
    sizes = {key: _stored()[key] for key in keys if key in _stored()}
    archive = subprocess.check_output(["git", "archive", COMMIT, "relucli"], cwd=STORE.parents[1])
    with tempfile.TemporaryDirectory() as folder:  # its relucli comes before the installed one
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        Path(folder, "release.py").write_bytes(Path(__file__).read_bytes())
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", WORKER], cwd=folder, **pipes) as worker:
            for key in keys:
                if key not in sizes:
                    print(key, file=worker.stdin, flush=True)
                    sizes[key] = json.loads(worker.stdout.readline())
                    STORE.write_text(json.dumps(sizes, indent=0) + "\n")


if __name__ == "__main__":
    _measure()
