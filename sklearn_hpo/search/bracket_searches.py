"""The searches that run brackets: `HyperbandSearchCV` and `BOHBSearchCV`."""

from abc import abstractmethod
from collections.abc import Iterable
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np

from sklearn_hpo.samplers.acquisition import log_expected_improvement
from sklearn_hpo.samplers.bayes import BayesSampler
from sklearn_hpo.samplers.proposer import Proposer
from sklearn_hpo.schedulers.brackets import (
    Rung,
    bracket_table,
    n_candidates_in,
    only_bracket,
    resource_levels,
    with_at_least,
)
from sklearn_hpo.schedulers.hyperband import Hyperband
from sklearn_hpo.schedulers.records import Row, StopReason
from sklearn_hpo.search.base import COUNT, ScheduledSearchCV
from sklearn_hpo.search.docstrings import fill_docstring
from sklearn_hpo.search.failures import MAX_OPENING_FAILURES
from sklearn_hpo.search.folds import Folds
from sklearn_hpo.search.opening import first_guesses, opening_size
from sklearn_hpo.search.problem import Plan, Problem
from sklearn_hpo.search.resources import resolve_resource
from sklearn_hpo.sklearn_internals import Interval, StrOptions
from sklearn_hpo.space.space import Candidate, Space
from sklearn_hpo.warning import warn

# The fewest candidates in a cycle on rungs that "auto" has picked. For one rung the
# paper's formula gives 1 and for two 5, which lose to random search's default of 10.
MIN_CANDIDATES = 15

BRACKET_PARAMETERS = """\
resource : str, default="n_samples"
    What weak candidates get less of: "n_samples" for training rows, "epochs" for
    calls of `partial_fit`, or the name of an integer parameter such as "n_estimators".

min_resources : int or "auto", default="auto"
    The least resource that a fit gets. "auto" picks a rung that still says something
    about the full fit, and sees to it that a cycle has 15 candidates or more. A small
    grid starts high enough for 3 settings to reach the full resource.

max_resources : int or "auto", default="auto"
    The resource of the last rung, from which the winner comes. "auto" is every
    training row, the parameter's value in the estimator or, for epochs, the
    estimator's `max_iter` up to 100, or up to 1,000 for an MLP on small data. With
    fewer than all the rows, `best_score_` is a score on that many, though the refit
    takes them all.

factor : int, default=3
    Each rung has this many times the resource of the one before, and this many times
    fewer candidates.

n_cycles : int or None, default=1
    How many times to run all the brackets. With None the search runs until a finite
    space or the `time_budget` runs out.

racing : bool or "auto", default="auto"
    Whether to save folds: a small rung runs only some of them, and on the full resource
    a candidate that is clearly worse is stopped. "auto" does, unless the winner is
    chosen by a callable `refit` or by a metric other than the objective."""

BRACKET_ATTRIBUTES = """\
n_resources_ : list of int
    Each resource that was used, rising. `cv_results_` has a row for each candidate
    and rung, and the further columns `candidate`, `bracket`, `iter` and `n_resources`.

n_candidates_ : list of int
    How many candidates were trained with each of `n_resources_`, in all brackets.

min_resources_ : int
    The resource of the lowest rung of the schedule.

max_resources_ : int
    The resource of the highest."""


