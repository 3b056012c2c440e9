"""The parts of the docstring that the searches share, written once."""

import inspect
from collections.abc import Callable

LEADING = """\
estimator : estimator object
    The estimator or Pipeline to tune. It needs a `score` method unless `scoring` is
    given.

param_distributions : dict or list of dicts
    From parameter names to `Real`, `Integer`, `Categorical`, or anything that
    `RandomizedSearchCV` takes. The dicts of a list share one budget."""

COMMON = """\
scoring : str, callable, list, tuple or dict, default=None
    One metric or several, as in `GridSearchCV`. Higher is better.

objective : str, default=None
    The metric that steers the search when there are several. By default, the one
    that `refit` names.

cv : int, cross-validation generator or iterable, default=None
    As in `GridSearchCV`: 5 folds by default. The data is split once for each `fit`.

refit : bool, str or callable, default=True
    Whether to fit the winner on all the data. With several metrics, a name picks the
    one that chooses the winner. A callable gets the complete rows of `cv_results_`,
    and returns the position of the winner among them.

initial_params : list of dicts, default=None
    Settings to try first. They must lie in the space. A parameter that is left out
    takes the estimator's own value or, if the space lacks that, its centre.

n_jobs : int, default=None
    How many fits run at once, on joblib's active backend. Results do not depend on it.
    For many workers, see `n_points`.

n_points : int, default=4
    How many candidates may be under way at once: a proposal sees all results but
    those of the `n_points - 1` before it. Raise it to keep more workers busy.

time_budget : float, default=None
    Seconds for the search, aside from the refit and a resumed search's replay. No fit
    starts that is expected to overrun it, and one that does so in a worker process is
    killed. But a first complete candidate is always finished, and so is a resumed
    search's next row.

fit_timeout : float, default=None
    Seconds after which a fit and its scoring are killed. Fits then run in worker
    processes, even with `n_jobs=1`.

checkpoint : str or path, default=None
    A directory for a journal of finished fits, from which the same search resumes.

warm_start : bool, default=False
    Whether `fit` reuses the finished fits of the last `fit`, so that a raised budget
    continues the search.

error_score : "raise" or float, default=np.nan
    The score shown for a fit that fails. Such a candidate never wins, whatever this
    is. With "raise", the first exception ends the search.

return_train_score : bool, default=False
    Whether `cv_results_` also has scores on the training rows.

verbose : int, default=0
    1 shows a progress bar, and names the winner's parameters that are at an end of
    their range. 2 adds a line for each candidate.

random_state : int, RandomState instance or None, default=None
    The seed of the proposals, of subsamples, and of a shuffling `cv` that has none.
    It does not seed the estimator."""

ATTRIBUTES = """\
cv_results_ : dict of arrays
    The columns of `GridSearchCV`, and `status`, `n_splits_evaluated`, `error` and
    `elapsed_time`. Folds that were not run are NaN.

best_estimator_ : estimator
    The winner, fitted on all the data. Not there if `refit=False`.

best_params_ : dict
    The winner's parameters.

best_score_ : float
    The winner's mean score over all folds. Not there if `refit` is a callable.

best_index_ : int
    The winner's row in `cv_results_`.

stop_reason_ : str
    Why the search ended: "n_iter", "n_cycles", "exhausted", "patience",
    "time_budget", "callback" or "interrupted".

objective_ : str
    The metric that steered the search, as its columns name it: "score" unless
    `scoring` gives a list or a dict.

scorer_ : callable or dict
    The scorer, or one for each metric.

multimetric_ : bool
    Whether there are several metrics.

n_splits_ : int
    The number of folds.

refit_time_ : float
    The seconds that the refit took.

classes_ : ndarray of shape (n_classes,)
    The labels, if the refitted winner is a classifier.

n_features_in_ : int
    The number of features that the refitted winner saw.

feature_names_in_ : ndarray of shape (n_features_in_,)
    Their names, if it kept them."""


def fill_docstring[Class: type](**parts: str) -> Callable[[Class], Class]:
    """Replace `%(name)s` in a class's docstring by these parts and the shared ones."""
    shared = {"leading": LEADING, "common": COMMON, "attributes": ATTRIBUTES}

    def decorate(cls: Class) -> Class:
        cls.__doc__ = inspect.cleandoc(cls.__doc__ or "") % {**shared, **parts}
        return cls

    return decorate
