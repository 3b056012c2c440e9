"""Tasks with a resource, recorded on every rung, for tuning the bracket searches."""

import pickle
import warnings
from collections.abc import Callable, Iterator

import numpy as np
from sklearn.model_selection import ParameterSampler
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from benchmarks import RUNS, families
from benchmarks.data import log_target, matrix, standard_target
from benchmarks.families import Family, Params
from benchmarks.regret import regret_scale
from benchmarks.replay import N_RANDOM_DRAWS, encode, plan_of, play
from benchmarks.surface import Surface
from benchmarks.tasks import TUNING, Task, shuffled
from sklearn_hpo import HyperbandSearchCV
from sklearn_hpo.schedulers.records import Fit, Row

N_SETTINGS = 200
# What a fit costs on any rung, as a share of a full one.
FIXED_COST = 0.01


def _deliveries(family: Family, n_rows: int) -> Task:
    rows = standard_target(matrix("modeldata/deliveries", "time_to_delivery"))
    return shuffled(family, rows, n_rows, "r2")


def _jobs(family: Family, n_rows: int) -> Task:
    return shuffled(family, matrix("modeldata/hpc_data", "class"), n_rows, "accuracy")


def _spam(family: Family, n_rows: int) -> Task:
    return shuffled(family, matrix("DAAG/spam7", "yesno"), n_rows, "roc_auc")


def _cars(family: Family, n_rows: int) -> Task:
    rows = log_target(matrix("modeldata/car_prices", "Price"))
    return shuffled(family, rows, n_rows, "neg_mean_absolute_error")


ROWS, EPOCHS, TREES = "n_samples", "epochs", "n_estimators"
#: A task, its resource and its rungs. No data set is among the reported ones.
RUNG_TASKS: dict[str, tuple[Callable[[], Task], str, list[int]]] = {
    "svm-deliveries": (
        lambda: _deliveries(families.svr(encode=False), 1350),
        ROWS,
        [40, 120, 360, 1080],
    ),
    "svm-spam": (
        lambda: _spam(families.scaled_svc(), 2025),
        ROWS,
        [60, 180, 540, 1620],
    ),
    "forest-jobs": (
        lambda: _jobs(families.forest(10), 4050),
        ROWS,
        [120, 360, 1080, 3240],
    ),
    "svm-email": (TUNING["svm-email"], ROWS, [53, 160, 480]),
    "boosting-cars": (lambda: _cars(families.boosting(81), 700), TREES, [3, 9, 27, 81]),
    "lightgbm-spam": (
        lambda: _spam(families.lightgbm_classifier(135), 3000),
        TREES,
        [5, 15, 45, 135],
    ),
    "mlp-deliveries": (
        lambda: _deliveries(families.mlp(MLPRegressor, 27), 1500),
        EPOCHS,
        [1, 3, 9, 27],
    ),
    "mlp-jobs": (
        lambda: _jobs(families.mlp(MLPClassifier, 27), 1000),
        EPOCHS,
        [1, 3, 9, 27],
    ),
}


class RungStage:
    """A surrogate of each rung of one task. The first use records them.

    A fit costs its share of the resource, as it does where fits are slow.
    """

    def __init__(self, name: str):
        make_task, self._resource, self._levels = RUNG_TASKS[name]
        self.task = make_task()
        self._space = {n: v for n, v in self.task.space.items() if n != self._resource}
        path = RUNS / "rung-recordings" / f"{name}.pkl"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
                path.write_bytes(pickle.dumps([*map(self._record, self._levels)]))
        surfaces = pickle.loads(path.read_bytes())
        self._surfaces = dict(zip(self._levels, surfaces, strict=True))
        self._full = surfaces[-1]
        draws = ParameterSampler(self._space, N_RANDOM_DRAWS, random_state=1)
        points = [self._encode(params) for params in draws]
        means = np.array([self._full.scores(point).mean() for point in points])
        self._best = max(means.max(), self._full.best)
        self._scale = regret_scale(self._best, means)
        self.candidate_seconds = np.mean([self._full.seconds(p).sum() for p in points])

    def regret(self, score: float) -> float:
        """Return the scaled regret of a mean score."""
        return (self._best - score) / self._scale

    def rows(self, kind: type, seed: int, **options) -> Iterator[tuple[Row, float]]:
        """Yield each settled row of an endless search, and the seconds spent so far."""
        task, most = self.task, self._levels[-1]
        search = self._search(kind, self._levels[0], most, n_cycles=10**6, **options)
        plan = plan_of(search, task, seed)
        path, model = "", task.estimator
        if isinstance(model, Pipeline):
            path, model = f"{model.steps[-1][0]}__", model[-1]
        continues = plan.training.can_continue(path, model)

        def answer(fit: Fit) -> tuple[float, float, int | None]:
            point, amount = self._encode(fit.row.candidate.params), fit.row.resource
            share = (amount - fit.row.models.get(fit.fold, 0)) / most + FIXED_COST
            seconds = share * self._full.seconds(point)[fit.fold, 0]
            score = self._surfaces[amount].scores(point)[fit.fold]
            # What stands in for a model is the amount that it has been trained for.
            return score, seconds, amount if continues else None

        return play(plan, answer)

    def _encode(self, params: Params) -> np.ndarray:
        return encode(self._space, params)

    def _search(self, kind: type, least: int, most: int, **options):
        amounts = {"min_resources": least, "max_resources": most}
        estimator = self.task.estimator
        return kind(
            estimator, self._space, resource=self._resource, **amounts, **options
        )

    def _record(self, level: int) -> Surface:
        task = self.task
        # With one rung, a cycle is one candidate, and the seed says which.
        search = self._search(HyperbandSearchCV, level, level, n_cycles=N_SETTINGS)
        search.set_params(scoring=task.scoring, cv=task.folds, random_state=0)
        search.set_params(racing=False, refit=False).fit(task.X, task.y)
        results, folds = search.cv_results_, range(len(task.folds))
        scores = np.column_stack([results[f"split{k}_test_score"] for k in folds])
        seconds = results["mean_fit_time"] + results["mean_score_time"]
        points = np.array([self._encode(params) for params in results["params"]])
        return Surface(points, scores, np.tile(seconds[:, None, None], (len(folds), 1)))
