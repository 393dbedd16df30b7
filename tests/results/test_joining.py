"""One leaderboard over several runs, one over many datasets, and a `Run` in a notebook."""

import io
import json
from pathlib import Path

import pandas as pd
import pytest
from msgspec.structs import replace

import harness
from harness import Run, UserError
from harness.results.store.folder import mark_used
from harness.results.store.schema import AdapterInfo, JobRow, ProvenanceInfo, SplitInfo, Status, Stop

TEMPLATE = Run.load(Path(__file__).with_name("format1")).meta
KNOWN = next(iter(TEMPLATE.datasets.values()))


def made(name, truth, datasets=("d",), repeats=3, budgets=(30.0,), cores=1, processor="Z80", code="", **info):
    """A saved run in which each adapter has about its true AUC. `info` changes what each dataset is said to be."""
    splits = [SplitInfo(f"{info.get('splitting')}{repeat}", 900, 100, 0, {"auc": 0.5}) for repeat in range(repeats)]
    plain = replace(
        KNOWN, metric="auc", metrics={"auc": KNOWN.metrics["auc"]}, splits=splits, warnings=[], simulated=False
    )
    meta = replace(
        TEMPLATE,
        settings=replace(TEMPLATE.settings, budget=list(budgets), cores=cores),
        datasets={one: replace(plain, **{"labels": one, "features": one} | info) for one in datasets},
        adapters=dict.fromkeys(truth, AdapterInfo({}, code, None, True, {})),
        provenance={processor: ProvenanceInfo("3.11", processor, None, {}, {}, {}, True)},
    )
    jobs = [
        JobRow(
            **dict(zip(("dataset", "budget", "adapter"), row, strict=True)),
            repeat=repeat,
            status=Status.OK if (auc := truth[row[2]]) else Status.ERROR,
            scores={"auc": auc + repeat * auc / 1000} if auc else {},
            provenance=processor,
            job=f"{name}-{repeat}",
        )
        for row in meta.planned_repeats()
        for repeat in range(repeats)
    ]
    Path(name).mkdir(parents=True)
    (run := Run(Path(name), meta, jobs)).save()
    return run


def published():
    """Two frameworks on two tasks, with ten folds at one hour and at four."""
    lines = [
        f"openml.org/t/{task},{dataset},{name},{hours}h8c,{fold},binary,{auc + fold / 100 + fold % 2 * auc / 1000},auc"
        for task, dataset in ((1, "credit"), (2, "churn"))
        for name, auc in (("big", 0.8), ("flaml", 0.6))
        for hours in (1, 4)
        for fold in range(10)
    ]
    Path("amlb.csv").write_text("\n".join(["id,task,framework,constraint,fold,type,result,metric", *lines]))
    return harness.import_results("amlb.csv", "amlb")


def verdicts(table):
    return table.set_index("adapter")["verdict"].fillna("").to_dict()


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("own", [0.9, 0.7])
def test_an_own_adapter_stands_among_published_ones_with_a_label_and_no_verdict(order, own, main):
    published(), made("mine", {"mine": own}, ["german"], repeats=2, openml_task=1)
    run = harness.load_run(*(names := ["mine", "amlb"][::order]))
    table = run.standings().query("table_budget == 3600 and dataset != 'churn'")
    assert verdicts(table) == {"mine": "", "big": "leader", "flaml": "behind"}
    assert set(table["repeats"]) == {2} and table.set_index("adapter")["auc"]["big"] == pytest.approx(0.8054)
    hour, four = (part for _, part in run.summary().groupby("table_budget"))
    assert (verdicts(hour), set(hour["datasets"]), set(four["adapter"])) == (verdicts(table), {1}, {"big", "flaml"})
    for options in ([], ["--summary"]):
        for format in ("markdown", "latex"):
            lines = main("leaderboard", *names, *options, "--format", format)[1].splitlines()
            rows = [line for line in lines if "no verdict" in line]
            assert rows and all("mine: 30 s, 1 core, Z80" in row for row in rows)
        rows = json.loads(main("leaderboard", *names, *options, "--format=json")[1])
        (row,) = (row for row in rows if row["adapter"] == "mine")
        assert [row[name] for name in ("budget", "cores", "processor", "verdict")] == [30, 1, "Z80", None]
    exported = pd.read_csv(io.StringIO(run.leaderboard("amlb"))).query("framework == 'mine'")
    assert exported[["constraint", "processor"]].drop_duplicates().values.tolist() == [["30s1c", "Z80"]]
    assert set(run.summary(budget=[30, 14400])["budget"]) == {30, 14400}


