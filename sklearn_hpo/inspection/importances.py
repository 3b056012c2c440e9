"""How much of the score's variance each parameter accounts for.

Within a branch this is Sobol's total effect, by Jansen's estimator: half the mean
squared change in the score when that parameter alone is drawn again.
"""

from collections import defaultdict
from itertools import combinations
from typing import Any

import numpy as np

from sklearn_hpo.inspection.surrogate import Surrogate, fit_surrogates
from sklearn_hpo.inspection.trials import Trials
from sklearn_hpo.space.dimensions import Categorical, Dimension
from sklearn_hpo.space.space import Branch

# Points at which a surrogate is read. These give shares to about 0.01.
N_POINTS = 4096


def param_importances(search: Any) -> dict[str, float]:
    """Return each parameter's share in the variation of the score.

    A forest is fitted to the candidates' scores. A parameter's importance is the
    variance of its predictions, over the whole space, that would vanish if that
    parameter were fixed. Interactions count for each parameter that takes part.

    Pruned candidates count, with a correction for the folds that they ran; so do
    those that Hyperband dropped, with one for their rung. Failed ones do not. In a
    list of dicts, the differences between the dicts go to the parameters that tell
    them apart.

    Parameters
    ----------
    search : fitted search
        Any of the four searches, with a score for at least two candidates.

    Returns
    -------
    importances : dict
        From parameter name to share, largest first. The shares sum to 1, and are
        equal if the score never changed. Constants are left out.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from sklearn_hpo import Integer, TPESearchCV, param_importances
    >>> space = {"max_depth": Integer(1, 4), "criterion": ["gini", "entropy"]}
    >>> search = TPESearchCV(DecisionTreeClassifier(random_state=0), space, n_iter=8)
    >>> list(param_importances(search.fit(*load_iris(return_X_y=True))))
    ['max_depth', 'criterion']
    """
    return shares(fit_surrogates(Trials(search)))


def shares(surrogates: dict[int, Surrogate]) -> dict[str, float]:
    """Return the importances over branches that are taken as equally likely."""
    variances: dict[str, float] = defaultdict(float)
    means = []
    unit = max(surrogate.magnitude for surrogate in surrogates.values())
    for surrogate in surrogates.values():
        mean, effects = _total_effects(surrogate, unit)
        means.append((surrogate.branch, mean))
        for name, effect in effects.items():
            variances[name] += effect / len(surrogates)
    # The variance of the branches' means, as a sum over pairs.
    for (first, first_mean), (second, second_mean) in combinations(means, 2):
        names = _telling_apart(first, second)
        for name in names:
            variance = ((first_mean - second_mean) / len(means)) ** 2
            variances[name] += variance / len(names)
    total = sum(variances.values())
    return {
        name: variances[name] / total if total else 1 / len(variances)
        for name in sorted(variances, key=lambda name: -variances[name])
    }


def _total_effects(surrogate: Surrogate, unit: float) -> tuple[float, dict[str, float]]:
    """Return the mean score over a branch, and each free parameter's total effect.

    Scores are counted in `unit`, so that their squares stay finite.
    """
    branch = surrogate.branch
    points, redrawn = np.random.default_rng(0).random((2, N_POINTS, branch.n_dims))
    scores = surrogate.predict(points) / unit
    effects = {}
    for column, name in enumerate(branch.free):
        moved = np.where(np.arange(branch.n_dims) == column, redrawn, points)
        changes = surrogate.predict(moved) / unit - scores
        effects[name] = float(np.mean(changes**2) / 2)
    return float(scores.mean()), effects


def _telling_apart(first: Branch, second: Branch) -> list[str]:
    """Name what differs between two branches: by preference, a choice like `kernel`."""
    a, b = first.dimensions, second.dimensions
    names = sorted(a.keys() | b.keys())
    choices = [name for name in names if _disjoint_choices(a.get(name), b.get(name))]
    return choices or [name for name in names if _text(a, name) != _text(b, name)]


def _text(dimensions: dict[str, Dimension], name: str) -> str | None:
    return repr(dimensions[name].outline()) if name in dimensions else None


def _disjoint_choices(first: Dimension | None, second: Dimension | None) -> bool:
    return (
        isinstance(first, Categorical)
        and isinstance(second, Categorical)
        and set(map(repr, first.values)).isdisjoint(map(repr, second.values))
    )
