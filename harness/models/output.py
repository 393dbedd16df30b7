"""A model's predictions for new rows, as the table that `predict` gives."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.data.new_rows import NewRows
from harness.data.original import typed_classes
from harness.models import scores
from harness.models.outline import Outline
from harness.tables.options import TableOptions
from harness.text import id_column_names


@dataclass(frozen=True, eq=False)
class Predicted:
    outline: Outline
    new: NewRows
    #: The options that were given for the new rows.
    options: TableOptions
    #: A number for each row, or a probability for each row and class.
    values: np.ndarray
    threshold: float | None

    def table(self, typed: bool, without_ids: Iterable[object] = ()) -> pd.DataFrame:
        """The id columns, and then the predictions. Unless it is `typed`, ids and labels are text."""
        columns = self._class_columns(typed) if self.outline.classes else {"prediction": self.values}
        ids = self.new.typed_ids if typed else self.new.ids
        ids = ids.drop(columns=ids.columns.intersection(list(without_ids)))
        return pd.concat([ids.set_axis(id_column_names(list(ids), columns), axis=1), pd.DataFrame(columns)], axis=1)

    def scored(self) -> scores.Scored | None:
        """The scores on the rows that have a label, or None if none has."""
        return scores.of_new_rows(self.outline, self.new, self.options, self.values, self.threshold)

    def _class_columns(self, typed: bool) -> dict[str, np.ndarray]:
        """Each class's probability, and a rank within each list or a label."""
        classes, lists = self.outline.classes, self.new.lists
        columns = {f"probability_{label}": self.values[:, code] for code, label in enumerate(classes)}
        if lists is not None:
            # 1 for the likeliest positive of each list. Tied rows keep their order.
            by_list = pd.Series(self.values[:, -1]).groupby(lists)
            columns["rank"] = by_list.rank(method="first", ascending=False).to_numpy(int)
        if lists is None or self.threshold is not None:
            labels = typed_classes(classes) if typed else np.array(classes, dtype=object)
            columns["label"] = labels[scores.called(self.values, self.threshold)]
        return columns
