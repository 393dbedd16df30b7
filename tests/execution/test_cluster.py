"""A real scheduler and two workers on loopback, each in a folder of its own."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import distributed
import pandas as pd
import pytest
from helpers import HARNESS, scratch_folders, until, workers, write_adapter

import harness
from harness import UserError
from harness.data.resampling import holdout as repeated
from harness.execution import resources

pytestmark = [pytest.mark.two_cores, pytest.mark.skipif(resources.usable_cores() < 2, reason="needs two cores")]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
METRICS = ["adapter", "repeat", "status", "auc", "kappa", "map", "logloss"]


class Cluster:
    def __init__(self, folders):
        self.folders, self.processes = folders, []
        self.shared = folders.mktemp("signals")

    def start(self):
        file = self.folders.mktemp("scheduler") / "scheduler.json"
        self.scheduler = self.spawn("scheduler", "--port", "0", "--scheduler-file", file)
        self.address = json.loads(until(lambda: file.exists() and file.read_text()))["address"]
        for _ in "ab":
            self.spawn("worker", self.address, "--nthreads", "1", "--no-nanny", "--memory-limit", "3GiB")
        with distributed.Client(self.address) as client:
            client.wait_for_workers(2, timeout=60)

    def spawn(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        # As a nanny would set it.
        options = {"env": os.environ | {"MALLOC_TRIM_THRESHOLD_": "65536"}, "stderr": subprocess.DEVNULL}
        self.processes.append(subprocess.Popen(command, cwd=self.folders.mktemp("home"), **options))
        return self.processes[-1]

    def stop(self):
        for process in self.processes:
            process.kill()
            process.wait()

    def adapter(self, once):
        """It has a local module, and in its second repeat does `once` the first time."""
        Path("scaling.py").write_text("SCALE = 0.5")
        fit = f"""
            import psutil, scaling
            assert "MALLOC_TRIM_THRESHOLD_" not in os.environ
            self.scale, self.facts = scaling.SCALE, {{"model": Path(__file__).parent}}
            worker = psutil.Process().parent().parent()
            open("{self.shared}/fits", "a").write(f"{{context.seed}} ")
            if context.seed == 1 and "dask" in worker.cmdline() and not os.path.exists("{self.shared}/once"):
                subprocess.Popen(["sleep", "600"], start_new_session=True)
                Path("{self.shared}/once").touch()
                {once}; time.sleep(600)"""
        return write_adapter("mine.py", fit=fit)


@pytest.fixture
def cluster(project, tmp_path_factory):
    cluster = Cluster(tmp_path_factory)
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.stop()


def test_scores_are_those_of_a_local_run_even_when_a_worker_is_killed(run, cluster, monkeypatch, capsys):
    options = {"adapters": [cluster.adapter(once="worker.kill()"), "constant"], "repeats": 3, "budget": 60}
    sent, scatter = [], distributed.Client.scatter

    def counting(client, data, workers, **rest):
        sent.append((id(data[0]), *workers))
        return scatter(client, data, workers=workers, **rest)

    monkeypatch.setattr(distributed.Client, "scatter", counting)
    with pytest.raises(UserError, match="No worker has room"):
        run(**options, scheduler=cluster.address, cores=2)
    with distributed.Client(cluster.address) as client:
        remote = run(**options, scheduler=client)
        assert client.status == "running"
    assert "its worker was lost" in capsys.readouterr().err
    assert len(sent) == len(set(sent)) == 6
    assert sorted((cluster.shared / "fits").read_text().split()) == ["0", "1", "1", "2"]
    assert all(name.startswith("harness-scratch") for name in remote.scores.query("adapter == 'mine'")["model"])
    until(lambda: not workers(), seconds=10)
    assert remote.scores[METRICS].equals(run(**options, fresh=True).scores[METRICS])
    assert scratch_folders() == []


def test_a_run_resumes_after_losing_its_client_and_then_its_scheduler(run, cluster):
    def stuck_run():
        (cluster.shared / "once").unlink(missing_ok=True)
        own = ["--datasets=t.csv", "--target=label", "--adapters=mine.py", "--repeats=2", "--budget=60", "--out=out"]
        process = subprocess.Popen([*HARNESS, "run", *own, "--scheduler", cluster.address], stderr=subprocess.PIPE)
        cluster.processes.append(process)
        until(lambda: (cluster.shared / "once").exists() and list(Path("out/jobs").glob("t_mine*")))
        return process

    cluster.adapter(once="pass")
    stuck_run().kill()
    until(lambda: not workers(), seconds=20)

    second = stuck_run()
    cluster.scheduler.kill()
    assert b"scheduler was lost" in second.communicate(timeout=90)[1]
    assert second.returncode == 2
    until(lambda: not workers(), seconds=20)

    cluster.stop()
    cluster.start()
    assert run("mine.py", budget=60, out="out", scheduler=cluster.address).scores["status"].tolist() == ["ok", "ok"]
    assert sorted((cluster.shared / "fits").read_text().split()) == ["0", "1", "1", "1"]


def test_a_job_gets_the_projects_files_and_the_clients_split_or_says_what_it_lacks(run, cluster, monkeypatch):
    def signed(path, sign):
        return write_adapter(path, top="import pyarrow.parquet as pq", predict=f"p = p if int({sign}) > 0 else 1 - p")

    def aucs(**options):
        scores = run(adapters, repeats=1, **options).scores.set_index("adapter")
        return scores["auc"].round().fillna(scores["message"]).to_dict()

    Path("settings.txt").write_text("-1")
    pd.DataFrame({"sign": [-1]}).to_parquet("signs.parquet")
    Path("large.bin").write_bytes(bytes(2**24 + 1))
    beside = "Path(__file__).parents[1]"
    adapters = [
        signed(
            "adapters/optional.py", f"file.read_text() if (file := {beside} / ('settings.' + 'txt')).exists() else 1"
        ),
        signed(
            "adapters/compiled.py",
            f"pq.read_table(str({beside}) + '/signs.' + 'parquet')[0][0].as_py()",
        ),
        signed("adapters/lister.py", f"1 - 2 * len(list({beside}.glob('*.csv')))"),
        signed("adapters/large.py", f"1 - 2 * ({beside} / ('large.' + 'bin')).exists()"),
        signed("adapters/variable.py", "os.environ.get('SIGN', 1)"),
    ]
    monkeypatch.setenv("SIGN", "-1")
    # The workers have the usual splits.
    holdout = repeated.holdout
    monkeypatch.setattr(
        repeated, "holdout", lambda y, groups, size, seed, repeat: holdout(y, groups, size, seed + 1, repeat)
    )
    assert aucs(scheduler=cluster.address) == {
        "optional": 0,
        "compiled": 0,
        "lister": 0,
        "large": "large.bin is not on its worker as it is on this machine",
        "variable": "the variable SIGN is not on its worker as it is on this machine",
    }
    remote = harness.load_scores().query("status == 'ok'").set_index("adapter")
    assert aucs(scheduler=cluster.address, out="results/again")["optional"] == 0
    assert harness.load_scores().set_index("adapter")["job"][remote.index].equals(remote["job"])
    assert set(aucs(cores=1, memory=f"{harness.load_run().info['settings']['memory_mb']}M").values()) == {0}
    assert harness.load_scores().set_index("adapter")["auc"][remote.index].equals(remote["auc"])

    Path("settings.txt").write_text("1")
    assert aucs(scheduler=cluster.address)["optional"] == 1


@pytest.mark.skipif(not shutil.which("java"), reason="needs Java")
def test_the_real_h2o_runs_on_the_worker_that_has_java(cluster):
    with distributed.Client(cluster.address) as client:
        client.run(exec, "import os; os.environ['PATH'] = ''", {}, workers=[next(iter(client.nthreads()))])
    result = harness.run("breast-cancer", "h2o", budget=4, grace=30, repeats=1, scheduler=cluster.address)
    assert result.scores["auc"].item() > 0.95
    assert "version" in result.info["provenance"][result.scores["provenance"].item()]["java"]
    assert workers() == []
