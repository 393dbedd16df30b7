"""What the harness itself costs: the seconds per further job outside fit and predict, and its start-up.

python benchmarks/overhead.py
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import harness
from harness import plugins

FOREST = Path(__file__).with_name("forest.py").resolve()
HARNESS = [sys.executable, "-m", "harness"]
FEW, MANY = 1, 21


def seconds(*command: str | Path, folder: str | None = None) -> float:
    began = time.perf_counter()
    subprocess.run(command, cwd=folder, capture_output=True, check=True)
    return time.perf_counter() - began


def outside_the_adapter(dataset: str, repeats: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        options = ["--datasets", dataset, "--adapters", str(FOREST), "--repeats", str(repeats), "--out", "run"]
        whole = seconds(*HARNESS, "run", *options, folder=folder)
        return whole - float(harness.load_scores(Path(folder, "run"))[["fit_seconds", "predict_seconds"]].sum().sum())


def main() -> None:
    for name, command in {
        'python -c "import pandas, sklearn.ensemble"': [sys.executable, "-c", "import pandas, sklearn.ensemble"],
        "python -m harness --help": [*HARNESS, "--help"],
    }.items():
        print(f"{name}: {statistics.median(seconds(*command) for _ in range(5)):.2f} s (median of 5)")
    for dataset in ("ad-image", "news"):
        first, all_of_them = outside_the_adapter(dataset, FEW), outside_the_adapter(dataset, MANY)
        print(
            f"{dataset}: {first:.2f} s for the first job, {(all_of_them - first) / (MANY - FEW):.3f} s for each further"
        )
    with tempfile.TemporaryDirectory() as folder:
        # As many jobs as the default run has, on its data, but quick to make.
        adapters = [shutil.copy(plugins.find("adapters")["constant"], Path(folder, f"idle{n}.py")) for n in range(7)]
        command = [*HARNESS, "run", "--adapters", ",".join(map(str, adapters))]
        times = [seconds(*command, folder=folder) for _ in range(4)]
        print(f"repeating a finished run of 105 jobs: {statistics.median(times[1:]):.2f} s (median of 3)")


if __name__ == "__main__":
    main()
