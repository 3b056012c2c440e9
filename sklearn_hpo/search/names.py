"""Check the names of a space against its estimator."""

import difflib
import re
from collections.abc import Iterable, Iterator
from itertools import islice, product
from typing import Any

from sklearn_hpo.evaluation.pipelines import configure
from sklearn_hpo.space.dimensions import Categorical
from sklearn_hpo.space.space import Branch, Space
from sklearn_hpo.warning import warn

# The most combinations of sub-estimators in which a nested name is looked for.
MAX_VARIANTS = 100
# How alike a name must be to a listed one to count as its misspelling. Lower also
# suspects real keywords, such as LightGBM's `colsample_bynode`.
TYPO_LIKENESS = 0.9
# How the label of an Optuna trial's parameter tends to name its model.
MODEL_PREFIX = re.compile(r"^(lgbm?|lightgbm|xgb)_")


def variants(estimator: Any, branch: Branch, names: list[str]) -> Iterator[Any]:
    """Yield the estimator with each choice of the sub-estimators that `names` reach."""
    parents = {
        parent: dimension.values
        for parent, dimension in branch.dimensions.items()
        if isinstance(dimension, Categorical)
        and any(name.startswith(f"{parent}__") for name in names)
    }
    for choices in islice(product(*parents.values()), MAX_VARIANTS):
        yield configure(estimator, dict(zip(parents, choices, strict=True)))


def check_names(estimator: Any, space: Space) -> None:
    """Raise ValueError if nothing accepts a name of the space."""
    centres = [space.nearest(i, {}).params for i in range(len(space.branches))]
    _check(estimator, zip(space.branches, centres, strict=True))


def check_resource_name(estimator: Any, space: Space, name: str) -> None:
    """Raise ValueError if, in some branch, nothing accepts `name`."""
    _check(estimator, ((branch, {name: 1}) for branch in space.branches))


def _check(estimator: Any, settings: Iterable[tuple[Branch, dict[str, Any]]]) -> None:
    """Try each setting in its branch, and warn of accepted names that look misspelt."""
    doubts: list[str] = []
    for branch, setting in settings:
        unknown = dict(setting)
        known: set[str] = set()
        for variant in variants(estimator, branch, list(unknown)):
            known.update(variant.get_params())
            for name, value in list(unknown.items()):
                if name in known:
                    del unknown[name]
                elif _accepts(variant, name, value):
                    del unknown[name]
                    doubts += _doubts(variant, name)
            if not unknown:
                break
        else:
            raise ValueError(
                _unknown_name(next(iter(unknown)), estimator, sorted(known))
            )
    for doubt in dict.fromkeys(doubts):
        warn(doubt)


def _accepts(estimator: Any, name: str, value: Any) -> bool:
    """LightGBM and CatBoost take keywords that `get_params` does not list."""
    try:
        configure(estimator, {name: value})
    except ValueError, AttributeError:
        return False
    return True


def _doubts(estimator: Any, name: str) -> Iterator[str]:
    """Yield a warning if an unlisted name is a listed one, misspelt or misprefixed."""
    params = estimator.get_params()
    path, bar, own = name.rpartition("__")
    parent = path.rpartition("__")[0]
    if _is_booster(params.get(parent, estimator)):  # which has no parts to name
        path, bar = parent, "__" * bool(parent)
    ends = (other.rpartition("__") for other in params)
    listed = [end for start, _, end in ends if start == path]
    meant = own.lower()
    if _is_booster(params.get(path, estimator)) and MODEL_PREFIX.match(meant):
        meant = MODEL_PREFIX.sub("", meant)
        listed.append(meant)
    for close in difflib.get_close_matches(meant, listed, 1, TYPO_LIKENESS):
        yield (
            f"{type(estimator).__name__} does not list the parameter {name!r}, and "
            f"may ignore it. Did you mean {path + bar + close!r}?"
        )


def _is_booster(model: Any) -> bool:
    return type(model).__module__.partition(".")[0] in ("lightgbm", "xgboost")


def _unknown_name(name: str, estimator: Any, known: list[str]) -> str:
    same_end = [
        other for other in known if other.endswith(f"__{name.rpartition('__')[2]}")
    ]
    close = difflib.get_close_matches(name, same_end, 1, cutoff=0)
    close += [other for other in known if other.lower() == name.lower()]
    close += difflib.get_close_matches(name, known, 1, cutoff=0.4)
    hint = f"Did you mean {close[0]!r}?" if close else f"The valid ones are {known}."
    return f"Invalid parameter {name!r} for {type(estimator).__name__}. {hint}"
