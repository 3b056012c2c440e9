"""Measure how often racing prunes the candidate that would have won, and at what cost.

Each search runs live. Its pruned candidates then get the folds that they missed.
"""

import argparse
import warnings
from dataclasses import replace
from functools import partial

import numpy as np
from joblib import Parallel, delayed
from sklearn.datasets import load_diabetes, load_iris, load_wine
from sklearn.metrics import get_scorer
from sklearn.model_selection import GroupKFold, LeaveOneOut
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from benchmarks import families
from benchmarks.data import matrix, standard_target
from benchmarks.results import mean
from benchmarks.sections import table, write_section
from benchmarks.tasks import REPORTED, Task, in_time_order, shuffled
from sklearn_hpo import BayesSearchCV, TPESearchCV


def iris() -> Task:
    return shuffled(families.scaled_svc(), load_iris(return_X_y=True), 140, "accuracy")


def wine() -> Task:
    family = families.neighbours(KNeighborsClassifier, 13)
    return shuffled(family, load_wine(return_X_y=True), 170, "accuracy")


def leave_one_out() -> Task:
    task = shuffled(families.tree(), load_wine(return_X_y=True), 40, "accuracy")
    return replace(task, folds=list(LeaveOneOut().split(task.X)))


def uneven_groups() -> Task:
    """Fold the patients by age, in bands of 12 to 200 rows."""
    rows = standard_target(load_diabetes(return_X_y=True))
    task = shuffled(families.svr(encode=False), rows, 400, "neg_mean_squared_error")
    bands = np.digitize(task.X[:, 0].argsort().argsort(), [12, 40, 100, 200])
    return replace(task, folds=list(GroupKFold(5).split(task.X, groups=bands)))


def time_series() -> Task:
    estimator, space = families.neighbours(KNeighborsRegressor, 4)
    # The first training fold has 80 rows.
    space["model__n_neighbors"] = replace(space["model__n_neighbors"], high=80)
    rows = matrix("ggplot2/economics", "uempmed", "date")
    return in_time_order((estimator, space), rows, 480, "neg_mean_absolute_error")


def rare_class(scoring: str) -> Task:
    """Find the customers who leave: about 17 of a fold's 120."""
    rows = matrix("modeldata/mlc_churn", "churn", "state")
    return shuffled(families.tree(), rows, 600, scoring)


GROUPS = {
    "500 to 1,200 rows": [
        REPORTED[name]
        for name in ("svm-cells", "lightgbm-churn", "linear-ames", "neighbours-leaves")
    ],
    "140 to 170 rows": [iris, wine],
    "A rare class: F1, precision": [
        partial(rare_class, scoring) for scoring in ("f1", "precision")
    ],
    "`LeaveOneOut`, 40 rows": [leave_one_out],
    "`GroupKFold`, `TimeSeriesSplit`": [uneven_groups, time_series],
}


def loss(make_task, kind: type, seed: int) -> tuple[float, float, float, float]:
    """Return the share of fits run, whether a winner was lost, and the score lost.

    The score comes twice: as a share of the best, and in its standard errors.
    """
    task = make_task()
    options = {"cv": task.folds, "scoring": task.scoring, "random_state": seed}
    search = kind(task.estimator, task.space, refit=False, **options)
    with warnings.catch_warnings(action="ignore"):
        results = search.fit(task.X, task.y).cv_results_
        folds = range(len(task.folds))
        scores = np.transpose([results[f"split{k}_test_score"] for k in folds])
        share = np.isfinite(scores).mean()
        for row, fold in np.argwhere(np.isnan(scores)):
            train, test = task.folds[fold]
            model = task.model(results["params"][row]).fit(*task.rows(train))
            scores[row, fold] = get_scorer(task.scoring)(model, *task.rows(test))
    best = scores[scores.mean(axis=1).argmax()]
    lost = max(best.mean() - search.best_score_, 0)
    error = best.std(ddof=1) / np.sqrt(len(best))
    return share, lost > 1e-12, lost / abs(best.mean()), lost and lost / error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--workers", type=int, default=1)
    args = parser.parse_args()
    rows = []
    for label, tasks in GROUPS.items():
        runs = Parallel(args.workers)(
            delayed(loss)(task, kind, seed)
            for task in tasks
            for kind in (BayesSearchCV, TPESearchCV)
            for seed in range(args.seeds)
        )
        share, lost, relative, in_errors = np.transpose(runs)
        percentages = [
            f"{100 * estimate.value:.{digits}f} ± {100 * estimate.error:.{digits}f}%"
            for estimate, digits in [
                (mean(share), 0),
                (mean(lost), 0),
                (mean(relative), 2),
            ]
        ]
        worst = f"{in_errors.max():.2f}"
        rows.append([label, len(runs), *percentages, mean(in_errors), worst])
    header = ["Data", "Searches", "Fits run", "Winner pruned", "Score lost"]
    header += ["In standard errors", "At worst"]
    write_section("racing-loss", table(header, rows))


if __name__ == "__main__":
    main()
