"""Kills a run with SIGKILL at 50 random moments, resumes it each time, and compares it with an undisturbed one.

python benchmarks/kills.py
"""

import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

import harness

KILLS, REPEATS = 50, 150
SCORES = ["repeat", "status", "kappa", "auc", "map", "logloss"]
#: The forest, with a line in a diary for each fit and a child that tries to outlive it.
ADAPTER = """
import os, subprocess
from forest import Forest

class Counted(Forest):
    def fit(self, X, y, context):
        with open(os.environ["DIARY"], "a") as diary:
            print(context.seed, file=diary)
        subprocess.Popen(["sleep", "600"], start_new_session=True)
        super().fit(X, y, context)
"""


def start(folder: Path, name: str) -> subprocess.Popen[str]:
    options = ["--datasets", "breast-cancer", "--adapters", "counted.py", "--repeats", str(REPEATS), "--fresh"]
    return subprocess.Popen(
        [sys.executable, "-m", "harness", "run", *options, "--out", name],
        cwd=folder,
        env=os.environ | {"DIARY": str(folder / f"{name}.diary"), "TMPDIR": str(folder / "tmp")},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def fits(folder: Path) -> Counter[int]:
    diary = folder / "killed.diary"
    return Counter(map(int, diary.read_text().split() if diary.exists() else []))


def left_running(folder: Path) -> int:
    """After up to five seconds."""
    for _ in range(100):
        environments = (process.info["environ"] or {} for process in psutil.process_iter(["environ"]))
        if not (left := sum(one.get("DIARY", "").startswith(str(folder)) for one in environments)):
            break
        time.sleep(0.05)
    return left


def main(folder: Path) -> bool:
    (folder / "tmp").mkdir()
    (folder / "counted.py").write_text(ADAPTER)
    (folder / "forest.py").write_text(Path(__file__).with_name("forest.py").read_text())
    start(folder, "calm").communicate()

    moments, orphans = random.Random(0), 0
    fits_when_finished: dict[int, int] = {}
    for kill in range(KILLS):
        process = start(folder, "killed")
        assert process.stderr
        # Four kills in five fall among the jobs, and the others anywhere in the start-up.
        if kill % 5:
            next(line for line in process.stderr if line.startswith("Plan:"))
        time.sleep(moments.uniform(0, 0.5 if kill % 5 else 3))
        assert process.poll() is None, "the run ended before it was killed"
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
        orphans += left_running(folder)
        for job in (folder / "killed" / "jobs").glob("breast*"):
            repeat = int(job.name.split("-")[0].rpartition("_")[2])
            fits_when_finished.setdefault(repeat, fits(folder)[repeat])
    start(folder, "killed").communicate()

    calm, killed = (harness.load_scores(folder / name)[SCORES] for name in ("calm", "killed"))
    faults = {
        "scores that differ": int(calm.ne(killed).sum().sum()),
        "finished jobs run again": sum(fits(folder)[repeat] > count for repeat, count in fits_when_finished.items()),
        "processes left": orphans + left_running(folder),
        "scratch folders left": len(list((folder / "tmp").iterdir())),
    }
    print(f"{KILLS} kills; {len(fits_when_finished)} of {len(killed)} jobs finished between them")
    print(f"{fits(folder).total() - REPEATS} fits were cut off and begun again")
    print(", ".join(f"{count} {name}" for name, count in faults.items()))
    return not any(faults.values())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(not main(Path(temporary).resolve()))