def test_published_rows_that_are_cut_to_two_folds_keep_the_spread_of_all_ten():
    amlb, mine = published(), made("mine", {"mine": 0.7}, ["credit"], repeats=2, openml_task=1)
    views = (
        run.standings(dataset="credit", budget=budgets)
        for run, budgets in ((amlb, 3600), (harness.load_run(mine, amlb), [30, 3600]))
    )
    ten, two = (view.set_index("adapter").loc["flaml", ["auc_ci", "difference_ci"]].astype(float) for view in views)
    assert two.tolist() == pytest.approx(list(ten * ((1 / 2 + 1 / 9) / (1 / 10 + 1 / 9)) ** 0.5), rel=0.02)


def test_a_comparison_with_an_import_tells_only_of_what_its_file_states():
    amlb = published()
    mine = made("mine", {"flaml": 0.7}, ["credit"], budgets=[3600.0], cores=8, openml_task=1)
    assert harness.compare(amlb, mine).differences[1:] == ["flaml: processor unstated → Z80."]
    with pytest.raises(harness.errors.CannotTell, match="leaderboard amlb other"):
        harness.compare(amlb, made("other", {"other": 0.7}, ["credit"], openml_task=1))


def test_a_task_is_not_called_missing_once_another_run_of_its_adapters_has_it():
    first = made("first", {"a": 0.8})
    first.meta.unavailable = {"openml:task/1": "The server is down."}
    for run, is_missing in ((made("later", {"a": 0.8}, ["e"], openml_task=1), False), (published(), True)):
        assert ("task/1" in harness.load_run(first, run).leaderboard()) == is_missing


@pytest.mark.parametrize("other", [{"budgets": [60.0]}, {"cores": 2}, {"processor": "6502"}], ids=str)
def test_adapters_that_were_run_one_at_a_time_are_judged_only_on_equal_terms(other):
    runs = [made("a", {"a": 0.8}), made("b", {"b": 0.6}), made("c", {"c": 0.9}, **other)]
    for view in (Run.standings, Run.summary):
        assert verdicts(view(harness.load_run(*runs))) == {"c": "", "a": "leader", "b": "behind"}
        assert verdicts(view(harness.load_run(*runs[1:]))) == {"c": "", "b": ""}
    assert "ran with" not in harness.load_run(*runs[:2]).leaderboard()
    assert "no two rows are on equal terms" in harness.load_run(*runs[1:]).leaderboard()


def test_a_row_of_a_run_on_several_processors_is_judged_by_its_own():
    cluster = made("cluster", {"a": 0.8, "b": 0.9})
    cluster.meta.provenance["6502"] = replace(cluster.meta.provenance["Z80"], processor="6502")
    for job in cluster.jobs_of("b"):
        job.provenance = "6502"
    joined = harness.load_run(cluster, made("c", {"c": 0.6}))
    assert verdicts(joined.standings()) == {"b": "", "a": "leader", "c": "behind"}


def test_datasets_that_were_run_one_at_a_time_give_the_summary_of_one_run():
    truth = {"a": 0.8, "b": 0.6}
    joined = harness.load_run(made("x/out", truth, ["x"]), made("y/out", truth, ["y"], processor="6502"))
    whole = made("whole", truth, ["x", "y"]).summary()
    assert joined.summary()[list(whole)].equals(whole)
    assert "y/out: at 30 s. Each job had 1 core" in joined.leaderboard()
    assert joined.folder_of(joined.jobs[-1]).run == Path("y/out") and joined.scores["run"].nunique() == 2
    with pytest.raises(UserError, match="cannot be saved"):
        joined.save()


