"""Each adapter here takes a sign from somewhere. When that flips, the next run must show it, and say why.

Every adapter has a project of its own, and the changes of one round cannot stand in for each other.
"""

import contextlib
import io
import os
import re
import sqlite3
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
from helpers import table, write_adapter

import harness

TOP = """
import ctypes, sqlite3
import pyarrow.parquet as pq
ROOT = Path(__file__).parents[1]
# No literal names it, so only the trace can tell what is read there.
AWAY = ROOT.with_name(ROOT.name + "-away")
def table_sign(path): return pq.read_table(str(path))[0][0].as_py()
"""


def text(path, form="{}"):
    def write(sign):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        # Neither the size nor the time of the last write gives the change away.
        Path(path).write_text(form.format(f"{sign:+}"))
        Path(path).chmod(0o755)
        os.utime(path, (1e9, 1e9))

    return write


def parquet(path):
    def write(sign):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame({"sign": [sign]}).to_parquet(path)

    return write


def optional(write):
    return lambda sign: sign < 0 and write(sign)


def variable(name):
    return lambda sign: os.environ.__setitem__(name, str(sign))


def database(sign):
    with contextlib.closing(sqlite3.connect(f"{Path.cwd()}-away/signs")) as connection:
        connection.execute(f"pragma user_version = {sign}")


def link(sign):
    away = Path(f"{Path.cwd()}-away")
    text(f"{away}/release{sign}/sign")(sign)
    (away / "current").unlink(missing_ok=True)
    (away / "current").symlink_to(f"release{sign}")


def search_path(sign):
    text(f"../path{sign}/repointed.py", "SIGN = {}")(sign)
    kept = [folder for folder in os.environ["PYTHONPATH"].split(":") if "/path1" not in folder]
    os.environ["PYTHONPATH"] = ":".join([*kept, str(Path.cwd().parent / f"path{sign}")])


@dataclass(frozen=True)
class Case:
    #: An expression in the adapter.
    sign: str
    #: Sets the sign, from the adapter's project.
    write: object
    #: In the plan's reason.
    reason: str
    parameter: str = ""


def away(name, kind=text, *more):
    return lambda sign: kind(f"{Path.cwd()}-away/{name}", *more)(sign)


FILES = {
    "config": Case("(ROOT / 'config.json').read_text()", text("config.json"), "config.json changed"),
    "relative": Case("os.chdir(AWAY) or open('sign').read()", away("sign"), "sign changed"),
    "updatable": Case("open(AWAY / 'sign', 'r+').read()", away("sign"), "sign changed"),
    "compiled": Case(
        "table_sign(ROOT / 'data' / 'signs')", parquet("data/signs"), "data/signs, which it may have read, changed"
    ),
    "compiledoptional": Case(
        "-1 if __import__('pyarrow.fs').fs.LocalFileSystem().get_file_info(str(ROOT / 'flip')).size else 1",
        optional(text("flip")),
        "flip, which it may have read, is new",
    ),
    "compiledaway": Case(
        "table_sign(ROOT.parent / 'signs.parquet')", parquet("../signs.parquet"), "signs.parquet changed"
    ),
    "made": Case(
        "(ROOT / 'models').mkdir(exist_ok=True) or 1 - 2 * pq.read_table(ROOT / 'models').num_rows",
        optional(parquet("models/0.parquet")),
        "models/0.parquet, which it may have read, is new",
    ),
    "hidden": Case("table_sign(ROOT / '.cache' / 'w.parquet')", parquet(".cache/w.parquet"), "w.parquet changed"),
    "optional": Case("-1 if (AWAY / 'flip').exists() else 1", optional(away("flip")), "flip is new"),
    "access": Case("-1 if os.access(AWAY / 'flip', os.R_OK) else 1", optional(away("flip")), "flip is new"),
    "listing": Case("1 - 2 * len(list(AWAY.glob('*')))", optional(away("flip")), "the listing of"),
    "parameter": Case("table_sign(self.scale)", parquet("../named/signs"), "named/signs changed", "{home}/named/signs"),
    "homeparameter": Case(
        "table_sign(os.path.expanduser(self.scale))", parquet("../signs"), "signs changed", "~/signs"
    ),
    "folderparameter": Case(
        "table_sign(os.path.expanduser(self.scale[0]))", parquet("../parts/0.parquet"), "parts/0.parquet", "['~/parts']"
    ),
    "database": Case(
        "sqlite3.connect(AWAY / 'signs').execute('pragma user_version').fetchone()[0]", database, "signs changed"
    ),
    "link": Case("(AWAY / 'current' / 'sign').resolve().read_text()", link, "current"),
    "addedpath": Case(
        "sys.path.append(str(AWAY)) or __import__('importlib.util').util.find_spec('flip') and -1 or 1",
        optional(away("flip.py")),
        "flip.py is new",
    ),
    "shell": Case("subprocess.check_output(f'cat {AWAY}/sign', shell=True)", away("sign"), "sign changed"),
    "program": Case(
        "subprocess.check_output([AWAY / 'tool'])", away("tool", text, "#!/bin/sh\necho {}"), "the program"
    ),
    "childimport": Case(
        "subprocess.check_output([sys.executable, '-Bc', 'import signs'], cwd=ROOT)",
        text("signs.py", "print({})"),
        "signs.py, which it may have read, changed",
    ),
}
VARIABLES = {
    "named": Case("os.environ['SIGN_A']", variable("SIGN_A"), "the variable SIGN_A changed"),
    "unset": Case("os.getenv('sign' + '_b', 1)", optional(variable("sign_b")), "the variable sign_b is new"),
    "session": Case("os.environ.get('CI_SIGN')", variable("CI_SIGN"), "the variable CI_SIGN changed"),
    "compiled": Case(
        "ctypes.CFUNCTYPE(ctypes.c_char_p, ctypes.c_char_p)(('getenv', ctypes.CDLL(None)))('SIGN_C'.encode())",
        variable("SIGN_C"),
        "the variable SIGN_C changed",
    ),
    "copied": Case("dict(os.environ)['sign_d']", variable("sign_d"), "the variable"),
    "child": Case("subprocess.check_output('echo $sign_e', shell=True)", variable("sign_e"), "the variable"),
}
PACKAGES = {
    "source": Case(
        "__import__('coded').SIGN", text("../site-packages/coded/__init__.py", "SIGN = {}"), "the package coded changed"
    ),
    "data": Case(
        "table_sign(__import__('filled').__path__[0] + '/signs')",
        parquet("../site-packages/filled/signs"),
        "the package filled changed",
    ),
    "editablesource": Case(
        "__import__('edited').SIGN", text("../checkout/edited/__init__.py", "SIGN = {}"), "edited/__init__.py changed"
    ),
    "editabledata": Case(
        "table_sign(__import__('stocked').__path__[0] + '/signs')",
        parquet("../checkout/stocked/signs"),
        "stocked/signs",
    ),
    "repointed": Case("__import__('repointed').SIGN", search_path, "the package repointed changed"),
}
ROUNDS = {"files": FILES, "variables": VARIABLES, "packages": PACKAGES}


