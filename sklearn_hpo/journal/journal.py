"""The outcomes of finished fits, from which a search is resumed by running it again."""

from collections import defaultdict
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any

from sklearn_hpo.schedulers.records import Fit, Outcome, Status

#: A fit, as its setting, fold and resource: what it is, not when it was proposed.
type Key = tuple[str, int, int | None]

# All of an outcome that follows its status.
_measurements = attrgetter(*(one.name for one in fields(Outcome)[1:]))


def key_of(fit: Fit) -> Key:
    return fit.row.candidate.key, fit.fold, fit.row.resource


@dataclass
class Journal:
    """All that is needed to repeat a search without repeating its fits."""

    #: None if the search could not be fingerprinted, and so cannot be resumed.
    fingerprint: str | None
    #: The search's own seed, and the one for a splitter that has none.
    seed: int
    split_seed: int
    outcomes: dict[Key, Outcome] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        """Spell the outcomes as plain tuples, which skops can store too."""
        outcomes = self.outcomes.items()
        records = [(key, o.status.value, *_measurements(o)) for key, o in outcomes]
        return {**vars(self), "outcomes": records}

    def __setstate__(self, state: dict[str, Any]) -> None:
        records = state["outcomes"]
        outcomes = {key: Outcome(Status(word), *rest) for key, word, *rest in records}
        self.__dict__.update(state, outcomes=outcomes)

    def complete_settings(
        self, n_folds: int, resource: int | None
    ) -> dict[str, list[Outcome]]:
        """Return the outcomes of each setting that has a score on every fold."""
        scored: dict[str, dict[int, Outcome]] = defaultdict(dict)
        for (setting, fold, amount), outcome in self.outcomes.items():
            if amount == resource and outcome.status is Status.COMPLETE:
                scored[setting][fold] = outcome
        return {
            setting: [outcomes[fold] for fold in range(n_folds)]
            for setting, outcomes in scored.items()
            if len(outcomes) == n_folds
        }