def test_a_summary_is_of_the_datasets_that_all_its_adapters_ran_on():
    both, more = made("both", {"a": 0.8, "b": 0.9}, ["x", "y"]), made("more", {"a": 0.8}, ["z"])
    run = harness.load_run(both, more, made("apart", {"c": 0.8}, ["w"]))
    assert run.summary()[["adapter", "datasets"]].values.tolist() == [["b", 2], ["a", 2], ["c", 1]]
    assert "Left out, as b did not run there: z." in run.leaderboard()
    assert run.summary(without="b,c")["datasets"].tolist() == [3]


def test_adapters_of_one_name_are_neither_mixed_nor_dropped():
    first = made("first", {"flaml": 0.8})
    assert set(harness.load_run(first, made("again", {"flaml": 0.7})).scores["adapter"]) == {
        "flaml [first]",
        "flaml [again]",
    }
    edited = harness.load_run(first, made("edited", {"flaml": 0.7}, ["e"], code="new"))
    assert list(edited.meta.adapters) == ["flaml [first]", "flaml [edited]"] and "Kept apart" in edited.leaderboard()
    budgets = made("mine", {"flaml": 0.7}, ["credit"], budgets=[10.0, 30.0], openml_task=1)
    names = set(harness.load_run(budgets, published()).meta.adapters)
    assert names == {"flaml [mine, 10 s]", "flaml [mine, 30 s]", "flaml [amlb]", "big"}


def test_the_same_jobs_count_once(main):
    run = made("a", {"a": 0.8, "b": 0.6})
    assert main("leaderboard", "a", "./a")[1] == run.leaderboard()
    longer = made("b", {"a": 0.8}, repeats=4)
    for job in longer.jobs:
        job.job = job.job.replace("b", "a")
    joined = harness.load_run(run, longer)
    assert (list(joined.meta.adapters), len(joined.jobs), joined.finished) == (["a", "b"], 7, True)
    assert "counted once: 3 jobs" in joined.leaderboard()


@pytest.mark.parametrize(
    ("other", "why"), [({"labels": "other"}, "their labels differ"), ({"splitting": "other"}, "their splits differ")]
)
def test_datasets_of_one_name_are_kept_apart_unless_their_labels_and_splits_match(other, why):
    run = harness.load_run(made("a", {"a": 0.8}), made("b", {"b": 0.6}, **other))
    assert run.standings()[["dataset", "adapter"]].values.tolist() == [["d [a]", "a"], ["d [b]", "b"]]
    assert why in run.leaderboard()


def test_a_name_is_no_proof_of_an_openml_task():
    amlb = published()
    assert "credit-9" in harness.load_run(amlb, made("a", {"a": 0.8}, ["credit"], openml_task=9)).meta.datasets
    assert "credit [b]" in harness.load_run(amlb, made("b", {"b": 0.8}, ["credit"])).meta.datasets


def test_a_row_that_stopped_before_the_shared_splits_is_not_ranked():
    run = made("mine", {"mine": 0.9}, ["credit"], repeats=1, openml_task=1)
    run.meta.stops = [Stop("credit", 30.0, "mine", 1, "it failed")]
    later = published()
    later = Run(later.folder, later.meta, [job for job in later.jobs if job.repeat])
    rows = harness.load_run(run, later).standings(dataset="credit").set_index("adapter")
    assert (rows["note"]["mine"], set(rows["repeats"].dropna())) == ("shares no split", {9})


def test_other_features_are_joined_with_a_warning():
    run = harness.load_run(made("a", {"a": 0.8}), made("b", {"b": 0.6}, features="fewer"))
    assert run.standings()["note"].tolist() == ["The features differ between a, b."] * 2