def play(home, cases):
    """The scores before the change, the scores after it, the plan after it, and the plan of the same command again."""
    for package in ("site-packages/filled", "checkout/stocked"):
        text(f"{home}/{package}/__init__.py")(0)
    table().to_csv(home / "t.csv", index=False)
    specs = []
    for name, case in cases.items():
        (home / name / ".git").mkdir(parents=True)
        (home / f"{name}-away").mkdir()
        fit = f"self.sign, self.scale = int({case.sign}), 1"
        file = write_adapter(
            home / name / "adapters" / f"{name}.py", top=TOP, fit=fit, predict="p = p if self.sign > 0 else 1 - p"
        )
        specs.append(file + (case.parameter and f":scale={case.parameter.format(home=home)}"))

    def run():
        with contextlib.redirect_stderr(io.StringIO()) as told:
            scores = harness.run("t.csv", specs, target="label", repeats=1, budget=20).scores
        return dict(zip(scores["adapter"].str.partition(":")[0], scores["auc"], strict=True)), told.getvalue()

    results = []
    for sign in (1, -1):
        for name, case in cases.items():
            with contextlib.chdir(home / name):
                case.write(sign)
        results.append(run())
    return results[0][0], *results[1], run()[1]


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    found, environment = {}, dict(os.environ)

    def of(round):
        if round not in found:
            home = tmp_path_factory.mktemp(round).resolve()
            os.environ.update(
                HOME=str(home), PYTHONPATH=f"{home}/site-packages:{home}/checkout", PYTHONDONTWRITEBYTECODE="1"
            )
            os.environ.setdefault("XDG_CACHE_HOME", f"{environment['HOME']}/.cache")
            try:
                with contextlib.chdir(home):
                    found[round] = play(home, ROUNDS[round])
            finally:
                os.environ.clear()
                os.environ.update(environment)
        return found[round]

    return of


@pytest.mark.parametrize(("round", "name"), [(round, name) for round, cases in ROUNDS.items() for name in cases])
def test_a_change_shows_in_the_next_score_and_the_plan_names_it(played, round, name):
    before, after, plan, _ = played(round)
    assert before[name] > 0.8, plan
    assert after[name] == pytest.approx(1 - before[name])
    assert ROUNDS[round][name].reason in re.search(rf"(?m)^  {name}(:\S+)? runs 1 job: .*", plan)[0]


@pytest.mark.parametrize("round", ROUNDS)
def test_the_same_command_again_reruns_nothing(played, round):
    assert f"{len(ROUNDS[round])} finished, 0 to run" in played(round)[3]
