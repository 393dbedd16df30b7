"""Verdicts, pooling and the rule of `--settle`, on runs whose scores are drawn with a known truth."""

import io
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace
from scipy import stats

import harness
from harness import Run
from harness.results import report
from harness.results.analysis import settling, standings
from harness.results.analysis.summary import summaries
from harness.results.report.across import cliques
from harness.results.store.schema import AdapterInfo, JobRow, SplitInfo, Status
from harness.scoring import jackknife

TEMPLATE = Run.load(Path(__file__).with_name("format1")).meta


def drawn(truth, noise=0.004, repeats=5, datasets=1, seed=0, seconds=None):
    """A run in which each adapter's AUC on a split is its true one, give or take the test rows' noise."""
    random, known = np.random.RandomState(seed), next(iter(TEMPLATE.datasets.values()))
    splits = [SplitInfo(str(repeat), 4000, 1000, 0, {"auc": 0.5}) for repeat in range(repeats)]
    info = replace(known, metric="auc", metrics={"auc": known.metrics["auc"]}, splits=splits, parts=5, warnings=[])
    meta = replace(
        TEMPLATE,
        settings=replace(TEMPLATE.settings, budget=[9.0]),
        datasets={f"d{number}": replace(info, simulated=False) for number in range(datasets)},
        adapters=dict.fromkeys(truth, AdapterInfo({}, "", None, True, {})),
    )
    jobs = []
    for (dataset, budget, adapter), count in meta.planned_repeats().items():
        for repeat, blocks in enumerate(random.normal(0, noise * math.sqrt(20), (count, 20))):
            key = {"dataset": dataset, "adapter": adapter, "budget": budget, "repeat": repeat, "job": f"seed {seed}"}
            moves, score = jackknife.to_text({"auc": (blocks.mean() - blocks) / 19}), truth[adapter] + blocks.mean()
            cost = (seconds or {}).get(adapter, 9.0)
            jobs.append(JobRow(**key, status=Status.OK, scores={"auc": score}, jackknife=moves, fit_seconds=cost))
    return Run(Path("out"), meta, jobs)


def table(run, **options):
    return pd.read_csv(io.StringIO(run.leaderboard("csv", **options)), index_col="adapter")


def settled(run):
    meta = replace(run.meta, settings=replace(run.meta.settings, settle=True))
    return Run(run.folder, replace(meta, stops=settling.replay(meta, "d0", 9.0, run.jobs).stops), run.jobs)


def test_the_verdicts_and_the_margin():
    run = drawn({"best": 0.8, "near": 0.7995, "far": 0.79}, noise=0.0002)
    assert table(run)["verdict"].tolist() == ["leader", "tied", "behind"]
    assert table(run, margin=0.02)["verdict"].tolist() == ["leader", "tied", "tied"]
    assert "tied" not in table(run, margin=0)["verdict"].tolist()


def test_an_unclear_row_says_what_would_settle_it():
    notes = table(drawn({"best": 0.8, "twin": 0.8, "worse": 0.785}, repeats=1, seed=5))["note"]
    assert "too few rows for any number" in notes.iloc[1]
    assert notes.str.fullmatch(r"is unclear: about \d more repeats?\.")["worse"]


@pytest.mark.parametrize("settle", [False, True])
def test_the_best_of_many_equal_adapters_is_rarely_called_behind(settle):
    runs = (drawn(dict.fromkeys("abcdefgh", 0.8), seed=seed) for seed in range(40))
    boards = [standings.boards(settled(run) if settle else run)[0] for run in runs]
    assert np.mean([pair.verdict == "behind" for board in boards for pair in board.against_leader.values()]) <= 0.05


def test_settling_stops_each_row_once_its_verdict_is_in():
    run = settled(drawn({"best": 0.8, "close": 0.788, "hopeless": 0.5}))
    rows = table(run)
    assert rows["verdict"].tolist() == ["leader", "behind", "behind"]
    assert 5 >= rows["repeats"]["best"] == rows["repeats"]["close"] > rows["repeats"]["hopeless"] == 1
    assert "Stopped after 1 repeat, as it is behind: hopeless." in run.leaderboard() and run.finished