def test_with_many_datasets_the_summary_comes_first_and_nothing_is_hidden():
    run = made("many", {"a": 0.8, "broken": None}, [f"d{n}" for n in range(10)], repeats=1)
    run.meta.datasets["d3"].warnings = ["A column leaks."]
    run.meta.unavailable = {"openml:task/5": "The server is down."}

    def headings(**options):
        return [line[3:].split(":")[0] for line in run.leaderboard(**options).splitlines() if line.startswith("## ")]

    assert headings() == ["The answer at 30 s", "Summary", "Failures and warnings", "Method"]
    assert headings(dataset="all")[1:4] == ["Summary", "Failures and warnings", "d0"]
    assert headings(dataset="d3,d7")[1:4] == ["d3", "d7", "Summary"]
    text = " ".join(run.leaderboard().split())
    assert all(one in text for one in ("10 of 10 | 10 error", "d3: A column leaks.", "task/5. The server is down."))
    assert len(run.standings()) == 20


@pytest.mark.parametrize(
    ("part", "named"),
    [
        ({"dataset": "e"}, "Unknown dataset 'e'"),
        ({"task": "regression"}, "no result for this choice"),
        ({"without": "a"}, "no result for this choice"),
        ({"budget": 60}, "Unknown budget '60'"),
        ({"adapter": "a"}, "Did you mean 'adapters'"),
    ],
    ids=range(5),
)
def test_a_choice_of_nothing_is_refused(part, named):
    with pytest.raises(UserError, match=named):
        made("a", {"a": 0.8}).summary(**part)


def test_a_run_in_a_notebook():
    run = made("out", {"<script>": 0.8, "b": None}, ["<i>", "e"])
    assert repr(run) == "<Run out: 2 datasets, 2 adapters, 12 jobs, 6 failed>"
    page = run._repr_html_()
    assert page.count("<table>") == 3 and "&lt;script&gt;" in page and "<script>" not in page and "<i>" not in page
    for frame, summary in ((run.standings(), False), (run.summary(), True)):
        assert frame.to_csv(index=False) == run.leaderboard("csv", summary=summary)


def test_equal_means_share_a_rank_in_the_table_as_in_the_summary():
    run = made("mine", {"a": 0.8, "b": 0.8})
    for job, auc in zip(run.jobs, (0.1, 0.7, 0.3, 0.3, 0.1, 0.7), strict=True):
        job.scores = {"auc": auc}
    assert list(run.standings()["rank"]) == list(run.summary()["mean_rank"]) == [1.5, 1.5]


@pytest.mark.parametrize(("moved", "warned"), [([2], True), ([2, 5], False)])
def test_a_split_whose_jobs_ran_on_two_processors_is_warned_of_wherever_verdicts_are(moved, warned):
    run = made("mine", {"a": 0.9, "b": 0.6})
    run.meta.provenance["other"] = replace(run.meta.provenance["Z80"], processor="6502")
    for place in moved:
        run.jobs[place].provenance = "other"
    assert list(run.standings()["note"].str.contains("different processors (6502; Z80)", regex=False)) == [warned] * 2
    assert ("Read the warnings" in " ".join(run.leaderboard().split())) == warned
    assert ("warnings about d." in run.leaderboard(summary=True)) == warned


def test_the_default_run_is_named_if_none_was_made_here_and_is_else_the_last_one_used(main):
    made("results/a", {"first": 0.9}), (later := made("results/b", {"second": 0.9}))
    later.meta.started = "2999"
    later.save()
    _, out, err = main("leaderboard")
    assert "second" in out and "No run was made here, so this is results/b" in err and "results/a" in err
    Path("results/a/jobs").mkdir()
    mark_used(Path("results/a"))
    Path("results/b/run.json").write_text("<<<<<<< HEAD")
    status, out, err = main("leaderboard")
    assert (status, err) == (0, "Run: results/a\n") and "first" in out
