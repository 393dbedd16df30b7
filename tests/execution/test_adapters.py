"""Finding adapters, and building environments for them."""

import contextlib
import json
from pathlib import Path

import pytest
from helpers import ROOT, commit, git, header, metadata, write_adapter, write_checkout, write_wheel
from packaging.requirements import Requirement

from harness import UserError, plugins
from harness.cache import builds
from harness.execution import adapters
from harness.execution.header import Header, source_name
from harness.execution.runtime import AdapterRuntime


def wheel(version):
    return write_wheel(".", "tiny", version, source=f"SCALE = {version}")


def test_two_releases_run_side_by_side_and_a_failed_install_fails_alone(run, no_index, capsys):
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
    lacking = adapters.AdapterSpec("x", builtin.target, "", builds=tuple(map(builds.identify, ("tiny>=1", "pandas"))))
    assert AdapterRuntime(lacking).obstacle.message == "needs packages: `pip install 'tiny>=1'`"


def test_an_entry_point_is_found_by_name(run, project, monkeypatch):
    write_adapter("site/plugin.py")
    (info := project / "site/plugin-1.0.dist-info").mkdir()
    (info / "METADATA").write_text(metadata("plugin", "1.0"))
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
        (["h2o==3.44.0.3"], "supports h2o>=3.46.0.7, and not 3.44.0.3"),
        (["autogluon==1.3.1"], "supports autogluon.tabular>=1.4, and not 1.3.1"),
        (["flaml@../absent"], "neither a folder, a wheel nor a git address"),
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


def test_every_adapter_that_comes_with_the_harness_is_listed_as_shipped():
    listed = {path.name for path in plugins.shipped_adapters()}
    assert listed == {path.name for path in (ROOT / "adapters").glob("*.py")}
    assert (adapters.resolve_one("flaml").shipped, adapters.resolve_one(write_adapter("flaml.py")).shipped) == (
        True,
        False,
    )


@pytest.mark.parametrize("kind", ["folder", "branch"])
def test_an_edited_checkout_or_a_moved_branch_is_built_again(run, no_index, outside, capsys, kind):
    def auc_with(sign):
        write_checkout(outside, f"SIGN = {sign:+}")
        with contextlib.chdir(outside):
            git("init", "--quiet", "--initial-branch=main")
            commit()
        return run("mine.py", repeats=1).scores["auc"].item()

    source = f"git+{outside.as_uri()}@main" if kind == "branch" else outside.as_uri()
    write_adapter(
        "mine.py", header(f"tinyml @ {source}"), top="import tinyml", predict="p = p if tinyml.SIGN > 0 else 1 - p"
    )
    assert auc_with(+1) > 0.8
    assert auc_with(-1) < 0.2
    capsys.readouterr()
    run("mine.py", repeats=1)
    assert "1 finished, 0 to run" in (told := capsys.readouterr().err)
    assert "building" not in told


def test_a_folder_and_git_revisions_run_beside_each_other_with_this_environments_other_packages(
    run, no_index, outside, monkeypatch
):
    write_checkout(outside / "tiny ml", "SIGN = +1")
    with contextlib.chdir(outside / "tiny ml"):
        git("init", "--quiet", "--initial-branch=main")
        first = commit()
        git("tag", "--annotate", "--message=first", "v1")
        write_checkout(".", "SIGN = +2")
        second = commit()
        write_checkout(".", "SIGN = +3")
    write_checkout(outside / "old", "SIGN = 0", version="0.5")
    # No header names it, and only the current environment has it.
    fit = "import hypothesis; self.facts = {'model': tinyml.SIGN}"
    write_adapter("mine.py", header("tinyml>=1"), top="import tinyml", fit=fit)
    monkeypatch.delenv("PYTHONPATH")

    folder = outside / "tiny ml"
    specs = [f"mine.py@{source}" for source in (folder, f"{folder}@v1", f"git+{folder.as_uri()}@main", outside / "old")]
    result = run(specs, repeats=1)
    models = result.scores.set_index("adapter")["model"].to_dict()
    assert models == {"mine@tiny ml": "3", "mine@tiny ml@v1": "1", "mine@tiny%20ml@main": "2", "mine@old": ""}
    text = " ".join(result.leaderboard().split())
    assert "mine@tiny ml ran tinyml 1.0 from folder " in text
    assert all(f"ran tinyml 1.0 from commit {one[:10]}" in text for one in (first, second))
    assert "its packages could not be installed" in text
    assert str(outside) not in json.dumps(result.info)
    assert sorted(path.name for path in folder.glob("[!._]*")) == ["backend.py", "pyproject.toml", "tinyml.py"]


@pytest.mark.parametrize(
    ("source", "row", "url"),
    [
        ("https://ann:FAKE@host.example/org/FLAML.git", "org/FLAML", "git+https://ann:FAKE@host.example/org/FLAML.git"),
        ("git+https://host.example/org/FLAML@fix/it", "org/FLAML@fix/it", "git+https://host.example/org/FLAML@fix/it"),
        ("git@host.example:org/FLAML.git@v2", "org/FLAML@v2", "git+ssh://git@host.example/org/FLAML.git@v2"),
    ],
)
def test_a_git_address_gives_a_row_without_its_host_or_login(source, row, url):
    assert adapters.split_build(f"flaml@{source}") == ("flaml", "@", source)
    assert source_name(source) == row
    assert Requirement(Header(("flaml",), package="flaml").from_source("flaml", source).requirements[0]).url == url


def test_a_checkout_of_autogluon_supplies_all_its_packages(project):
    Path("autogluon").mkdir()
    folders = {
        build.package: build.source_folder
        for build in adapters.resolve_one("autogluon@autogluon").builds
        if build.label
    }
    assert folders == {
        f"autogluon-{part}": project / "autogluon" / part for part in ("common", "core", "features", "tabular")
    }


def test_an_unmet_python_version_is_refused(project):
    with pytest.raises(UserError, match="requires Python >=4"):
        adapters.resolve([write_adapter("one.py", '# /// script\n# requires-python = ">=4"\n# ///')])
