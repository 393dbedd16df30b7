"""Does what a page of the manual says, block by block, at small sizes."""

import contextlib
import itertools
import re
import shlex
import socket
import subprocess
import sys
import tomllib
from pathlib import Path
from unittest.mock import patch

from helpers import ROOT, git

import harness
from harness.execution import adapters

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
#: These come last on each command line, and so override the page's own.
SMALL = {"budget": 1.5, "grace": 60, "repeats": 1, "cores": 1, "jobs": 1, "memory": "2G"}
_BLOCK = re.compile(r'^( *)```(\w*)(?: title="(.+?)")?\n(.*?)^\1```$', re.MULTILINE | re.DOTALL)
_LOOPBACK = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]


def blocks(page):
    """The language, file name and text of each fenced block."""
    return [match.groups()[1:] for match in _BLOCK.finditer(page.read_text())]


def workflow_commands():
    """The harness's commands in the manual's CI workflow, for a pull request against `main`."""
    ((_, _, text),) = blocks(ROOT / "docs/comparing.md")
    return [
        shlex.split(line)
        for line in re.findall(r"- run: python -m harness ([^>\n]+)", text.replace("${{ github.base_ref }}", "main"))
    ]


class Reader(contextlib.ExitStack):
    def __init__(self, main, plan_only=False):
        super().__init__()
        self.main, self.plan_only = main, plan_only
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]

    def follow(self, language, file, text):
        if file:
            Path(file).parent.mkdir(exist_ok=True)
            Path(file).write_text(text)
        elif language == "python":
            exec(text, {"__name__": "__main__"})
        elif language == "sh":
            for line in text.replace("\\\n", " ").splitlines():
                self.line(line)
        elif language == "yaml":
            # `test_gate.py` plays the workflow, in a repository that holds a framework.
            assert len(workflow_commands()) == 2
        else:
            assert language == "text", f"Nothing would test this block:\n{text}"

    def line(self, line):
        if line.startswith("# edit"):
            with Path("datasets/news.py").open("a") as file:
                file.write("# edited\n")
        words = shlex.split(line.replace("HOST:8786", f"127.0.0.1:{self.port}"), comments=True)
        for is_joint, command in itertools.groupby(words, lambda word: word == "&&"):
            if not is_joint:
                self.command([word.removeprefix(".venv/bin/") for word in command])

    def command(self, words):
        match words:
            case ["python", "-m", "harness", "list"]:
                # It would import every framework.
                with patch.object(adapters, "known", return_value={"constant": adapters.known()["constant"]}):
                    self.harness("list")
            case ["python", "-m", "harness", *arguments]:
                self.harness(*arguments)
            case ["python", "benchmarks/bootstrap.py", *arguments]:
                self.python(words[1], *arguments, "--budget=1", "--resamples=1", "--jobs=1", "--adapters=rda")
            case ["python", *arguments]:
                self.python(*arguments)
            case ["pytest", *arguments]:
                self.python("-m", "pytest", *arguments, "-k", "easy-signal")
            case ["git", *arguments]:
                git(*arguments)
            case ["dask", role, *arguments]:
                port = [f"--port={self.port}"] if role == "scheduler" else ["--no-nanny"]
                process = subprocess.Popen([sys.executable, "-m", "dask", role, *arguments, *port, *_LOOPBACK])
                self.enter_context(process)
                self.callback(process.kill)
            case ["pip", "install", *arguments]:
                # Installing is tox's part. What is left to go wrong is the name of an extra.
                extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
                assert set(re.findall(r"[\[,](\w+)", arguments[-1])) <= set(extras)
            case ["python3", "-m", "venv", ".venv"] | ["source", "activate"] | ["tox"]:
                pass
            case _:
                raise AssertionError(f"Nothing would test this command: {shlex.join(words)}")

    def harness(self, command, *arguments):
        one_job = SMALL.keys() - {"repeats", "jobs"} - ({"budget"} if "--model" in arguments else set())
        names = {"run": SMALL, "fit": one_job, "predict": one_job}.get(command, ())
        # Building an environment needs a package index.
        plan_only = self.plan_only or any(re.search("==|mljar|tpot|lightautoml|ebm", word) for word in arguments)
        small = [f"--{name}={SMALL[name]}" for name in names] + ["--dry-run"] * (plan_only and command == "run")
        status, out, err = self.main(command, *arguments, *small)
        # A page's comparison with the reference run is of other data, and at other sizes.
        assert status == (3 if command == "compare" and "results/reference-ad-image" in arguments else 0), out + err
        if command == "run" and not plan_only:
            for job in harness.load_scores().query("status != 'ok'").to_dict("records"):
                assert job["status"] == "skipped" and re.search("torch|Java", job["message"]), job

    def python(self, *arguments):
        done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stdout + done.stderr
