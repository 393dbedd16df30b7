import numpy as np
import pytest
from helpers import load_new

from harness import UserError
from harness.data.sources import load

HOUR = 3_600_000
DATADAYS = {
    "click_train.csv": "displayId,adId,clicked\n2,7,0\n2,007,1\n1,7,1\n1,9,0\n",
    "click_test.csv": "displayId,adId\n03,8\n03,7\n",
    "event.csv": "displayId,timestamp,pageId,widgetId,userId,device,OS,browser\n"
    f"0,{5 * HOUR},1,1,1,1,1,1\n1,{11 * HOUR - 1},10,1,5,1,2,3\n2,{36 * HOUR},11,2,6,1,2,3\n"
    f"03,{35 * HOUR},10,1,5,1,2,3\n",
    "ad.csv": "adId,campaignId,advertiserId\n7,71,1\n7,70,1\n007,72,2\n8,72,2\n",
    "page.csv": "pageId,website,publisher\n10,3,4\n11,5,\n",
    "page_topic.csv": "pageId,topicId,confidence\n10,1,9e-3\n10,2,0.5\n11,4,0.3\n11,3,0.3\n",
}
OUTBRAIN = {
    "clicks_train.csv": "display_id,ad_id,clicked\n1,7,0\n1,8,1\n2,7,1\n2,8,0\n",
    "events.csv": "display_id,uuid,document_id,timestamp,platform,geo_location\n"
    f"1,ab,10,0,\\N,US>CA\n2,cd,11,{19 * HOUR},2,GB\n",
    "promoted_content.csv": "ad_id,document_id,campaign_id,advertiser_id\n7,11,1,1\n8,10,2,2\n",
    "documents_meta.csv": "document_id,source_id,publisher_id,publish_time\n10,100,1,\n11,110,1,2016-06-05 00:00:00\n",
    "documents_topics.csv": "document_id,topic_id,confidence_level\n10,5,0.1\n10,6,0.2\n",
}


@pytest.fixture
def place(tmp_path, monkeypatch):
    folder = tmp_path / "it's [data]" / "ctr"
    folder.mkdir(parents=True)
    monkeypatch.setenv("HARNESS_DATA", str(folder.parent))

    def place(files):
        for name, text in files.items():
            (folder / name).write_text(text)
        return folder

    return place


def cells(X):
    return {name: " ".join(column.astype(object).fillna("?")) for name, column in X.items()}


def test_datadays_layout(place):
    place(DATADAYS)
    task = load("ctr")
    assert cells(task.X) == {
        **{"ad": "7 007 7 9", "campaign": "70 72 70 ?", "advertiser": "1 2 1 ?", "day_segment": "1 1 0 0"},
        **{"page": "11 11 10 10", "widget": "2 2 1 1", "user": "6 6 5 5", "device": "1 1 1 1", "os": "2 2 2 2"},
        **{"browser": "3 3 3 3", "website": "5 5 3 3", "publisher": "? ? 4 4", "topic": "3 3 2 2"},
    }
    assert (task.y.tolist(), task.rows.lists.tolist(), task.rows.groups.tolist()) == (
        [0, 1, 1, 0],
        [0, 0, 1, 1],
        [0, 0, 1, 1],
    )
    assert [name for name, role in task.roles.items() if role == "item"] == ["ad", "campaign", "advertiser"]
    assert "ad.csv repeats 1 of its keys" in task.notes[0] and "no entry in ad.csv" in task.notes[1]


def test_outbrain_layout_tells_the_page_from_the_landing_page(place):
    place({name: text.replace("\n", "\r\n") for name, text in OUTBRAIN.items()})
    task = load("ctr")
    expected = {"page": "10 10 11 11", "landing_page": "11 10 11 10", "website": "100 100 110 110"}
    expected |= {"topic": "6 6 ? ?", "device": "? ? 2 2", "day_segment": "0 0 3 3"}
    assert cells(task.X[list(expected)]) == expected
    assert (task.roles["landing_page"], task.roles["page"]) == ("item", "context")


def test_rows_to_rank_get_the_same_joins_and_clock(place):
    folder = place(DATADAYS)
    task = load("ctr")
    new = load_new("ctr", task, folder / "click_test.csv")
    ids, X, lists = new.ids, new.X, new.lists
    assert ids.to_dict("list") == {"displayId": ["03", "03"], "adId": ["8", "7"]}
    assert X.dtypes.equals(task.X.dtypes) and lists.tolist() == [0, 0]
    expected = {"ad": "? 7", "campaign": "72 70", "day_segment": "1 1", "topic": "2 2"}
    assert cells(X[list(expected)]) == expected


def test_a_sample_is_seeded_and_of_whole_displays(place):
    rows = "".join(f"{display},{display}-{ad},{int(ad == 0)}\n" for ad in range(4) for display in range(1000))
    place({"clicks_train.csv": "display_id,ad_id,clicked\n" + rows})
    task = load("ctr:rows=1000")
    assert 850 < len(task.y) < 1150 and set(np.bincount(task.rows.lists)) == {4}
    assert "from 4,000 rows" in task.source and "rows=none" in task.notes[-1]
    assert task.features_fingerprint == load("ctr:rows=1000").features_fingerprint
    assert task.features_fingerprint != load("ctr:rows=1000,seed=1").features_fingerprint
    assert len(load("ctr:rows=none").y) == 4000


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("click_train.csv", "displayId,adId\n1,2\n", "lacks the column 'clicked'"),
        ("click_train.csv", "displayId,adId,clicked\n", "No rows"),
        ("click_train.csv", DATADAYS["click_train.csv"] + "3,4", r"Line: 6.*click_train\.csv"),
        ("click_train.csv", DATADAYS["click_train.csv"] + "3,4,\n", "empty cells"),
        ("click_train.csv", DATADAYS["click_train.csv"] + "3,4,2\n", "0 or 1"),
        ("clicks_train.csv", "", "both"),
        ("ad.csv", "adId,campaignId,advertiserId\n7.0,1,1\n", "No adId of the clicks"),
        ("event.csv", DATADAYS["event.csv"] + "4,noon,1,1,1,1,1,1\n", "noon"),
    ],
)
def test_damaged_tables(place, name, text, cause):
    place(DATADAYS | {name: text})
    with pytest.raises(UserError, match=cause):
        load("ctr")
