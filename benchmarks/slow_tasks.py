"""Tasks where a full fit takes a second or more, one for each kind of resource."""

from collections.abc import Callable
from dataclasses import replace

from sklearn.neural_network import MLPRegressor

from benchmarks import data, families
from benchmarks.data import log_target, matrix, standard_target
from benchmarks.tasks import Resource, Task, shuffled


def svm_hotels(n_rows: int = 6750) -> Task:
    rows = standard_target(data.hotel_rates())
    task = shuffled(families.svr(encode=False), rows, n_rows, "r2")
    samples = Resource("n_samples", None, lambda fitted: fitted[-1].shape_fit_[0])
    return replace(task, resource=samples)


def boosting_ames() -> Task:
    estimator, space = families.boosting(270)
    estimator.set_params(n_estimators=space.pop("n_estimators").high)
    rows = log_target(matrix("modeldata/ames", "Sale_Price"))
    task = shuffled((estimator, space), rows, 1750, "r2")
    trees = Resource(
        "n_estimators", "n_estimators", lambda fitted: fitted.n_estimators_
    )
    return replace(task, resource=trees)


def mlp_diamonds() -> Task:
    epochs = 27
    estimator, space = families.mlp(MLPRegressor, epochs)
    # Without early stopping, `fit` trains as long as `partial_fit` does.
    estimator.set_params(model__n_iter_no_change=epochs)
    rows = standard_target(log_target(matrix("ggplot2/diamonds", "price")))
    task = shuffled((estimator, space), rows, 27_000, "neg_mean_absolute_error")
    passes = Resource(
        "epochs", "model__max_iter", lambda fitted: len(fitted[-1].loss_curve_)
    )
    return replace(task, resource=passes)


SLOW: dict[str, Callable[[], Task]] = {
    "svm-hotels": svm_hotels,
    "boosting-ames": boosting_ames,
    "mlp-diamonds": mlp_diamonds,
}
