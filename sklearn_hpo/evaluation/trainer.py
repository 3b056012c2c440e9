"""Fit one setting of the estimator on one split, reusing what earlier fits left."""

import copy
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sklearn_hpo.evaluation import pipelines
from sklearn_hpo.evaluation.prefixes import Prefix, PrefixCache
from sklearn_hpo.evaluation.rows import Data, Split
from sklearn_hpo.evaluation.training import Trained, Training
from sklearn_hpo.space.space import Space

# The most that each worker keeps of fitted steps. More lets larger data be reused.
CACHE_BYTES = 512 * 2**20
# A step with a parameter of more values than this is fitted twice alike only once the
# search closes in on some of them. Many of its fits are kept in vain, so they have a
# smaller cache of their own, where they push out no others.
FEW_LEVELS = 30
RANGE_CACHE_BYTES = 128 * 2**20
# With more values than this, repeats are too rare to pay for the copying.
MAX_CACHED_LEVELS = 1000


@dataclass(frozen=True)
class Task:
    """One fit, as it is sent to a worker."""

    params: dict[str, Any]
    #: Text that is equal for equal values of `params`.
    labels: dict[str, str]
    fold: int
    amount: int | None = None
    #: The same candidate's model on this fold, from a lower rung.
    earlier: Trained | None = None
    #: Whether a higher rung may want this fit's model.
    keep_model: bool = False


@dataclass(frozen=True)
class Fitted:
    """A fitted estimator, with what is left over from fitting it."""

    _estimator: Any
    kept: Trained | None
    #: The estimator's leading steps, if some of them are the cache's.
    _borrowed: Prefix | None = None
    #: The test rows as the last step takes them, if they were asked for.
    X_test: Any = None
    #: Seconds that the leading steps took on those rows, now or in an earlier fit.
    transform_time: float = 0.0
    #: Seconds of fitting and transforming that the cache has saved.
    saved_time: float = 0.0

    @cached_property
    def whole(self) -> Any:
        """The fitted estimator, which takes raw rows."""
        if self._borrowed is None:
            return self._estimator
        steps = [*self._borrowed.own_steps(), self._estimator.steps[-1]]
        return pipelines.with_steps(self._estimator, steps)

    @property
    def last_step(self) -> Any:
        """A Pipeline of the last step alone, which takes `X_test`."""
        return pipelines.with_steps(self._estimator, self._estimator.steps[-1:])


class Trainer:
    """Fit settings of `estimator`."""

    def __init__(self, estimator: Any, training: Training, space: Space) -> None:
        self.estimator = estimator
        self.training = training
        self._cache = PrefixCache(CACHE_BYTES)
        self._range_cache = PrefixCache(RANGE_CACHE_BYTES)
        #: By parameter, the most values that it has in any branch.
        self._n_levels: dict[str, float] = {}
        for branch in space.branches:
            for name, dimension in branch.dimensions.items():
                most = max(dimension.n_levels, self._n_levels.get(name, 1))
                self._n_levels[name] = most

    def fit(self, task: Task, split: Split, transform_test: bool) -> Fitted:
        """Fit a task's setting on the training rows of `split`."""
        resource = self.training.params(task.amount)
        params = {**task.params, **resource}
        y, fit_params = split.y(split.train), split.fit_params()
        if not pipelines.fits_in_steps(self.estimator, params):
            model = pipelines.configure(self.estimator, params)
            X = split.X_train(model)
            data = (X,) if y is None else (X, y)
            model = self.training.train(
                model, data, fit_params, task.amount, task.earlier
            )
            return Fitted(model, self._keep(task, "", model, None))

        labels = {**task.labels, **{name: repr(n) for name, n in resource.items()}}
        slots = self._slots(labels, (task.fold, len(split.train)))
        found = (cache.get(key) for cache, key in reversed(slots.values()))
        prefix = next((prefix for prefix in found if prefix is not None), None)
        reused = prefix.steps if prefix else ()
        steps = pipelines.configure_steps(self.estimator.steps[len(reused) :], params)
        pipeline = pipelines.with_steps(self.estimator, [*reused, *steps])
        routed = pipelines.route(pipeline, fit_params)
        shared = borrowed = prefix is not None
        saved_time = prefix.fit_time + prefix.transform_time if prefix else 0.0
        if prefix is None:
            X_test = split.X_test(pipeline) if transform_test else None
            prefix = Prefix((), split.X_train(pipeline), X_test)
        for name, step in steps[:-1]:
            prefix = prefix.with_own_data() if shared else prefix
            prefix = pipelines.extend(prefix, name, step, y, routed)
            cache, key = slots.get(len(prefix.steps), (None, None))
            shared = cache is not None and cache.put(key, prefix)
            borrowed |= shared

        # Leading steps with no seed give other rows when they are fitted again.
        earlier = task.earlier
        if earlier is not None and earlier.rows != prefix.digest:
            earlier = None
        rows = prefix.with_own_data() if shared else prefix
        name, model = steps[-1]
        last_params = routed[name]["fit"] if routed else {}
        data = (rows.X_train, y)
        model = self.training.train(model, data, last_params, task.amount, earlier)
        pipeline.steps = [*prefix.steps, (name, model)]
        kept = self._keep(task, f"{name}__", model, prefix)
        return Fitted(
            pipeline,
            kept,
            prefix if borrowed else None,
            rows.X_test,
            prefix.transform_time,
            saved_time,
        )

    def _keep(
        self, task: Task, path: str, model: Any, prefix: Prefix | None
    ) -> Trained | None:
        if task.keep_model and task.amount and self.training.can_continue(path, model):
            return Trained(model, task.amount, prefix.digest if prefix else None)
        return None

    def _slots(
        self, labels: Mapping[str, str], rows: Hashable
    ) -> dict[int, tuple[PrefixCache, Hashable]]:
        """Return, by number of steps, the cache and key of each prefix worth keeping.

        Those are the ones that end just before a tuned step, or before the last.
        """
        slots: dict[int, tuple[PrefixCache, Hashable]] = {}
        cache = self._cache
        setting: tuple[tuple[str, str], ...] = ()
        for n, (step, _) in enumerate(self.estimator.steps):
            own = [name for name in labels if pipelines.step_of(name) == step]
            if n and (own or n == len(self.estimator.steps) - 1):
                slots[n] = cache, (rows, n, setting)
            n_levels = max((self._n_levels.get(name, 1) for name in own), default=1)
            if n_levels > MAX_CACHED_LEVELS:
                break
            if n_levels > FEW_LEVELS:
                cache = self._range_cache
            setting += tuple((name, labels[name]) for name in own)
        return slots


def refit(model: Any, training: Training, data: Data, amount: int | None) -> None:
    """Fit a configured model on all the data, of which it gets a copy to write into."""
    X, y = data.X, data.y
    read_only = isinstance(X, np.ndarray) and not X.flags.writeable
    # Data that is too large to copy, or is read from an open file, goes in as it is.
    with suppress(Exception):
        y = copy.deepcopy(y)
        X = X if read_only else copy.deepcopy(X)
    if training.is_plain_fit or not pipelines.fits_in_steps(model, {}):
        training.train(
            model, (X,) if y is None else (X, y), data.fit_params, amount, None
        )
        return
    routed = pipelines.route(model, data.fit_params)
    prefix = Prefix((), X, None)
    for name, step in model.steps[:-1]:
        prefix = pipelines.extend(prefix, name, step, y, routed)
    name, last = model.steps[-1]
    last_params = routed[name]["fit"] if routed else {}
    training.train(last, (prefix.X_train, y), last_params, amount, None)
