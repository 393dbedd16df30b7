"""Which news article of an impression gets the click? Ekstra Bladet's EB-NeRD demo."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from harness import Dataset, UserError
from harness.data import Archive, Unavailable
from harness.data.download import offline

ARCHIVE = Archive(
    "https://ebnerd-dataset.s3.eu-west-1.amazonaws.com/ebnerd_demo.zip",
    {
        "train/behaviors.parquet": "61f77f410fe206d6194f1c11486cef27ff57fbb0a4732786b5b3b5fe1bf66e66",
        "validation/behaviors.parquet": "d7ae13ac868fe18e97d2cc56604e6f616d7b5830b93365a2f5bb5f93848c44cf",
    },
)
TERMS = "EB-NeRD comes under Ekstra Bladet's own terms: read them at https://recsys.eb.dk before you use it."
#: Our name for each category, to the file's. Reading times and scroll depths are known only afterwards.
CONTEXT = {
    "page": "article_id",
    "user": "user_id",
    "device": "device_type",
    "signed_in": "is_sso_user",
    "subscriber": "is_subscriber",
    "gender": "gender",
    "age": "age",
    "postcode": "postcode",
}
IMPRESSIONS = 50_080


def missing(folder: Path) -> str | None:
    remedy = ARCHIVE.missing(folder)
    return remedy and f"{remedy} {TERMS}"


def load(folder: Path) -> Dataset:
    if remedy := missing(folder):
        if offline():
            raise Unavailable(remedy)
        print(TERMS, file=sys.stderr)
    paths = ARCHIVE.fetch(folder)
    log = pd.concat(map(_read, paths), ignore_index=True)

    shown, clicked = log["article_ids_inview"], log["article_ids_clicked"]
    impression = np.repeat(np.arange(len(log)), shown.map(len))
    time = log["impression_time"].dt
    setting = pd.DataFrame({ours: log[name] for ours, name in CONTEXT.items()})
    setting = setting.assign(day_segment=time.hour // 6, weekday=time.weekday).astype("category")
    setting["hour"] = time.hour + time.minute / 60
    X = setting.iloc[impression].reset_index(drop=True)
    X.insert(0, "article", pd.Categorical(np.concatenate(shown.tolist())))
    clicks = map(set, clicked)
    partial = f", partial copy ({len(log):,} of {IMPRESSIONS:,} impressions)" if len(log) < IMPRESSIONS else ""
    return Dataset(
        X=X,
        y=np.array([article in hits for row, hits in zip(shown, clicks, strict=True) for article in row], dtype=int),
        metric="map",
        lists=impression,
        # At random, training would show how often each of the test rows' articles was clicked on that very day.
        times=log["impression_time"].to_numpy()[impression],
        roles={"article": "item"} | dict.fromkeys(setting, "context"),
        source=f"EB-NeRD demo{partial}",
        notes=(TERMS,),
    )


def _read(path: Path) -> pd.DataFrame:
    needed = ["impression_time", "article_ids_inview", "article_ids_clicked"]
    try:
        log = parquet.read_table(path, columns=[*needed, *CONTEXT.values()]).to_pandas()
        if log[needed].isna().any(axis=None):
            raise ValueError("an impression lacks its time or its articles")
    except (pa.ArrowException, OSError, ValueError) as error:
        raise UserError(f"{path} is damaged. Delete it to download it again. ({str(error)[:100]})") from error
    return log
