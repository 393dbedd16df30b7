"""Starts a warden. Run as a script, by any environment's Python.

The package is loaded from this very folder: an adapter's own environment does not have it, an installed copy may be
older, and putting its parent on the import path would expose a checkout's `adapters` and `datasets`.
"""

import importlib.util
import sys
from pathlib import Path

if __name__ == "__main__":
    package = Path(__file__).resolve().parent.parent
    spec = importlib.util.spec_from_file_location("harness", package / "__init__.py")
    assert spec and spec.loader
    sys.modules["harness"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["harness"])

    from harness.locations import BUILT_IN

    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != BUILT_IN]

    from harness.worker.warden import serve

    scratch, kind, started_early, *cores = sys.argv[1:]
    serve(Path(scratch), list(map(int, cores)), kind == "learners", int(started_early))