def test_settling_does_not_depend_on_the_order_in_which_jobs_end():
    run, random = drawn({"a": 0.8, "b": 0.797, "c": 0.79, "d": 0.7}), np.random.RandomState(0)
    meta, done = settled(run).meta, []
    while awaited := sorted((progress := settling.replay(meta, "d0", 9.0, done)).awaited):
        chosen = awaited[random.randint(len(awaited))]
        done += [job for job in run.jobs if (job.adapter, job.repeat) == chosen]
        assert Run(run.folder, replace(meta, stops=progress.stops), done).leaderboard()
    assert progress.stops == meta.stops and len(done) == sum(stop.repeats for stop in meta.stops) < 20


def test_small_wins_on_every_dataset_add_up():
    run = drawn({"a": 0.805, "b": 0.8}, repeats=3, datasets=8, seed=1)
    assert table(run)["verdict"]["b"].tolist().count("behind") <= 2
    rows = table(run, summary=True)
    assert rows["verdict"].tolist() == ["leader", "behind"]
    for figure in ("mean_rank", "win_rate", "elo", "improvability"):
        assert ((rows[f"{figure}_low"] <= rows[figure]) & (rows[figure] <= rows[f"{figure}_high"])).all()


def test_the_pooled_figures_agree_with_their_definitions():
    run = drawn({"a": 0.805, "b": 0.8, "c": 0.798}, noise=0.01, datasets=12)
    (summary,), rows = summaries(standings.boards(run)), table(run, summary=True).sort_index()
    errors = 1 - run.scores.pivot(index=["dataset", "repeat"], columns="adapter", values="auc")
    ranks = errors.groupby("dataset").mean().rank(axis=1)
    assert rows["mean_rank"].tolist() == pytest.approx(ranks.mean().tolist(), abs=1e-5)
    assert rows["win_rate"].tolist() == pytest.approx(((3 - errors.rank(axis=1).mean()) / 2).tolist(), abs=1e-5)
    improvability = (1 - errors.rdiv(errors.min(axis=1), axis=0)).mean()
    assert rows["improvability"].tolist() == pytest.approx(improvability.tolist(), abs=1e-5)
    # At Bradley and Terry's optimum, each adapter wins as often as its rating expects.
    expected = [
        np.mean([1 / (1 + 10 ** ((rows["elo"][b] - rows["elo"][a]) / 400)) for b in "abc" if b != a]) for a in "abc"
    ]
    assert rows["win_rate"].tolist() == pytest.approx(expected, abs=0.002)
    assert summary.critical_difference == pytest.approx(2.343 * math.sqrt(3 * 4 / 6 / 12), abs=0.001)
    assert summary.friedman == pytest.approx(stats.friedmanchisquare(*ranks.T.to_numpy()).pvalue)


def test_with_many_datasets_the_report_has_a_critical_difference_diagram():
    Path("out").mkdir()
    page = report.write(drawn({"a": 0.81, "b": 0.8}, datasets=10, repeats=1)).read_text()
    assert "critical difference 0.62" in page and "judged by these 10 datasets, a is best" in page
    assert cliques([1, 1.5, 2.2, 4], 1) == [(0, 1), (1, 2)]


def test_an_adapter_that_skips_a_dataset_stays_in_the_summary_and_gains_nothing_by_it():
    run = drawn({"shy": 0.9, "steady": 0.8}, datasets=3)
    for job in (job for job in run.jobs if job.row == ("d0", 9.0, "shy")):
        job.status, job.scores = Status.SKIPPED, {}
    rows = table(run, summary=True)
    assert rows.loc["shy", ["mean_rank", "datasets_missed"]].tolist() == pytest.approx([4 / 3, 1], abs=1e-5)
    assert rows["verdict"]["steady"] == "leader"
    assert "§ shy is not ranked on d0" in run.leaderboard()


def test_the_answer_comes_first():
    truth = {"flaml": 0.8, "h2o": 0.7995, "logistic": 0.75, "rda": 0.7}
    assert answer(drawn(truth, 0.0002, seconds={"h2o": 2})) == (
        "The answer at 9 s On d0, flaml is best, with AUC 0.8001±0.0003. That is 0.0501±0.0003 better than logistic, "
        "the best simple baseline. h2o is as good, and fits in 2.0 s instead of 9.0."
    )


