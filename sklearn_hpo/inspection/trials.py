"""The rows of `cv_results_` as arrays, each with its place in the space."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from sklearn_hpo.evaluation.subsampling import Rows
from sklearn_hpo.schedulers.records import SCORED
from sklearn_hpo.space.dimensions import Array
from sklearn_hpo.space.space import Space


@dataclass(frozen=True)
class Placement:
    """The rows of one branch, and their points: a column for each free dimension."""

    rows: Rows
    points: Array


class Trials:
    """What a fitted search tried, and how well each row did."""

    def __init__(self, search: Any) -> None:
        check_is_fitted(search, "cv_results_")
        if not hasattr(search, "objective_"):
            raise TypeError(
                "Expected one of sklearn_hpo's searches, such as BayesSearchCV. "
                f"Got a {type(search).__name__}."
            )
        self.results = search.cv_results_
        self.space = Space(search.param_distributions)
        self.objective: str = search.objective_
        self.params: list[dict[str, Any]] = self.results["params"]
        self.status = np.asarray(self.results["status"])
        self.winner: int | None = getattr(search, "best_index_", None)
        self._n_folds: int = search.n_splits_
        #: Whether rows are a candidate's rungs, as in Hyperband.
        self.has_rungs = "n_resources" in self.results
        #: The objective, as if every row had run every fold. NaN where it failed.
        self.scores = self._fold_adjusted_scores()

    def _fold_adjusted_scores(self) -> Array:
        means = np.array(self.results[f"mean_test_{self.objective}"], dtype=float)
        measured = np.isin(self.status, SCORED)
        means[~(measured & np.isfinite(means))] = np.nan
        complete = (self.status == "complete") & ~np.isnan(means)
        partial = (self.results["n_splits_evaluated"] < self._n_folds) & ~np.isnan(
            means
        )
        if complete.any() and partial.any():
            # Rows have run different folds, and some folds are easier.
            keys = (f"split{k}_test_{self.objective}" for k in range(self._n_folds))
            folds = np.column_stack([self.results[key] for key in keys])
            offsets = np.median(folds[complete] - means[complete, None], axis=0)
            adjusted = folds[partial] - offsets + offsets.mean()
            means[partial] = np.nanmean(adjusted, axis=1)
            pruned = self.status == "pruned"
            means[pruned] = np.minimum(means[pruned], means[complete].max())
        return means

    @cached_property
    def final_rows(self) -> Rows:
        """One row for each candidate: that of its highest rung."""
        if not self.has_rungs:
            return np.arange(len(self.params))
        order = np.argsort(self.results["n_resources"], kind="stable")
        last = dict(zip(self.results["candidate"][order], order, strict=True))
        return np.sort(list(last.values()))

    @cached_property
    def placements(self) -> list[Placement]:
        """Where the final rows lie, for each branch of the space."""
        searched = {name for b in self.space.branches for name in b.dimensions}
        unplaced = self.final_rows
        placements = []
        for branch in self.space.branches:
            names = branch.dimensions.keys()
            rows = unplaced[
                [self.params[i].keys() & searched == names for i in unplaced]
            ]
            units = np.empty((len(rows), len(names)))
            for column, (name, dimension) in enumerate(branch.dimensions.items()):
                units[:, column] = dimension.locate_own(self.values(name, rows))
            inside = ~np.isnan(units).any(axis=1)
            free = [name in branch.free for name in names]
            placements.append(Placement(rows[inside], units[inside][:, free]))
            unplaced = np.setdiff1d(unplaced, rows[inside])
        if len(unplaced):
            raise ValueError(
                f"The search tried {self.params[unplaced[0]]}, which is not in its "
                "param_distributions. Either the space was changed after the fit, or "
                "an object's `rvs` ignores its random_state."
            )
        return placements

    def values(self, name: str, rows: Rows) -> list[Any]:
        """Return a parameter's value in each of `rows`."""
        return [self.params[row][name] for row in rows]
