"""Fit one setting of the estimator on one split, reusing what earlier fits left."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from sklearn_hpo.evaluation import pipelines
from sklearn_hpo.evaluation.copying import Copier, copy_if_possible, exact_copy
from sklearn_hpo.evaluation.prefixes import Prefix, PrefixCache
from sklearn_hpo.evaluation.rows import Data, Part, Split
from sklearn_hpo.evaluation.training import Epochs, Trained, Training
from sklearn_hpo.space.space import Space

# A step with a parameter of more values than this is seldom fitted twice alike, even
# once a search closes in, and is not cached. Higher copies more data in vain.
MAX_CACHED_LEVELS = 1000

NO_STEPS = Prefix((), None)


@dataclass(frozen=True)
class Task:
    """One fit, as it is sent to a worker."""

    params: dict[str, Any]
    #: Text that is equal for equal values of `params`.
    labels: dict[str, str]
    #: The branch of the space that `params` are from.
    branch: int
    fold: int
    amount: int | None = None
    #: The same candidate's model on this fold, from a lower rung.
    earlier: Trained | None = None
    #: Whether a higher rung may want this fit's model.
    keep_model: bool = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Load the earlier model before the fit's clock starts, or do without it."""
        if state["earlier"] is not None and not state["earlier"].load():
            state = {**state, "earlier": None}
        vars(self).update(state)


@dataclass(frozen=True)
class Fitted:
    """A fitted estimator, with what is left over from fitting it."""

    _estimator: Any
    kept: Trained | None
    #: The leading steps, and what they make of the rows to be scored.
    _prefix: Prefix = NO_STEPS
    #: Those of them that an earlier fit left, and those that the cache now holds.
    _reused: Prefix = NO_STEPS
    _cached: Prefix = NO_STEPS

    @cached_property
    def whole(self) -> Any:
        """The fitted estimator, which takes raw rows."""
        if not self._cached.steps:
            return self._estimator
        others = self._estimator.steps[len(self._cached.steps) :]
        return pipelines.with_steps(
            self._estimator, [*self._cached.own_steps(), *others]
        )

    def model_and_input(self, part: Part, split: Split) -> tuple[Any, Any]:
        """Return what predicts some rows: the last step, if they are transformed."""
        if part not in self._prefix.outputs:
            return self.whole, split.X(part, self.whole)
        # Several metrics predict several times, and the last step may write in place.
        name, last = self._estimator.steps[-1]
        steps = [(f"{name}-input", Copier()), (name, last)]
        return pipelines.with_steps(self._estimator, steps), self._prefix.outputs[part]

    def times(self, fitting: float, scoring: float) -> tuple[float, float, float]:
        """Turn measured seconds into the whole Pipeline's, so that rows compare.

        Return those of its fit, those of its scoring, and how many of both were saved.
        """
        now, earlier = self._prefix.transform_times, self._reused.transform_times
        transforming = sum(now.values()) - sum(earlier.values())
        return (
            fitting - transforming + self._reused.fit_time,
            scoring + now.get("test", 0.0),
            self._reused.fit_time + earlier.get("test", 0.0),
        )


