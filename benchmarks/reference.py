"""Copies the figures of `results/reference-*` and `results/recipe-*` into the manual, and draws the README's plot.

python benchmarks/reference.py

Each table replaces what stands between `<!-- NAME -->` and `<!-- /NAME -->` on its page.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import structs

from harness import Run, load_run
from harness.results.analysis import settling, standings
from harness.results.analysis.standings import Board, Pair, Standing
from harness.results.analysis.summary import summaries
from harness.results.render.figures import interval
from harness.results.report.scores import split_figure
from harness.text import counted

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "results"
DATASETS = ("ad-image", "news", "ctr")
RECIPES = ("hillclimb", "stack", "twin-logistic")
RIVALS = ("autogluon", "logistic")


def reference_run() -> Run:
    """The reference's folders, one for each dataset, joined."""
    return load_run(*(RESULTS / f"reference-{name}" for name in DATASETS))


def leaderboard(run: Run) -> str:
    boards = standings.boards(run)
    (summary,) = summaries(boards)

    def cell(board: Board, adapter: str) -> str:
        standing = _of(board, adapter)
        score = interval(standing.estimates[board.metric])
        return {"behind": score, "failed": f"{score}, failed"}.get(
            board.against_leader[adapter].verdict, f"**{score}**"
        )

    rows = [
        [f"`{row.adapter}`", *(cell(board, row.adapter) for board in boards), f"{row.figures['mean_rank'].value:.1f}"]
        for row in summary.rows
    ]
    corner = f"{counted(len(boards[0].repeats), 'split')} at {summary.budget:g} s"
    return _table([corner, *map(_heading, boards), "mean rank"], rows)


def differences(run: Run) -> str:
    boards = standings.boards(run)
    (summary,) = summaries(boards)
    rows = [
        [f"`{row.adapter}`", *(_verdict(board.against_leader[row.adapter]) for board in boards)]
        for row in summary.rows
        if row.adapter != "constant"
    ]
    return _table(["against the leader", *map(_heading, boards)], rows)


def settled(run: Run) -> str:
    """What `--settle` would have run of these jobs, and what it would have concluded. `constant` gets no verdict."""
    meta = structs.replace(run.meta, settings=structs.replace(run.meta.settings, settle=True))
    counts = {}
    for whole in standings.boards(run):
        stops = settling.replay(meta, whole.dataset, whole.budget, whole.jobs).stops
        jobs = {one.adapter: {job.repeat: job for job in one.jobs} for one in whole.standings}
        short = standings.board(meta, whole.dataset, whole.budget, jobs, {stop.adapter: stop for stop in stops})
        counts[f"`{whole.dataset}`"] = Counter(
            jobs=len(short.jobs),
            all_jobs=len(whole.jobs),
            seconds=sum(job.fit_seconds for job in short.jobs),
            all_seconds=sum(job.fit_seconds for job in whole.jobs),
            verdicts=len(_settled(whole)),
            same=len(_settled(short) & _settled(whole)),
            others=len(_settled(short) - _settled(whole)),
        )
    counts["all three"] = sum(counts.values(), Counter())
    rows = [
        [
            name,
            f"{one['jobs']} of {one['all_jobs']}",
            f"{one['seconds'] / one['all_seconds']:.0%}",
            f"{one['same']} of {one['verdicts']}",
            str(one["others"]),
        ]
        for name, one in counts.items()
    ]
    return _table(["dataset", "jobs", "share of the fits' time", "settled verdicts kept", "other verdicts"], rows)


def recipes(run: Run) -> str:
    rows = [_recipe(name, run) for name in RECIPES]
    return _table(["recipe", "task", "score", *(f"against `{name}`" for name in RIVALS)], rows)


def budgets(run: Run) -> str:
    rows = [
        [
            f"`{name}`",
            *(f"{jobs['fit_seconds'].agg(how):.1f}" for how in ("mean", "max")),
            *(f"{jobs[column].max():.1f}" for column in ("startup_seconds", "predict_seconds")),
            f"{jobs['peak_memory_mb'].max() / 1024:.1f}",
        ]
        for name, jobs in run.scores.groupby("adapter")
    ]
    return _table(["adapter", "mean fit s", "longest fit s", "longest start s", "longest predict s", "peak GB"], rows)


TABLES: dict[str, list[Callable[[Run], str]]] = {
    "README.md": [leaderboard],
    "docs/reference.md": [differences, settled, recipes],
    "docs/performance.md": [budgets],
}


def updated(page: str, run: Run) -> str:
    """The page's text, with its tables as the run has them."""
    text = (ROOT / page).read_text()
    for table in TABLES[page]:
        name = table.__name__
        before, _, after = re.split(rf"(?<=<!-- {name} -->)(.*)(?=<!-- /{name} -->)", text, flags=re.S)
        text = f"{before}\n{table(run)}\n{after}"
    return text


def _recipe(name: str, reference: Run) -> list[str]:
    joined = load_run(reference, RESULTS / f"recipe-{name}")
    (board,) = (one for one in standings.boards(joined) if name in one.terms)
    if board.mixed or len(board.standings) == 1:
        raise SystemExit(f"recipe-{name} differs from the reference in its splits, budget, cores or processor.")
    own = _of(board, name)
    if own.failed:
        raise SystemExit(f"recipe-{name} has failed jobs.")
    pairs = [board.pair(own, _of(board, rival)) for rival in RIVALS]
    return [f"`{name}`", _heading(board), interval(own.estimates[board.metric]), *map(_verdict, pairs)]


def _settled(board: Board) -> set[tuple[str, str]]:
    """Each adapter but `constant` that is behind the leader or tied with it, with that verdict."""
    verdicts = {(name, pair.verdict) for name, pair in board.against_leader.items() if name != "constant"}
    return {(name, verdict) for name, verdict in verdicts if verdict in ("behind", "tied")}


def _heading(board: Board) -> str:
    return f"`{board.dataset}` {board.info.main.label}"


def _verdict(pair: Pair) -> str:
    return "leader" if pair.verdict == "leader" else f"{interval(pair.difference, '+')} {pair.verdict}"


def _of(board: Board, adapter: str) -> Standing:
    return next(standing for standing in board.standings if standing.adapter == adapter)


def _table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (head, ["---", *["--:"] * (len(head) - 1)], *rows))


if __name__ == "__main__":
    reference = reference_run()
    for page in TABLES:
        (ROOT / page).write_text(updated(page, reference))
    split_figure(reference).savefig(ROOT / "docs" / "leaderboard.png", dpi=130)
