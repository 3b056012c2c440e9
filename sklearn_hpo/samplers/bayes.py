"""Bayesian optimisation: a Gaussian process for each branch, and an acquisition."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from sklearn_hpo.samplers import gaussian_process as gp
from sklearn_hpo.samplers.acquisition import Acquisition
from sklearn_hpo.samplers.base import (
    Evidence,
    History,
    Indices,
    Location,
    Mask,
    by_merit,
    thin,
)
from sklearn_hpo.samplers.warping import warp
from sklearn_hpo.space.dimensions import Array
from sklearn_hpo.space.space import Branch, Space

# The most results that a branch's process is conditioned on, and that its theta is
# fitted to. The cost is cubic in each; the best half are always kept.
MAX_POINTS = 400
MAX_FIT_POINTS = 100
# The most branches that one proposal models. Its cost grows with them.
MAX_BRANCHES = 8
# How far above its one result a branch is hoped to reach, on average, in deviations of
# the targets. More results leave less hope. Lower gives up sooner on a poor start.
HOPE = 3.0
# Theta is refitted when the results have grown by this factor: accuracy against speed.
REFIT_GROWTH = 1.1
# The acquisition is maximised over random points, then over rounds of ever shorter
# steps from the best ones so far. More of each is more exact and slower.
N_RANDOM = 32
N_LOCAL = 96
N_PARENTS = 4
STEP_SIZES = (0.2, 0.07, 0.02)
# How many coordinates a step changes, on average: fewer suits high dimensions.
N_MOVED = 6
# The factor on the process's deviation. A fit to few results is too sure of itself, and
# a bold candidate that fails costs one fold only. Higher explores more.
BOLDNESS = 1.7
# The share of that deviation which is lost amid failures. Higher wastes fewer fits
# there, and is slower to find a working spot among them.
CAUTION = 0.8
# The deviations by which a point at an end of its range is expected to score lower.
# People write ranges to hold the best value, yet a process is least sure at their ends
# and is drawn there. Results near an end shrink the deviation, and so overrule this.
# Higher wastes fewer fits in corners, and is slower to find a winner in one.
EDGE_DOUBT = 1.2
# The variance that a result gains for each unit of its shortfall: a small rung has few
# rows or folds. More takes less from such results.
SHORTFALL_NOISE = 0.02
# A branch with fewer candidates than this on a rung or above it goes first among those
# that start there. Lower misses more models that are poor on little and best on all.
N_PER_RUNG = 2


@dataclass(frozen=True)
class _Targets:
    """The results of all branches, on one scale."""

    y: Array
    noise: Array
    #: Shape (n, 1), or (n, 0) in a search with no resource.
    shortfalls: Array
    #: The largest resource leads, since a small one may flatter. Then the best does.
    ranked: Indices

    @classmethod
    def of(cls, evidence: Evidence) -> _Targets:
        y, noise = warp(evidence.scores, evidence.errors)
        shortfalls = np.empty((len(y), 0))
        if evidence.shortfalls is not None:
            shortfalls = evidence.shortfalls[:, None]
            noise += SHORTFALL_NOISE * evidence.shortfalls
        return cls(y, noise, shortfalls, np.lexsort([-y, *shortfalls.T]))


@dataclass(frozen=True)
class _Model:
    """What is believed of one branch."""

    posterior: gp.Posterior
    #: Which of the posterior's results are failures.
    failed: Mask
    #: The candidates to climb from, and the highest of their means.
    leaders: Array
    top: float


class BayesSampler:
    """Suggest the points of highest acquisition.

    Branches share the scale of their targets and nothing else: a branch's parameters
    mean nothing in another. Where results have a shortfall, it is the process's last
    input, so that it learns how far to trust a small resource (Klein et al. 2020).
    Points are judged at the full one.
    """

    def __init__(self, space: Space, acquisition: Acquisition) -> None:
        self._branches = space.branches
        self._sizes = np.array([branch.size for branch in space.branches])
        self._acquisition = acquisition
        self._thetas: dict[int, Array] = {}
        self._n_fitted = [1] * len(space.branches)

    def suggest(
        self, history: History, evidence: Evidence, rng: np.random.Generator
    ) -> Iterator[Location]:
        targets = _Targets.of(evidence)
        scored = history.branches[evidence.candidates]
        finished = np.delete(history.branches, evidence.pending)
        owed = _tries_owed(history, evidence, len(self._branches))
        models, offers = {}, {}
        for index in self._shortlist(scored, history.branches, targets.y, rng).tolist():
            branch = self._branches[index]
            if index in scored or index not in finished:
                models[index] = self._model(index, history, evidence, targets)
            elif owed[index]:
                # It has only failed on too small a resource, so nothing is known of it.
                draws = rng.random((N_RANDOM, branch.n_dims))
                offers[index] = branch.snap_enlarged(draws), np.zeros(N_RANDOM)
        tops = [model.top for model in models.values()]
        if scored[targets.ranked[0]] not in models:
            tops.append(targets.y[targets.ranked[0]])
        for index, model in models.items():
            merit = partial(self._merit, model, max(tops))
            offers[index] = _climb(merit, self._branches[index], model.leaders, rng)
        return by_merit(offers, owed)

    def _model(
        self, index: int, history: History, evidence: Evidence, targets: _Targets
    ) -> _Model:
        """Condition a branch's process on its results and its pending candidates."""
        branch, y, noise = self._branches[index], targets.y, targets.noise
        ordered = np.append(branch.ordered, np.ones(targets.shortfalls.shape[1], bool))
        is_own = history.branches == index
        own = targets.ranked[is_own[evidence.candidates[targets.ranked]]]
        points = history.points[evidence.candidates[own], : branch.n_dims]
        pending = history.points[evidence.pending[is_own[evidence.pending]]]
        pending = pending[:, : branch.n_dims]
        X = np.hstack([points, targets.shortfalls[own]])
        theta = self._theta(index, X, ordered, y[own], noise[own])
        kept = thin(np.arange(len(own)), MAX_POINTS, MAX_POINTS // 2)
        rows = own[kept]
        known = np.vstack([X[kept], _in_full(pending, ordered)])
        posterior = gp.Posterior.given(known, ordered, y[rows], noise[rows], theta)
        contenders = np.vstack([points[: 2 * N_PARENTS], pending])
        means, _ = posterior.predict(_in_full(contenders, ordered))
        leaders = contenders[np.argsort(-means, kind="stable")[:N_PARENTS]]
        return _Model(posterior, np.isnan(evidence.scores[rows]), leaders, means.max())

    def _shortlist(
        self, scored: Indices, tried: Indices, y: Array, rng: np.random.Generator
    ) -> Indices:
        """Return the branches to model, given those of the results and the candidates.

        They have been tried, and have settings left. Of too many, the best stays, and
        the others draw lots that favour a high result and few tries.
        """
        n_tried = np.bincount(tried, minlength=len(self._sizes))
        unfinished = np.flatnonzero((n_tried > 0) & (n_tried < self._sizes))
        if len(unfinished) <= MAX_BRANCHES:
            return unfinished
        tops = np.full(len(n_tried), y.min())
        np.maximum.at(tops, scored, y)
        hopes = tops[unfinished]
        hopes[hopes.argmax()] = np.inf
        hopes += rng.exponential(HOPE / np.sqrt(n_tried[unfinished]))
        return unfinished[np.argsort(-hopes, kind="stable")[:MAX_BRANCHES]]

    def _merit(self, model: _Model, best: float, points: Array) -> Array:
        posterior, failed = model.posterior, model.failed
        inputs = _in_full(points, posterior.ordered)
        mean, deviation = posterior.predict(inputs)
        ordered = posterior.ordered[: points.shape[1]]
        mean -= EDGE_DOUBT * _extremeness(points, ordered) * deviation
        if failed.any():
            deviation *= 1 - CAUTION * _risk(posterior, failed, inputs)
        return self._acquisition(mean, BOLDNESS * deviation, best)

    def _theta(
        self, index: int, X: Array, ordered: Mask, y: Array, noise: Array
    ) -> Array:
        """Return a branch's theta, refitted if need be. Leading results come first."""
        if index not in self._thetas:
            self._thetas[index] = gp.prior(ordered)[0]
        if len(y) >= REFIT_GROWTH * self._n_fitted[index]:
            kept = thin(np.arange(len(y)), MAX_FIT_POINTS, MAX_FIT_POINTS // 2)
            self._thetas[index] = gp.fit_theta(
                self._thetas[index], X[kept], ordered, y[kept], noise[kept]
            )
            self._n_fitted[index] = len(y)
        return self._thetas[index]


def _tries_owed(history: History, evidence: Evidence, n_branches: int) -> Indices:
    """Count the candidates that each branch lacks on the next one's rung or above.

    A branch's process cannot foresee what it gains from a resource that it has not had.
    A failure among the evidence would be one on that rung too, and so counts.
    """
    if evidence.shortfalls is None:
        return np.zeros(n_branches, dtype=np.intp)
    counted = np.isnan(evidence.scores)
    counted |= evidence.shortfalls <= evidence.next_shortfall
    tried = history.branches[np.union1d(evidence.candidates[counted], evidence.pending)]
    return np.maximum(N_PER_RUNG - np.bincount(tried, minlength=n_branches), 0)


def _in_full(points: Array, ordered: Mask) -> Array:
    """Return points as a process's inputs: with a shortfall of 0, if it has one."""
    return np.hstack([points, np.zeros((len(points), len(ordered) - points.shape[1]))])


def _extremeness(points: Array, ordered: Mask) -> Array:
    """Rate how near each point is to the ends of its ranges: 0 at their centre."""
    return np.abs(2 * points - 1) ** 3 @ ordered / np.sqrt(max(len(ordered), 1))


def _risk(posterior: gp.Posterior, failed: Mask, points: Array) -> Array:
    """Rate from 0 to 1 how much nearer each point is to a failure than to a success."""
    results = posterior.X[: len(failed)]
    nearness = gp.correlation(points, results, posterior.ordered, posterior.theta)
    to_failure = nearness[:, failed].max(axis=1)
    return to_failure / (to_failure + nearness[:, ~failed].max(axis=1, initial=1e-300))


def _climb(
    merit: Callable[[Array], Array],
    branch: Branch,
    leaders: Array,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Return the points visited on the way to the highest merit, and their merits.

    Every point is snapped before it is judged, so integers and categories are
    optimised as such.
    """
    points = branch.snap_enlarged(
        np.vstack(
            [
                rng.random((N_RANDOM, branch.n_dims)),
                _step(branch, leaders, STEP_SIZES[0], rng),
            ]
        )
    )
    merits = merit(points)
    for size in STEP_SIZES[1:]:
        parents = points[np.argsort(-merits, kind="stable")[:N_PARENTS]]
        children = branch.snap_enlarged(_step(branch, parents, size, rng))
        points = np.vstack([points, children])
        merits = np.concatenate([merits, merit(children)])
    _, distinct = np.unique(merits, return_index=True)
    return points[distinct], merits[distinct]


def _step(
    branch: Branch, parents: Array, size: float, rng: np.random.Generator
) -> Array:
    """Return random neighbours of `parents`."""
    points = parents[np.arange(N_LOCAL) % len(parents)]
    # A step must be able to reach the next level of a coarse dimension.
    steps = rng.standard_normal(points.shape) * np.maximum(size, 0.4 / branch.n_levels)
    chance = rng.random(points.shape)
    moved = points + steps * (chance < N_MOVED / branch.n_dims)
    redrawn = np.where(chance < size, chance / size, points)
    return np.where(branch.ordered, moved, redrawn)
