"""Is a breast tumour malignant? Wisconsin Diagnostic Breast Cancer, which comes with scikit-learn."""

import pandas as pd
from sklearn.datasets import load_breast_cancer

from harness import Dataset


def load() -> Dataset:
    data = load_breast_cancer(as_frame=True)
    return Dataset(
        X=data.data,
        y=data.target_names[data.target],
        positive="malignant",
        copies=pd.util.hash_pandas_object(data.data, index=False),
        source="UCI Breast Cancer Wisconsin (Diagnostic), from scikit-learn",
    )
