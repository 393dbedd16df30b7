"""Nothing private reaches a file that gets committed."""

from pathlib import Path

import pytest
from helpers import write_adapter

from harness import plugins
from harness.privacy import hidden, without_paths


@pytest.mark.parametrize(
    ("text", "cut"),
    [
        ("No such file: '/home/ann/work/a.csv'", "No such file: 'a.csv'"),
        ("cannot write to /home/ann", "cannot write to ~"),
        ("x:path=/Users/ann/x.json,y=/srv/y.py", "x:path=x.json,y=y.py"),
        ("in '/home/ann/My Files/Tax Office/a.csv'", "in 'a.csv'"),
        ("cannot open /srv/Ward Seven/Ann's notes/a.csv now", "cannot open a.csv now"),
        ("copy /srv/a/b.csv to /srv/c/d.csv", "copy b.csv to d.csv"),
        ("see https://example.org/a/b and 1/2/3 in jobs/x/log.txt", None),
    ],
)
def test_paths_are_cut_and_other_slashes_are_not(text, cut):
    assert without_paths(text) == (cut or text)


@pytest.mark.parametrize(
    ("spec", "secret"),
    [
        ("x:api_key=FAKE123", "FAKE123"),
        ("x:accessToken=FAKE123,trees=5", "FAKE123"),
        ("x:password=123456", "123456"),
        ("x:pw=1234.5", "1234.5"),
        ("x:privatekey=FAKE", "FAKE"),
        ("x:db=alice/FAKE@prod:1521", "alice/FAKE@prod:1521"),
        ("x:credit=sk-FAKE123", "sk-FAKE123"),
        ("x:url=postgresql://alice:FAKEPASS@db.example:5432/prod", "postgresql://alice:FAKEPASS@db.example:5432/prod"),
        ("x:source='https://files.example/a.csv?sig=FAKE'", "https://files.example/a.csv?sig=FAKE"),
        ("x:connect='Driver=x;PWD=FAKE123'", "Driver=x;PWD=FAKE123"),
        ("x:headers={'Authorization': 'Bearer FAKE123'}", "Bearer FAKE123"),
    ],
)
def test_a_secret_in_a_parameter_becomes_its_fingerprint(spec, secret):
    assert plugins.public_name(*plugins.parse(spec)) == spec.replace("='" + secret + "'", "=" + secret).replace(
        secret, hidden(secret)
    )


@pytest.mark.parametrize(
    "spec",
    [
        "x:max_tokens=5,tokenizer=bert",
        "x:C=0.1,passes=3,n_pass=1,user_col=id,sort_key=date,token_pattern=abc",
        "x:learners=['lgbm'],use_key=True",
    ],
)
def test_other_parameters_stay_as_they_are(spec):
    assert plugins.public_name(*plugins.parse(spec)) == spec


def test_errors_secrets_and_folders_stay_out_of_committed_files(project, main, outside, monkeypatch):
    folder = outside / "Ward Seven" / "Ann Lee"
    folder.mkdir(parents=True)
    monkeypatch.setenv("SERVICE_TOKEN", "FAKETOKEN")
    Path("db.py").write_text(
        "import pandas as pd, harness\n"
        "def load(url):\n"
        "    rows = pd.read_csv('t.csv')\n"
        "    return harness.Dataset(rows[['a', 'b']], rows['label'], source=f'{url}, read by alice from db.example')\n"
    )
    cell = "patient76@clinic.example"
    quoting = f"from sklearn.svm import SVC; SVC().fit([[{cell!r}]] * 2, [0, 1])"
    api = write_adapter(
        "api.py",
        fit="self.facts = {'model': f'Client({self.scale})', 'token': os.environ['SERVICE_TOKEN']}; self.scale = 1",
    )
    Path(api).write_text(Path(api).read_text().replace("scale=1.0", "api_key, weights").replace("= scale", "= api_key"))
    adapters = [
        write_adapter("cell.py", fit=quoting),
        write_adapter("path.py", fit=f"raise RuntimeError('cannot open {folder}/a.csv')"),
        write_adapter("leaves.py", fit="sys.exit('row of Bob Stone')"),
        write_adapter("late.py", stop="raise KeyError('Bob Stone')"),
        write_adapter(
            "shy.py", fit="try: float('Bob Stone')\nexcept ValueError as error: raise Skip(f'bad rows: {error}')"
        ),
        f"api.py:api_key=sk-FAKE123,weights={folder}/w.bin",
    ]
    dataset = "db.py:url='postgresql://alice:FAKEPASS@db.example/prod'"
    status, out, err = main("run", "--datasets", dataset, "--adapters", ",".join(adapters), "--repeats=1", "--out=out")
    assert (status, main("report", "out")[0]) == (0, 0)

    files = [Path("out", name).read_text() for name in ("scores.csv", "run.json", "leaderboard.md", "report.html")]
    committed = "\n".join([*files, *map(str, Path("out").rglob("*"))])
    private = [cell, "FAKE", "alice", "db.example", "Ward", "Seven", "Ann Lee", "Bob", str(project)]
    assert [text for text in private if text in committed] == []
    assert "error,,,,,," in files[0]
    assert "ValueError (log: jobs/" in files[0]
    assert f"api:api_key={hidden('sk-FAKE123')},weights=w.bin" in out
    assert cell in err
    assert cell in next(Path("out/jobs").glob("*_cell_*/log.txt")).read_text()
    main("report", "out", "--logs")
    assert cell in Path("out/report.html").read_text()
