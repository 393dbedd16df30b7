"""Finding adapters, and building environments for them."""

import json
import zipfile
from pathlib import Path

import pytest
from helpers import write_adapter

from harness import UserError
from harness.jobs import adapters, isolation
from harness.jobs.installed import Installed


def wheel(version):
    path = Path(f"tiny-{version}-py3-none-any.whl").resolve()
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("tiny.py", f"SCALE = {version}")
        info = f"tiny-{version}.dist-info"
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: tiny\nVersion: {version}\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "tiny.py,sha256=,\n")
    return path


def header(*requirements):
    return f"# /// script\n# dependencies = {json.dumps(requirements)}\n# ///"


def test_two_releases_run_side_by_side_and_a_failed_install_fails_alone(run, project, monkeypatch, capsys):
    # The small wheels alone are installed. The rest is lent by this environment, so the test needs no index.
    monkeypatch.setattr(isolation, "_BASE", ())
    monkeypatch.setenv("PYTHONPATH", str(Path(pytest.__file__).parents[1]))
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_FIND_LINKS", str(project))
    wheel("1.0"), wheel("2.0")
    uses = {"top": "import tiny", "fit": "self.facts = {'model': tiny.SCALE}"}
    write_adapter("adapters/mine.py", header("tiny"), **uses)
    write_adapter("absent.py", header("tiny==9"), **uses)

    result = run("mine,mine==1.0,absent.py", repeats=1)
    rows = result.scores.set_index("adapter")
    assert rows["model"].to_dict() == {"mine": "2.0", "mine==1.0": "1.0", "absent": ""}
    assert result.info["provenance"][rows["provenance"]["mine==1.0"]]["packages"]["tiny"] == "1.0"
    assert "Versions: mine ran tiny 2.0; mine==1.0 ran tiny 1.0." in result.leaderboard()
    assert rows["status"]["absent"] == "error"
    assert "could not be installed" in rows["message"]["absent"]

    capsys.readouterr()
    assert run("mine,mine==1.0", repeats=1).scores["reused"].all()
    assert "building" not in capsys.readouterr().err
    write_adapter("adapters/mine.py", header("tiny<2"), **uses)
    assert run("mine", repeats=1).scores["model"].item() == "1.0"


def test_a_file_may_be_named_after_the_namespace_package_that_it_wraps(run, project, monkeypatch):
    (project / "site/wrapped").mkdir(parents=True)
    (project / "site/wrapped/part.py").touch()
    monkeypatch.setenv("PYTHONPATH", str(project / "site"))
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    assert run(write_adapter("wrapped.py", top="import wrapped.part"), repeats=1).scores["status"].item() == "ok"
    assert not list(project.rglob("*.pyc"))


def test_a_built_in_adapter_installs_nothing_unasked(project):
    assert not [one.name for one in adapters.resolve(["all"]) if one.requirements and one.may_install]
    builtin = adapters.resolve_one("flaml")
    assert (builtin.may_install, adapters.resolve_one("flaml==2.5.0").requirements[0]) == (False, "flaml==2.5.0")
    lacking = adapters.AdapterSpec("x", builtin.target, "", requirements=("tiny>=1", "pandas"))
    assert Installed(lacking).environment.message == "needs packages: pip install 'tiny>=1'"


def test_an_entry_point_is_found_by_name(run, project, monkeypatch):
    write_adapter("site/plugin.py")
    (info := project / "site/plugin-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: plugin\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[harness.adapters]\nplugged = plugin:Probe\n")
    monkeypatch.syspath_prepend(project / "site")
    monkeypatch.setenv("PYTHONPATH", str(project / "site"))
    scores = run("plugged,plugged:scale=0", repeats=1).scores
    assert scores["adapter"].tolist() == ["plugged", "plugged:scale=0"]
    assert scores["auc"].nunique() == 2


@pytest.mark.parametrize(
    ("specs", "named"),
    [
        (["logistc"], "Did you mean 'logistic'"),
        (["absent.py"], "no adapter file absent.py"),
        (["rda", "rda"], "share the row 'rda'"),
        (["flaml==new one"], "not a version"),
        (["constant==1.0"], "takes no version"),
        (["rda:gamma=1,2"], "Cannot read '2'"),
    ],
)
def test_mistakes_are_named(specs, named):
    with pytest.raises(UserError, match=named):
        adapters.resolve(specs)


def test_a_header_without_a_list_installs_nothing(project):
    with pytest.raises(UserError, match="must be a list"):
        adapters.resolve([write_adapter("one.py", '# /// script\n# dependencies = "tiny"\n# ///')])
