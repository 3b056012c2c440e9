"""Find the journal that a search goes on from, or start one."""

import copy
from contextlib import suppress
from functools import cache, partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from sklearn_hpo.journal import libraries
from sklearn_hpo.journal.checkpoint import Names
from sklearn_hpo.journal.fingerprint import FingerprintError, fingerprint
from sklearn_hpo.journal.journal import Journal
from sklearn_hpo.journal.suffix import earlier_names
from sklearn_hpo.warning import warn

# Objects that the fingerprint may take apart in a search that does not ask to resume.
# More lets warm_start be switched on after odder inputs, and delays their first fit.
MAX_UNASKED_OBJECTS = 20_000


def draw_seeds(random_state: Any) -> tuple[int, int]:
    """Return a seed for the search, and one for a splitter that has none."""
    state = check_random_state(random_state)
    seed, split_seed = state.randint(np.iinfo(np.int32).max, size=2).tolist()
    return (
        int(random_state) if isinstance(random_state, Integral) else seed
    ), split_seed


def unadvanced(obj: Any) -> Any:
    """Return a copy of a `RandomState`, or of a splitter with one, to draw from.

    The next `fit` then draws the same again, and so can resume.
    """
    state = getattr(obj, "random_state", obj)
    return copy.deepcopy(obj) if isinstance(state, np.random.RandomState) else obj


def find_journal(
    ingredients: dict[str, Any],
    random_state: Any,
    previous: Journal | None,
    must_resume: bool,
) -> tuple[Journal, Names]:
    """Return `previous` if it was made from the same ingredients, or a new journal.

    With it comes a way to find the names that releases up to 0.2.4 gave it.
    Every search keeps a journal, so that `warm_start` can be switched on afterwards.
    Only one that is meant to be resumed fails for want of a fingerprint.
    """
    seed, split_seed = draw_seeds(random_state)
    fixed_seed = None if random_state is None else seed
    parts = {**ingredients, "random_state": fixed_seed}
    name = _name(parts) if must_resume else _name_if_easy(parts)
    former = cache(partial(_former_names, parts))
    if previous is not None:
        if previous.fingerprint == name:
            # A copy, so that shallow copies of a search do not write to one journal.
            outcomes = dict(previous.outcomes)
            return Journal(name, previous.seed, previous.split_seed, outcomes), former
        cause = (
            "the last fit ran without it, on inputs too intricate to fingerprint"
            if previous.fingerprint is None
            else "the data, fit parameters, folds, estimator, scorer, space, "
            "libraries, random_state, objective, resource or return_train_score "
            "differ from the last fit's"
        )
        warn(f"warm_start=True, but {cause}. The search starts afresh.")
    return Journal(name, seed, split_seed), former


def _name(parts: dict[str, Any]) -> str:
    """Return the fingerprint, with as little code taken for a library's as will do.

    What is installed in an odd place may be the user's own, or as opaque as LightGBM.
    """
    for rule in libraries.by_folder, libraries.by_index:
        with libraries.told(rule), suppress(FingerprintError):
            return fingerprint(parts)
    with libraries.told(libraries.by_url):
        return fingerprint(parts)


def _name_if_easy(parts: dict[str, Any]) -> str | None:
    with suppress(FingerprintError):
        return fingerprint(parts, MAX_UNASKED_OBJECTS)
    return None


def _former_names(parts: dict[str, Any]) -> list[str]:
    if libraries.were_told_otherwise():
        with libraries.told(libraries.as_formerly), suppress(FingerprintError):
            name = fingerprint(parts)
            return [name, *earlier_names(name)]
    return []
