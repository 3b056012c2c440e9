"""Find the estimators inside Pipelines and wrappers, and look up their spaces."""

from collections.abc import Iterator
from copy import copy
from typing import Any

from sklearn_hpo.defaults.table import SPACES, WRAPPERS, Only
from sklearn_hpo.space.identity import is_estimator


def default_space(estimator: Any) -> dict[str, Any]:
    """Return a space worth searching for a common estimator.

    Parameters
    ----------
    estimator : estimator
        One of scikit-learn's linear models, SVMs, trees, forests, boosting models,
        neighbours, MLPs or naive Bayes models, or LightGBM's or XGBoost's. It may be
        the last step of a Pipeline, or sit in wrappers such as `OneVsRestClassifier`.
        Of a voting or stacking ensemble, the known members are tuned.

    Returns
    -------
    space : dict
        A new dict, free to edit, from full parameter names to `Real`, `Integer` or a
        list. It leaves out what the estimator's other settings make idle, such as
        `gamma` for a linear kernel.

    Raises
    ------
    ValueError
        If there is nothing to tune. The message lists the known estimators.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from sklearn.svm import SVC
    >>> from sklearn_hpo import default_space
    >>> default_space(make_pipeline(StandardScaler(), SVC(kernel="linear")))
    {'svc__C': Real(0.01, 1000.0, 'log-uniform')}
    """
    if not is_estimator(estimator):
        raise TypeError(
            "default_space takes an estimator instance, such as SVC(). "
            f"Got {estimator!r}."
        )
    parts = dict(_walk(estimator, ""))
    space = {
        prefix + name: copy(values)
        for prefix, part in parts.items()
        for name, values in _own_space(part)
    }
    if not space:
        raise ValueError(_explain_empty(list(parts.values())[-1]))
    return space


def _kind(estimator: Any) -> tuple[str, str]:
    """Return the library and class to look up. Others' subclasses go by their base."""
    for base in type(estimator).__mro__:
        library = base.__module__.partition(".")[0]
        if library in SPACES and not base.__name__.endswith("Mixin"):
            return library, base.__name__
    return "", ""


def _entry(estimator: Any) -> dict[str, Any]:
    library, name = _kind(estimator)
    return SPACES.get(library, {}).get(name, {})


def _holders(estimator: Any) -> tuple[str, ...]:
    return WRAPPERS.get(_kind(estimator)[1], ())


def _walk(estimator: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    """Yield an estimator and those that it wraps, each with its parameters' prefix."""
    yield prefix, estimator
    for holder in _holders(estimator):
        held = getattr(estimator, holder, None)
        named = held if isinstance(held, list | tuple) else [(holder, held)]
        # The earlier steps of a Pipeline prepare data, and their ranges depend on it.
        for name, inner in named[-1:] if holder == "steps" else named:
            if is_estimator(inner):
                yield from _walk(inner, f"{prefix}{name}__")


def _own_space(estimator: Any) -> Iterator[tuple[str, Any]]:
    params = estimator.get_params(deep=False)
    for name, values in _entry(estimator).items():
        if name not in params:  # a subclass may have fixed it
            continue
        if not isinstance(values, Only):
            yield name, values
        elif values.applies_to(params):
            yield name, values.values


def _explain_empty(innermost: Any) -> str:
    name = type(innermost).__name__
    if idle := [key for key in _entry(innermost) if hasattr(innermost, key)]:
        return (
            f"As it is set up, this {name} makes no use of {idle}, "
            "which its default space tunes. Write the space by hand."
        )
    if _holders(innermost):
        return f"This {name} holds no estimator to tune. Give it one."
    known = sorted(name for classes in SPACES.values() for name in classes)
    return (
        f"There is no default space for {name}. Write one by hand, as a dict from "
        "parameter names to Real, Integer or a list. "
        f"The known estimators are {', '.join(known)}. "
        f"They may be inside {', '.join(sorted(WRAPPERS))}."
    )
