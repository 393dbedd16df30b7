import pytest

from harness.text import without_paths


@pytest.mark.parametrize(
    ("text", "cut"),
    [
        ("No such file: '/home/ann/work/a.csv'", "No such file: 'a.csv'"),
        ("cannot write to /home/ann", "cannot write to ~"),
        ("x:path=/Users/ann/x.json,y=/srv/y.py", "x:path=x.json,y=y.py"),
        ("in '/home/ann/My Files/Tax Office/a.csv'", "in 'a.csv'"),
        ("see https://example.org/a/b and 1/2/3 in jobs/x/log.txt", None),
    ],
)
def test_paths_are_cut_and_other_slashes_are_not(text, cut):
    assert without_paths(text) == (cut or text)