class BracketSearchCV(ScheduledSearchCV):
    """A search that gives most candidates a small resource."""

    _parameter_constraints: dict = {
        **ScheduledSearchCV._parameter_constraints,
        "resource": [str],
        "min_resources": [COUNT, StrOptions({"auto"})],
        "max_resources": [COUNT, StrOptions({"auto"})],
        "factor": [Interval(Integral, 2, None, closed="left")],
        "n_cycles": [COUNT, None],
    }

    resource: str
    min_resources: int | str
    max_resources: int | str
    factor: int
    n_cycles: int | None

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any,
        *,
        resource: str = "n_samples",
        min_resources: int | str = "auto",
        max_resources: int | str = "auto",
        factor: int = 3,
        n_cycles: int | None = 1,
        racing: bool | str = "auto",
        scoring: Any = None,
        objective: str | None = None,
        cv: Any = None,
        refit: Any = True,
        initial_params: Any = None,
        n_jobs: int | None = None,
        n_points: int = 4,
        time_budget: float | None = None,
        fit_timeout: float | None = None,
        checkpoint: Any = None,
        warm_start: bool = False,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self._store(locals())

    @abstractmethod
    def _proposer(
        self, space: Space, seed: int, opening: Iterable[Candidate], first: list[Rung]
    ) -> Proposer:
        """Return the source of candidates. `first` is the first bracket."""

    def _resource_name(self) -> str:
        return self.resource

    def _plan(self, problem: Problem, folds: Folds, seed: int) -> Plan:
        space, factor = problem.space, int(self.factor)
        if self.n_cycles is None and self.time_budget is None and space.size == np.inf:
            raise ValueError(
                "With n_cycles=None this search would never end, since the space is "
                "continuous. Set n_cycles or time_budget."
            )
        resource = resolve_resource(
            self.resource, self.min_resources, self.max_resources, problem, folds, seed
        )
        levels = resource_levels(resource.least, resource.most, factor)
        table = bracket_table(levels, factor)
        if self.min_resources == "auto":
            table = with_at_least(MIN_CANDIDATES, table)
            n_drawn = n_candidates_in(table)
            if (n_settings := space.count(n_drawn + 1)) <= n_drawn:
                table = [only_bracket(n_settings, levels, factor)]
        elif len(levels) == 1 and self.n_cycles == 1 and space.size > 1:
            warn(
                f"min_resources={resource.least} leaves room for one rung, and so for "
                "one candidate. Keep it to max_resources // factor, which is "
                f"{resource.most} // {factor}, raise n_cycles, or use BayesSearchCV."
            )
        opening = chain(problem.initial, first_guesses(problem))
        scheduler = Hyperband(
            self._proposer(space, seed, opening, table[0]),
            [len(test) for _, test in folds],
            table,
            factor=factor,
            n_cycles=self.n_cycles,
            n_points=self.n_points,
            racing=self._races(problem),
            max_failures=MAX_OPENING_FAILURES,
        )
        per_cycle = sum(rung.n_candidates for rungs in table for rung in rungs)
        return Plan(
            scheduler,
            folds,
            self.n_cycles and self.n_cycles * per_cycle,
            resource.training,
            resource.subsampler,
            levels,
        )

    def _set_results(
        self, problem: Problem, plan: Plan, rows: list[Row], reason: StopReason
    ) -> None:
        super()._set_results(problem, plan, rows, reason)
        table = np.array([(r.index, r.bracket, r.rung, r.resource) for r in rows])
        names = "candidate", "bracket", "iter", "n_resources"
        self.cv_results_.update(zip(names, table.T, strict=True))
        used, counts = np.unique(self.cv_results_["n_resources"], return_counts=True)
        self.n_resources_, self.n_candidates_ = used.tolist(), counts.tolist()
        self.min_resources_, self.max_resources_ = plan.resources[0], plan.resources[-1]


@fill_docstring(brackets=BRACKET_PARAMETERS, bracket_attributes=BRACKET_ATTRIBUTES)
class HyperbandSearchCV(BracketSearchCV):
    """Try many quasi-random candidates on a small resource, and the best on more.

    Its proposals need no results, so it never waits for them, and `n_points` has
    nothing to hold back.

    Parameters
    ----------
    %(leading)s

    %(brackets)s

    %(common)s

    Attributes
    ----------
    %(attributes)s

    %(bracket_attributes)s

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from sklearn_hpo import HyperbandSearchCV, Integer
    >>> space = {"max_depth": Integer(1, 10), "min_samples_leaf": Integer(1, 20)}
    >>> search = HyperbandSearchCV(DecisionTreeClassifier(), space, random_state=0)
    >>> search.fit(*load_breast_cancer(return_X_y=True)).n_resources_
    [50, 152, 456]
    """

    def _proposer(
        self, space: Space, seed: int, opening: Iterable[Candidate], first: list[Rung]
    ) -> Proposer:
        return Proposer(space, seed, opening)


@fill_docstring(brackets=BRACKET_PARAMETERS, bracket_attributes=BRACKET_ATTRIBUTES)
class BOHBSearchCV(BracketSearchCV):
    """Run Hyperband's brackets on candidates that a model of all rungs proposes.

    This is the search to pick when a fit is slow, and a smaller one says much about it.

    Parameters
    ----------
    %(leading)s

    %(brackets)s

    %(common)s

    Attributes
    ----------
    %(attributes)s

    %(bracket_attributes)s

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.ensemble import ExtraTreesClassifier
    >>> from sklearn_hpo import BOHBSearchCV, Real
    >>> forest = ExtraTreesClassifier(n_estimators=9, random_state=0)
    >>> space = {"max_features": Real(0.1, 1.0)}
    >>> search = BOHBSearchCV(forest, space, resource="n_estimators", random_state=0)
    >>> search.fit(*load_iris(return_X_y=True)).best_params_["n_estimators"]
    9
    """

    def _proposer(
        self, space: Space, seed: int, opening: Iterable[Candidate], first: list[Rung]
    ) -> Proposer:
        # While the first bracket fills, only the smallest resource has results, and a
        # model of those alone picks worse candidates than quasi-random draws do.
        n_blind = first[0].n_candidates if len(first) > 1 else 0
        n_initial = max(opening_size(space), n_blind)
        sampler = BayesSampler(space, log_expected_improvement)
        return Proposer(space, seed, opening, sampler, n_initial)
