"""What a call of `fit` is given, and how a kind of search means to go about it."""

import sys
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy
import sklearn

from sklearn_hpo.evaluation.rows import Data
from sklearn_hpo.evaluation.subsampling import Subsampler
from sklearn_hpo.evaluation.training import Training
from sklearn_hpo.journal.journal import Journal
from sklearn_hpo.schedulers.records import Outcome, Row, Scheduler
from sklearn_hpo.search.folds import Folds
from sklearn_hpo.sklearn_internals import MultimetricScorer, PassthroughScorer
from sklearn_hpo.space.space import Candidate, Space

# The settings of `sklearn.set_config` that can change a score.
SCORE_CONFIG = (
    "array_api_dispatch",
    "assume_finite",
    "enable_metadata_routing",
    "transform_output",
)


@dataclass(frozen=True)
class Problem:
    """The checked inputs of a search."""

    estimator: Any
    space: Space
    initial: list[Candidate]
    data: Data
    scorer: Any
    #: The metric that steers, where there may be several.
    objective: str | None

    def ingredients(self) -> dict[str, Any]:
        """Return what scores depend on, free of this package's own classes."""
        config = sklearn.get_config()
        versions = np.__version__, scipy.__version__, sklearn.__version__
        return {
            "libraries": (sys.version_info[:2], versions),
            "configuration": [config[name] for name in SCORE_CONFIG],
            "data": (self.data.X, self.data.y),
            "fit parameters": [
                sorted(params.items())
                for params in (self.data.fit_params, self.data.score_params)
            ],
            "estimator": self.estimator,
            "scorer": (_describe_scorer(self.scorer), self.objective),
            "space": [
                {
                    name: dimension.outline()
                    for name, dimension in branch.dimensions.items()
                }
                for branch in self.space.branches
            ]
            # Objects go by number in a journal, and one that two dicts share has one.
            + [labels for labels in self.space.choice_labels if "#" in labels],
        }


def _describe_scorer(scorer: Any) -> Any:
    if isinstance(scorer, MultimetricScorer):
        return {name: _describe_scorer(one) for name, one in scorer._scorers.items()}
    # That one holds the user's own estimator, which may be fitted in the meantime.
    return "score" if isinstance(scorer, PassthroughScorer) else scorer


@dataclass(frozen=True)
class Plan:
    """A scheduler, and what the rest of the search has to know of it."""

    scheduler: Scheduler
    folds: Folds
    #: How many rows are planned, if that is known.
    n_rows: int | None
    training: Training = field(default_factory=Training)
    subsampler: Subsampler | None = None
    #: Of each rung, rising. Empty where the search has no resource.
    resources: list[int] = field(default_factory=list)
    #: Whether a start of nothing but failures ends the search.
    gives_up: bool = True

    @property
    def max_resources(self) -> int | None:
        return max(self.resources, default=None)

    def completed_in(self, journal: Journal) -> dict[str, list[Outcome]]:
        """Return the outcomes of each setting that a journal has a complete row of."""
        return journal.complete_settings(len(self.folds), self.max_resources)

    def params(self, row: Row) -> dict[str, Any]:
        """Return a row's parameters, with its resource if that is one."""
        return {**row.candidate.params, **self.training.params(row.resource)}
