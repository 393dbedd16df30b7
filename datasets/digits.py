"""Which of ten digits is in an 8 by 8 image? Handwritten digits, which come with scikit-learn."""

import pandas as pd
from sklearn.datasets import load_digits

from harness import Dataset


def load() -> Dataset:
    data = load_digits(as_frame=True)
    return Dataset(
        X=data.data,
        y=data.target,
        copies=pd.util.hash_pandas_object(data.data, index=False),
        source="UCI Optical Recognition of Handwritten Digits, from scikit-learn",
    )
