"""Measure what the searches themselves cost, and what a second worker gains."""

import argparse
import warnings
from functools import partial

import numpy as np
import optuna
import torch
from optuna.distributions import FloatDistribution
from optuna_integration import OptunaSearchCV
from sklearn.base import BaseEstimator
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import RandomizedSearchCV
from threadpoolctl import threadpool_limits

from benchmarks.sections import table, write_section
from benchmarks.timing import seconds, side_by_side
from sklearn_hpo import BayesSearchCV, Integer, Real, TPESearchCV

SAMPLERS = {
    BayesSearchCV: optuna.samplers.GPSampler,
    TPESearchCV: optuna.samplers.TPESampler,
}
X, y = np.zeros((10, 1)), np.zeros(10)
ONE_SPLIT = [(np.arange(5), np.arange(5, 10))]
N_KNOWN, N_TIMED = 1000, 5


def bowl(params: dict[str, float]) -> float:
    return -sum((value - 0.3) ** 2 for value in params.values())


class Free(BaseEstimator):
    """Takes any parameters, and costs nothing to fit."""

    def __init__(self, **params):
        self.params = params

    def get_params(self, deep=True):
        return self.params

    def set_params(self, **params):
        self.params = self.params | params
        return self

    def fit(self, X, y=None):
        return self

    def score(self, X, y=None):
        return bowl(self.params)


def free_search(kind: type, n_dims: int, **options):
    space = {f"x{i}": Real(0, 1) for i in range(n_dims)}
    return kind(Free(), space, cv=ONE_SPLIT, refit=False, random_state=0, **options)


def distributions(n_dims: int) -> dict[str, FloatDistribution]:
    return {f"x{i}": FloatDistribution(0, 1) for i in range(n_dims)}


def study(kind: type) -> optuna.Study:
    return optuna.create_study(direction="maximize", sampler=SAMPLERS[kind](seed=0))


def whole_search(kind: type, n_iter: int) -> list[float]:
    def ours(n=n_iter):
        free_search(kind, 6, n_iter=n).fit(X, y)

    def theirs(n=n_iter):
        options = {"cv": ONE_SPLIT, "refit": False, "n_trials": n, "study": study(kind)}
        OptunaSearchCV(Free(), distributions(6), **options).fit(X, y)

    ours(15), theirs(15)
    return side_by_side(ours, theirs)


def late_proposal(kind: type) -> list[float]:
    """Time proposals after 1,000 quasi-random candidates in 30 dimensions."""
    options = {"n_iter": N_KNOWN + N_TIMED, "n_initial_points": N_KNOWN}
    results = free_search(kind, 30, **options).fit(X, y).cv_results_
    # A proposal is made `n_points` rows ahead of its own, so take those too.
    ours = (
        results["elapsed_time"][-1] - results["elapsed_time"][N_KNOWN - 5]
    ) / N_TIMED
    rival, space = study(kind), distributions(30)
    rival.add_trials(
        optuna.trial.create_trial(params=p, distributions=space, value=bowl(p))
        for p in results["params"][:N_KNOWN]
    )

    def propose():
        for _ in range(N_TIMED):
            trial = rival.ask(space)
            rival.tell(trial, bowl(trial.params))

    return [ours, seconds(propose) / N_TIMED]


def two_workers(kind: type) -> list[float]:
    """Time two workers and one. Workers are running, as after an earlier search."""
    forest = RandomForestClassifier(random_state=0)
    space = {"max_features": Real(0.05, 0.3), "min_samples_leaf": Integer(1, 8)}

    def run(n_jobs, n_iter=30):
        options = {"n_iter": n_iter, "n_jobs": n_jobs, "refit": False}
        kind(forest, space, random_state=0, **options).fit(
            *load_digits(return_X_y=True)
        )

    run(2, 4)
    return side_by_side(partial(run, 2), partial(run, 1))


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore")  # printing them would count against Optuna
    torch.set_num_threads(1)
    cases = [
        (BayesSearchCV, "100 candidates", partial(whole_search, n_iter=100), 0.20),
        (TPESearchCV, "1,000 candidates", partial(whole_search, n_iter=1000), 0.33),
        (BayesSearchCV, "one late proposal", late_proposal, 1),
        (TPESearchCV, "one late proposal", late_proposal, 1),
    ]
    rows = []
    with threadpool_limits(1):
        for kind, what, measure, goal in cases:
            ours, theirs = measure(kind)
            figure = f"{ours / theirs:.3f}"
            rows.append(
                [kind.__name__, f"{what}, over Optuna's time", f"≤ {goal}", figure]
            )
        for kind in *SAMPLERS, RandomizedSearchCV:
            two, one = two_workers(kind)
            goal = "≥ 1.8" if kind in SAMPLERS else "none"
            rows.append(
                [kind.__name__, "speed-up of `n_jobs=2`", goal, f"{one / two:.2f}"]
            )
    write_section("overhead", table(["Search", "Figure", "Target", "Measured"], rows))


if __name__ == "__main__":
    main()
