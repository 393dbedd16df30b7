"""Copies the figures of the runs in `results/reference*` into the manual, and draws the README's plot.

python benchmarks/reference.py

Each table replaces what stands between `<!-- NAME -->` and `<!-- /NAME -->` on its page.
"""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from harness import Run
from harness.results.analysis import evidence, standings
from harness.results.analysis.standings import Board, Standing
from harness.results.analysis.summary import summaries
from harness.results.render.figures import interval
from harness.results.report.scores import split_figure
from harness.text import counted

ROOT = Path(__file__).resolve().parents[1]
REFERENCE = ROOT / "results" / "reference"
RECIPES = ("hillclimb", "stack", "twin-logistic")
RIVALS = ("autogluon", "logistic")


def leaderboard(run: Run) -> str:
    boards = standings.boards(run)
    (summary,) = summaries(boards)

    def cell(board: Board, adapter: str) -> str:
        standing = _of(board, adapter)
        score = interval(standing.estimates[board.metric])
        return {"behind": score, "failed": f"{score}, failed"}.get(
            board.against_leader[adapter].verdict, f"**{score}**"
        )

    head = [f"`{board.dataset}` {board.info.main.label}" for board in boards]
    rows = [
        [f"`{row.adapter}`", *(cell(board, row.adapter) for board in boards), f"{row.figures['mean_rank'].value:.1f}"]
        for row in summary.rows
    ]
    return _table([f"{counted(len(boards[0].repeats), 'split')} at {summary.budget:g} s", *head, "mean rank"], rows)


def recipes(run: Run) -> str:
    rows = [_recipe(REFERENCE.with_name(f"reference-{name}"), run) for name in RECIPES]
    return _table(["recipe", "splits", "score", "splits paired", *(f"less `{name}`" for name in RIVALS)], rows)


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


TABLES: dict[str, Callable[[Run], str]] = {
    "README.md": leaderboard,
    "docs/reference.md": recipes,
    "docs/performance.md": budgets,
}


def updated(page: str, run: Run) -> str:
    """The page's text, with its table as the run has it."""
    name = TABLES[page].__name__
    before, _, after = re.split(rf"(?<=<!-- {name} -->)(.*)(?=<!-- /{name} -->)", (ROOT / page).read_text(), flags=re.S)
    return f"{before}\n{TABLES[page](run)}\n{after}"


def _recipe(folder: Path, reference: Run) -> list[str]:
    """A timed score depends on the processor, so the rivals are those in the recipe's own folder, if it has any."""
    run = Run.load(folder)
    (board,) = standings.boards(run)
    own = _of(board, folder.name.removeprefix("reference-"))
    (other,) = (each for each in standings.boards(reference) if each.dataset == board.dataset)
    shared = min(len(board.repeats), len(other.repeats))
    if any(each.failed for each in board.standings) or board.splits[:shared] != other.splits[:shared]:
        raise SystemExit(f"{folder.name} has failed jobs, or other splits than the reference.")
    if len(board.standings) > 1:
        other, shared = board, len(board.repeats)
    elif run.meta.processors != reference.meta.processors:
        raise SystemExit(f"{folder.name} ran on another processor than the reference. Run {', '.join(RIVALS)} with it.")
    design = evidence.on_new_data(board.info, board.repeats[:shared])
    ours, *rivals = (
        evidence.samples(board.info.metrics, [(job.scores, job.jackknife) for job in one.jobs[:shared]])
        for one in (own, *(_of(other, name) for name in RIVALS))
    )
    return [
        f"`{own.adapter}`: `{board.dataset}` {board.info.main.label}",
        str(len(board.repeats)),
        interval(own.estimates[board.metric]),
        str(shared),
        *(interval(evidence.difference(ours, rival, board.metric, board.info, design), "+") for rival in rivals),
    ]


def _of(board: Board, adapter: str) -> Standing:
    return next(standing for standing in board.standings if standing.adapter == adapter)


def _table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (head, ["---", *["--:"] * (len(head) - 1)], *rows))


if __name__ == "__main__":
    reference = Run.load(REFERENCE)
    for page in TABLES:
        (ROOT / page).write_text(updated(page, reference))
    split_figure(reference).savefig(ROOT / "docs" / "leaderboard.png", dpi=130)