@pytest.mark.parametrize("repeats", [1, 2])
def test_compare_calls_a_collapse_worse_from_few_repeats(repeats):
    before, same, after = (drawn({"a": auc}, repeats=repeats, seed=seed) for seed, auc in enumerate((0.8, 0.8, 0.6)))
    assert harness.compare(before, after).rows["verdict"].item() == "worse"
    assert harness.compare(before, same).status == (3 if repeats == 1 else 0)


def answer(run, **options):
    return " ".join(run.leaderboard(**options).split("## ")[1].split())


def without_scores(run, status, chosen):
    for job in filter(chosen, run.jobs):
        job.status, job.scores, job.jackknife = status, {}, ""
    return run


def test_a_gain_over_the_baseline_is_claimed_only_if_it_is_shown():
    close = {"flaml": 0.8002, "logistic": 0.8, "rda": 0.7999}
    assert "nothing that matters over logistic" in (tied := answer(drawn(close, 0.00005)))
    assert "logistic and rda are as good." in tied
    assert "is not certain" in answer(drawn({"flaml": 0.8, "logistic": 0.799}, repeats=1))


def test_the_answer_across_datasets_names_who_is_as_good_and_quicker():
    run = drawn({"a": 0.8005, "b": 0.8}, 0.0001, datasets=6, seconds={"b": 0.001})
    assert "b is as good on every dataset, and fits in under 0.01 s instead of 9.0." in answer(run)


def test_an_adapter_that_skips_a_dataset_is_not_tied_across_them():
    run = drawn({"a": 0.8, "shy": 0.8}, 0.0001, datasets=2)
    without_scores(run, Status.SKIPPED, lambda job: job.row == ("d0", 9.0, "shy"))
    assert table(run, summary=True)["verdict"]["shy"] != "tied"


def test_the_summary_owns_up_to_failures():
    run = drawn({"a": 0.9, "b": 0.6, "broken": 0.9}, datasets=2)
    without_scores(run, Status.ERROR, lambda job: job.adapter == "broken" or job.key == ("d0", "a", 9.0, 1))
    assert table(run, summary=True)["verdict"]["broken"] == "failed"
    assert "It had failures on d0." in answer(run) and "§ a failed on d0." in run.leaderboard()
    assert "leads" not in answer(without_scores(run, Status.ERROR, lambda job: True))


def test_one_failed_repeat_leaves_the_summary_its_intervals():
    run = drawn({"a": 0.9, "b": 0.6}, datasets=2, repeats=1)
    without_scores(run, Status.ERROR, lambda job: job.row == ("d0", 9.0, "b"))
    assert table(run, summary=True)["mean_rank_low"].notna().all()


def test_a_run_of_one_real_dataset_and_many_simulations_has_an_answer():
    run = drawn({"a": 0.9, "b": 0.6}, datasets=6, repeats=1)
    for info in list(run.meta.datasets.values())[1:]:
        info.simulated = True
    assert "On d0, a is best" in answer(run)


@pytest.mark.parametrize(("margin", "verdict"), [(0.00001, "unclear"), (0.002, "tied")])
def test_two_perfect_scores_are_tied_only_if_a_row_weighs_less_than_the_margin(margin, verdict):
    rows = table(drawn({"a": 1, "b": 1}, noise=0), margin=margin)
    assert rows["verdict"]["b"] == verdict and rows["auc_ci"]["a"] > 0
    assert table(drawn({"a": 0.8, "b": 0.8}, noise=0), margin=margin)["verdict"]["b"] == "tied"


def test_a_settled_run_that_is_judged_anew_contradicts_nothing():
    run = settled(drawn({"best": 0.8, "close": 0.788, "c": 0.5, "d": 0.5}))
    assert "as each is behind" in run.leaderboard() and "differ from the verdicts" in run.leaderboard(margin=0.05)
    next(job for job in run.jobs if job.adapter == "c").scores["auc"] = 0.99
    assert table(run)["verdict"]["c"] == "unclear"
    assert "best leads" in answer(run) and "c scores better where both ran, but stopped after 1 repeat." in answer(run)


def test_given_folds_are_not_blamed_on_the_number_of_rows():
    run = drawn({"a": 0.8, "b": 0.8})
    run.meta.datasets["d0"].most_repeats = 5
    assert "(needs more data than its 5 possible splits)" in answer(run)
