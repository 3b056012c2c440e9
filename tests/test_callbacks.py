"""What `sklearn.callback` objects hear of a search, and how they end one."""

import re

import joblib
import pytest
import sklearn
from sklearn import callback
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_hpo import HyperbandSearchCV, Real
from tests.estimators import STRENGTH, Formula, hill
from tests.searching import ROWS, assert_same_results, every_search, sized_search

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")

IS_1_9 = sklearn.__version__.startswith("1.9.")
UNIT = {"a": Real(0, 1)}


class Listener(callback.FitCallback):
    """Writes down each hook, and asks for a stop after `patience` candidates."""

    def __init__(self, patience=None):
        self.patience = patience
        self.heard = []

    def setup(self, estimator, context):
        self.heard.append("setup")

    def teardown(self, estimator, context):
        self.heard.append("teardown")

    def on_fit_task_begin(self, estimator, context):
        self.heard.append(f"begin {context.task_name}")

    def on_fit_task_end(self, estimator, context):
        self.heard.append(f"end {context.task_name}")
        return self.heard.count("end candidate-evaluation") == self.patience


def listen(kind, listener, **options):
    search = sized_search(kind, Formula(hill), UNIT, 20, cv=4, **options)
    return search.set_callbacks(listener).fit(ROWS)


@every_search
def test_a_callback_hears_of_each_row(kind):
    search = listen(kind, listener := Listener())
    row = ["begin candidate-evaluation", "end candidate-evaluation"]
    assert listener.heard == [
        *("setup", "begin fit", "begin search"),
        *row * len(search.cv_results_["params"]),
        *("end search", "begin refit-with-best-params", "end refit-with-best-params"),
        *("end fit", "teardown"),
    ]


@every_search
def test_a_callback_can_end_the_search_with_a_winner(kind):
    search = listen(kind, Listener(patience=2))
    assert search.stop_reason_ == "callback"
    assert 2 <= len(search.cv_results_["params"]) < 10
    assert search.best_estimator_.score_ == search.best_score_


@every_search
def test_a_callback_that_ends_a_resumed_search_keeps_the_earlier_winner(kind):
    search = listen(kind, Listener(), warm_start=True)
    winner = search.best_params_
    assert search.best_index_ > 2
    search.set_callbacks(Listener(patience=1)).fit(ROWS)
    assert (search.stop_reason_, search.best_params_) == ("callback", winner)


@every_search
def test_a_callbacks_stop_does_not_depend_on_n_jobs(kind):
    alone = listen(kind, Listener(patience=2))
    with joblib.parallel_config(backend="threading"):
        assert_same_results(listen(kind, Listener(patience=2), n_jobs=8), alone)


@every_search
def test_a_callback_is_torn_down_after_an_error(kind):
    listener = Listener()
    with pytest.raises(ValueError, match="too steep"):
        listen(kind, listener, error_score="raise", initial_params=[{"a": 1}])
    assert listener.heard[-1] == "teardown"


def logistic_search(kind, model):
    strong = [1e-4, 1e-3] if STRENGTH == "C" else [1e4, 1e3]
    return sized_search(kind, model, {STRENGTH: strong}, 5, 75, cv=2)


@every_search
def test_a_propagated_callback_hears_the_refit_begin_once(kind):
    class Propagated(
        Listener, *[] if IS_1_9 else [callback.AutoPropagatedCallbackMixin]
    ):
        max_propagation_depth = None

    listener = Propagated()
    search = logistic_search(kind, LogisticRegression()).set_callbacks(listener)
    search.fit(*load_iris(return_X_y=True))
    hooks = [hook.split()[0] for hook in listener.heard]
    assert hooks.count("begin") == hooks.count("end")
    assert not hasattr(search.best_estimator_, "_skl_callbacks")


@every_search
def test_scikit_learns_progress_bar_reaches_its_end(kind, capsys, monkeypatch):
    pytest.importorskip("rich")
    monkeypatch.setenv("COLUMNS", "120")
    search = logistic_search(kind, LogisticRegression())
    search.set_callbacks(callback.ProgressBar()).fit(*load_iris(return_X_y=True))
    shown = capsys.readouterr().out
    assert re.search(rf"{kind.__name__} - fit .*100%", shown)
    assert re.search(r"search .*100%", shown)


@every_search
def test_a_scoring_monitor_on_the_estimator_logs_every_fit(kind):
    monitor = callback.ScoringMonitor(
        **{"scoring" if IS_1_9 else "scoring_train": "accuracy"}
    )
    model = LogisticRegression(solver="lbfgs").set_callbacks(monitor)
    search = logistic_search(kind, model)
    search.set_callbacks(monitor).fit(*load_iris(return_X_y=True))
    n_fits = search.cv_results_["n_splits_evaluated"].sum() + 1
    assert len(monitor.get_logs(select="all")) == n_fits


@pytest.mark.skipif(IS_1_9, reason="callbacks ask for metadata from 1.10 on")
@every_search
def test_a_callback_gets_the_metadata_that_it_asks_for(kind):
    class Validating(Listener):
        def on_fit_task_end(self, estimator, context, *, X_val=None):
            self.heard.append(X_val)

    with sklearn.config_context(enable_metadata_routing=True):
        listener = Validating().set_on_fit_task_end_request(X_val=True)
        search = sized_search(kind, Formula(hill), UNIT, cv=4).set_callbacks(listener)
        search.fit(ROWS, X_val="held out")
    assert None not in listener.heard and "held out" in listener.heard


def test_a_pipeline_with_a_progress_bar_is_refitted_by_epochs():
    pytest.importorskip("rich")
    pipeline = make_pipeline(StandardScaler(), SGDClassifier(random_state=0))
    space = {"sgdclassifier__alpha": [0.01, 0.1]}
    search = HyperbandSearchCV(pipeline, space, resource="epochs", max_resources=3)
    search.set_callbacks(callback.ProgressBar()).fit(*load_iris(return_X_y=True))
    assert search.best_estimator_[-1].t_ == 3 * 150 + 1
