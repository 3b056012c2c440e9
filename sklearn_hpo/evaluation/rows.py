"""The rows that one fit trains on and is scored on."""

from dataclasses import dataclass
from typing import Any, Literal

from sklearn_hpo.evaluation.subsampling import Rows
from sklearn_hpo.sklearn_internals import check_method_params, safe_indexing, safe_split

type Part = Literal["train", "test"]


@dataclass(frozen=True)
class Data:
    """What the search was given to fit."""

    X: Any
    y: Any
    fit_params: dict[str, Any]
    score_params: dict[str, Any]


@dataclass(frozen=True)
class Split:
    """Rows of the data, cut on demand. Every call gives a fresh copy.

    X is cut for a given estimator, since a precomputed kernel loses columns too.
    """

    data: Data
    rows: dict[Part, Rows]

    def X(self, part: Part, estimator: Any) -> Any:
        columns = self.rows["train"]
        return safe_split(estimator, self.data.X, None, self.rows[part], columns)[0]

    def y(self, part: Part) -> Any:
        y = self.data.y
        return None if y is None else safe_indexing(y, self.rows[part])

    def fit_params(self) -> dict[str, Any]:
        return check_method_params(
            self.data.X, self.data.fit_params, self.rows["train"]
        )

    def score_params(self, part: Part) -> dict[str, Any]:
        return check_method_params(self.data.X, self.data.score_params, self.rows[part])
