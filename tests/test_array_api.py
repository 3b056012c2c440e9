"""Other libraries' arrays, under scikit-learn's array API dispatch."""

from types import SimpleNamespace

import numpy as np
import pytest
import sklearn
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_hpo import HyperbandSearchCV, Real, TPESearchCV
from sklearn_hpo.evaluation.copying import exact_copy
from sklearn_hpo.journal.fingerprint import fingerprint
from tests.searching import assert_scores_as_grid_search, every_search, sized_search

X, y = make_classification(120, 6, random_state=0)
ALPHAS = {"alpha": Real(0.1, 10)}


@pytest.fixture(autouse=True)
def dispatch(monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    with sklearn.config_context(array_api_dispatch=True):
        yield


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def on_device():
    """Move values to a mock device that, like a GPU, NumPy cannot read."""
    xp = pytest.importorskip("array_api_strict")
    return lambda values: xp.asarray(values, device=xp.Device("device1"))


@every_search
def test_labels_and_folds_may_be_on_a_device(kind, on_device):
    folds = [tuple(map(on_device, fold)) for fold in KFold(3).split(X)]
    space = {"tol": Real(1e-4, 1.0, "log-uniform")}
    search = sized_search(kind, LogisticRegression(), space, 5, 80, cv=folds)
    data = on_device(X), on_device(y)
    assert_scores_as_grid_search(search.fit(*data), *data)


def test_epochs_get_their_classes_in_the_library_of_the_labels(torch):
    data = torch.asarray(X), torch.asarray(y)
    search = HyperbandSearchCV(
        GaussianNB(), {"var_smoothing": Real(0, 1)}, resource="epochs", max_resources=3
    )
    assert torch.equal(search.fit(*data).classes_, torch.asarray([0, 1]))


def test_a_scorer_may_return_a_tensor(torch):
    def scoring(model, X, y):
        return -((model.predict(X) - y) ** 2).mean()

    data = torch.asarray(X), torch.asarray(X[:, 0])
    search = TPESearchCV(Ridge(solver="svd"), ALPHAS, n_iter=3, scoring=scoring)
    assert_scores_as_grid_search(search.fit(*data), *data)


def test_a_score_may_be_an_array_whose_size_is_a_method():
    def scoring(model, X, y):
        return SimpleNamespace(item=lambda: 0.25, shape=(), size=tuple)

    search = TPESearchCV(Ridge(), {"alpha": [1]}, scoring=scoring)
    assert search.fit(X, y).best_score_ == 0.25


def test_folds_may_still_be_ranges():
    search = TPESearchCV(Ridge(), {"alpha": [1]}, cv=[(range(80), range(80, 120))])
    expected = Ridge().fit(X[:80], y[:80]).score(X[80:], y[80:])
    assert search.fit(X, y).best_score_ == expected


def test_not_all_that_has_a_grad_fn_is_copied_as_a_tensor():
    class Loss:
        def grad_fn(self):
            return 2

    assert exact_copy(Loss()).grad_fn() == 2


@pytest.mark.filterwarnings("ignore:.*requires_grad")
def test_a_pipeline_takes_the_output_of_a_network(torch):
    data = 2 * torch.tensor(X, requires_grad=True), torch.asarray(X[:, 0])
    pipeline = make_pipeline(StandardScaler(), Ridge(solver="svd"))
    search = TPESearchCV(pipeline, {"ridge__alpha": ALPHAS["alpha"]}, n_iter=3)
    assert_scores_as_grid_search(search.fit(*data), *data)


def test_a_checkpoint_resumes_with_an_equal_tensor(torch, tmp_path):
    search = TPESearchCV(Ridge(solver="svd"), ALPHAS, n_iter=3, checkpoint=tmp_path)
    # All three are alive at once, and so lie at different addresses.
    first, again, other = (
        search.fit(rows, torch.tensor(X[:, 0])).cv_results_["mean_fit_time"].tolist()
        for rows in [torch.tensor(X), torch.tensor(X), torch.tensor(X + 1)]
    )
    assert first == again != other


def test_a_tensor_can_still_grow_after_its_fingerprint_is_taken(torch):
    fingerprint({"X": (buffer := torch.zeros(1))})
    assert len(buffer.resize_(9)) == 9


def test_tensors_are_told_apart_by_their_content(torch):
    def tensors():
        dense = torch.tensor(np.eye(3))
        torch.manual_seed(0)
        return [
            *(dense, 2 * dense, dense.float(), dense.bfloat16(), dense.view(-1)),
            *(dense[0, 0], dense[:1, 0], dense[:0], (1j * dense).conj()),
            *(dense.to_sparse(), (2 * dense).to_sparse(), torch.nn.Parameter(dense)),
            *(torch.nn.Linear(2, 2), torch.nn.Linear(2, 2), dense[0], dense[1]),
            *(dense.clone().requires_grad_(), dense.to(torch.float8_e5m2)),
        ]

    first, second = (
        [fingerprint({"X": one}) for one in made] for made in [tensors(), tensors()]
    )
    assert first == second
    assert len(set(first)) == len(first)