class Trainer:
    """Fit settings of `estimator`."""

    def __init__(self, estimator: Any, training: Training, space: Space) -> None:
        self.estimator = estimator
        self.training = training
        self._cache = PrefixCache()
        #: For each branch, the parameters whose values hardly ever come twice.
        self._volatile = [
            {name for name, d in branch.free.items() if d.n_levels > MAX_CACHED_LEVELS}
            for branch in space.branches
        ]

    def fit(self, task: Task, split: Split, transformed: list[Part]) -> Fitted:
        """Fit a task's setting on the training rows of `split`.

        A Pipeline's leading steps also transform the parts that are listed.
        """
        params = {**task.params, **self.training.params(task.amount)}
        y, fit_params = split.y("train"), split.fit_params()
        if pipelines.fits_in_steps(self.estimator, params, fit_params):
            return self._fit_in_steps(task, params, split, y, fit_params, transformed)
        model = pipelines.configure(self.estimator, params)
        X = split.X("train", model)
        data = (X,) if y is None else (X, y)
        model = self.training.train(model, data, fit_params, task.amount, task.earlier)
        return Fitted(model, self._keep(task, "", model, None))

    def _fit_in_steps(
        self,
        task: Task,
        params: dict[str, Any],
        split: Split,
        y: Any,
        fit_params: dict[str, Any],
        transformed: list[Part],
    ) -> Fitted:
        keys = self._cache_keys(task, len(split.rows["train"]))
        found = map(self._cache.get, reversed(keys.values()))
        prefix = reused = next(filter(None, found), NO_STEPS)
        steps = self.estimator.steps[len(reused.steps) :]
        steps = pipelines.configure_steps(steps, params)
        pipeline = pipelines.with_steps(self.estimator, [*reused.steps, *steps])
        routed = pipelines.route(pipeline, fit_params)
        if reused is NO_STEPS:
            cut = partial(split.X, estimator=pipeline)
            prefix = Prefix((), cut("train"), {part: cut(part) for part in transformed})
        cached = reused  # whose data no step may write into
        for name, step in steps[:-1]:
            prefix = prefix.with_own_data() if prefix is cached else prefix
            prefix = pipelines.extend(prefix, name, step, y, routed)
            key = keys.get(len(prefix.steps))
            if key is not None and self._cache.put(key, prefix):
                cached = prefix

        # Leading steps with no seed give other rows when they are fitted again.
        earlier = task.earlier
        if earlier is not None and earlier.rows != prefix.digest:
            earlier = None
        X = exact_copy(prefix.X_train) if prefix is cached else prefix.X_train
        name, model = steps[-1]
        last_params = routed[name]["fit"] if routed else {}
        model = self.training.train(model, (X, y), last_params, task.amount, earlier)
        pipeline.steps = [*prefix.steps, (name, model)]
        kept = self._keep(task, f"{name}__", model, prefix)
        return Fitted(pipeline, kept, prefix, reused, cached)

    def _keep(
        self, task: Task, path: str, model: Any, prefix: Prefix | None
    ) -> Trained | None:
        if task.keep_model and task.amount and self.training.can_continue(path, model):
            return Trained(model, task.amount, prefix.digest if prefix else None)
        return None

    def _cache_keys(self, task: Task, n_rows: int) -> dict[int, Hashable]:
        """Return, by number of steps, the keys of the prefixes worth keeping.

        Those are the ones that end just before a tuned step, or before the last.
        """
        resource = self.training.params(task.amount)
        labels = {**task.labels, **{name: repr(n) for name, n in resource.items()}}
        keys: dict[int, Hashable] = {}
        setting: tuple[tuple[str, str], ...] = ()
        for n, (step, _) in enumerate(self.estimator.steps):
            own = [name for name in labels if pipelines.step_of(name) == step]
            if n and (own or n == len(self.estimator.steps) - 1):
                keys[n] = task.fold, n_rows, n, setting
            if self._volatile[task.branch].intersection(own):
                break
            setting += tuple((name, labels[name]) for name in own)
        return keys


def refit(model: Any, training: Training, data: Data, amount: int | None) -> None:
    """Fit a configured model on all the data, of which it gets a copy to write into."""
    read_only = isinstance(data.X, np.ndarray) and not data.X.flags.writeable
    X, y = data.X if read_only else copy_if_possible(data.X), copy_if_possible(data.y)
    if not isinstance(training, Epochs) or hasattr(model, "partial_fit"):
        training.train(
            model, (X,) if y is None else (X, y), data.fit_params, amount, None
        )
        return
    routed = pipelines.route(model, data.fit_params)
    prefix = Prefix((), X)
    for name, step in model.steps[:-1]:
        prefix = pipelines.extend(prefix, name, step, y, routed)
    name, last = model.steps[-1]
    last_params = routed[name]["fit"] if routed else {}
    training.train(last, (prefix.X_train, y), last_params, amount, None)
