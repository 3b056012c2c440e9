"""Equal inputs have one fingerprint in every process, and unequal ones do not."""

import functools
import json
import os
import sys
import sysconfig
import threading
import types

import numpy as np
import pytest
from scipy import sparse

from sklearn_hpo.journal.fingerprint import FingerprintError, fingerprint
from sklearn_hpo.journal.suffix import earlier_names
from tests.long_runs import output_of


def of(obj):
    return fingerprint({"object": obj})


REALISTIC = """
    import dataclasses, enum, functools, json, logging, os, re, warnings
    import numpy as np, pandas as pd
    from scipy import sparse, stats
    from sklearn.base import BaseEstimator, TransformerMixin
    from sklearn.compose import ColumnTransformer, make_column_selector
    from sklearn.ensemble import HistGradientBoostingClassifier, StackingClassifier
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.feature_selection import SelectKBest, f_classif
    from sklearn.gaussian_process import GaussianProcessClassifier, kernels
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import fbeta_score, make_scorer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
    from sklearn.svm import SVC
    from sklearn_hpo import TPESearchCV

    STOP, WORD = {"a", "the", "of", "and"}, re.compile("[a-z0-9]+")
    LOG = logging.getLogger("script")
    n_calls = 0

    class Mode(enum.Enum):
        FAST = "fast"

    @dataclasses.dataclass(frozen=True)
    class Options:
        mode: Mode = Mode.FAST
        tags: frozenset = frozenset({"p", "q", "r"})

    @functools.lru_cache
    def factor():
        return FACTOR

    class Scale(TransformerMixin, BaseEstimator):
        def __init__(self, options=Options()):
            self.options = options

        def fit(self, X, y=None, sample_weight=None):
            global n_calls
            n_calls += 1
            LOG.debug("fit")
            return self

        def transform(self, X):
            return X * factor()

    def tokens(text):
        return [w for w in WORD.findall(text) if w not in STOP and w not in {"x", "y"}]

    rng = np.random.RandomState(0)
    X, y = rng.uniform(size=(24, 3)), np.arange(24) % 2
    texts = [f"the word{n % 5} of {n}" for n in range(24)]
    frame = pd.DataFrame({
        "number": X[:, 0],
        "kind": pd.Categorical(list("abc") * 8),
        "text": texts,
        "count": pd.array([None, *range(23)], dtype="Int64"),
        "when": pd.date_range("2020", periods=24, tz="UTC"),
    })
    columns = ColumnTransformer([
        ("numbers", Scale(), make_column_selector(dtype_include=float)),
        ("kinds", OneHotEncoder(), frame.columns[1:2]),
    ])
    C = {"svc__C": stats.loguniform(0.1, 10)}
    cases = {
        "frame": (make_pipeline(columns, SVC()), C, frame, None),
        "text": (
            make_pipeline(TfidfVectorizer(analyzer=tokens), SVC()), C, texts, "roc_auc"
        ),
        "lambda": (
            make_pipeline(FunctionTransformer(lambda X: np.log1p(X) + OFFSET), SVC()),
            C, X, make_scorer(fbeta_score, beta=2),
        ),
        "sparse": (
            make_pipeline(SelectKBest(f_classif), SVC(random_state=rng)),
            {"selectkbest__k": stats.randint(1, 3),
             "svc": [SVC(), LogisticRegression()]},
            sparse.csr_matrix(X), lambda model, X, y: model.score(X, y),
        ),
        "stack": (
            StackingClassifier([
                ("gp", GaussianProcessClassifier(kernels.RBF() + 1, optimizer=None)),
                ("boosting", HistGradientBoostingClassifier(max_iter=1)),
            ], cv=2),
            {"final_estimator": [SVC()], "passthrough": [False, True]}, X, None,
        ),
    }
    warnings.simplefilter("ignore")
    for name, (estimator, space, data, scoring) in cases.items():
        for _ in range(2):  # running a search must not change its fingerprint
            TPESearchCV(
                estimator, space, scoring=scoring, n_iter=1, cv=2, checkpoint=name
            ).fit(data, y)
    print(json.dumps({name: len(os.listdir(name)) for name in cases}))
"""


def test_realistic_searches_resume_in_another_process_until_they_are_edited(tmp_path):
    pytest.importorskip("pandas")

    def n_journals(hash_seed, factor, offset, padding=""):
        source = REALISTIC.replace("FACTOR", factor).replace("OFFSET", offset)
        return json.loads(
            output_of(tmp_path, padding + source, PYTHONHASHSEED=hash_seed)
        )

    first = n_journals("1", "2", "0")
    assert set(first.values()) == {1}
    assert n_journals("2", "2", "0", "\n    # Comments and line numbers.\n") == first
    assert n_journals("3", "3", "1") == {**first, "frame": 2, "lambda": 2}


def test_the_hash_of_plain_data_is_that_of_version_1():
    data = [
        1,
        1.0,
        True,
        None,
        "é",
        b"e",
        {"a": (1, [2])},
        {3, 4},
        np.eye(2),
        np.int8(1),
    ]
    assert of(data) == "ed9123f3c44fc066b6d1d67d769f36ce"


def define(source):
    namespace = {"__name__": "__main__", "np": np, "functools": functools}
    exec(source, namespace)
    return namespace["f"]


@pytest.mark.parametrize(
    "source",
    [
        "f = lambda x: x + {}",
        "f = lambda x, k={}: x + k",
        "f = lambda x, *, k={}: x + k",
        "k = {}\nf = lambda x: x + k",
        "k = np.array([{}])\nf = lambda x: [k for _ in x]",
        "g = lambda: {}\nf = lambda: g()",
        "f = (lambda k: lambda x: x + k)({})",
        "f = functools.partial(max, {})",
        "import typing\ntype K = typing.Literal[{}]\nf = lambda: K.__value__",
        "def f(n): return f(n - 1) if n else {}",
        "@functools.cache\ndef f(): return {}",
        "f = functools.singledispatch(lambda x: x); f.register(int, lambda x: {})",
        "import typing\nclass g(typing.NamedTuple):\n  k: int\nf = g({})",
        "f = np.vectorize(lambda x: {})",
        "class f: k = {}",
        "class g:\n  def fit(self): return {}\nclass f(g): pass",
        "class f:\n  @property\n  def k(self): return {}",
        "class f:\n  @staticmethod\n  def k(): return {}",
        "class g:\n  __slots__ = 'k'\nf = g(); f.k = {}",
        "class g:\n  def m(self): return self.k\no = g(); o.k = {}; f = o.m",
        "k = {}\nf = lambda frame: frame.query('x > @k')",
        "k = {}\nq = 'x > @k'\nf = lambda frame: frame.query(q)",
        "k = {}\nf = lambda frame, q='x > @k': frame.query(q)",
        "k = {}\nf = lambda frame, *, q='x > @k': frame.query(q)",
        "k = {}\nq = lambda: 'x > @k'\nf = lambda frame: frame.query(q())",
        "k = {}\nf = lambda frame: [frame.query(q) for q in ('x > @k', 'x < 9')]",
        "k = {}\nqs = dict(x=['x > @k'])\nf = lambda frame: frame.query(qs['x'][0])",
        "k = [{}]\ndef f(self): self.k.append(k[0])",
        "class f:\n  k = [{}]\n  def m(self): self.k = self.k[:]; self.k.append(0)",
        "k = []\nclass f:\n  k = {}\n  def m(self): k.append(self.k)",
        "class f:\n  k = {}\n  def m(self): self.k += 1",
        "class f:\n  k = {}\n  def m(self, v):\n    for one in v: self.k += one",
        "class f:\n  k = {}\n  def m(self, other): self.k += 1; other.k -= 1",
        "class f:\n  k = [{}]\n  def m(self, v): self.k = v; self.k.append(0)",
        "k = {}\ntotal = [0]\ndef f(): total[0] += k",
        "k = {}\ndef f(): return k\nf.k = 0",
    ],
)
def test_an_edit_to_the_users_code_changes_it(source):
    first, again, edited = (of(define(source.format(k))) for k in (1, 1, 2))
    assert first == again != edited


def test_an_alias_that_cannot_be_worked_out_counts_by_its_name():
    source = "type {0} = Undefined\nk = {0}\nf = lambda: k"
    assert of(define(source.format("A"))) != of(define(source.format("B")))


def test_a_lazy_import_counts_as_what_it_imports():
    source = "from math import sqrt\nf = lambda x: sqrt(x)"
    assert of(define(f"lazy {source}")) == of(define(source))
    missing = define("lazy import no_such_module as m\nf = lambda x: x or m.f(x)")
    assert of(missing) != of(define(source))


@pytest.mark.parametrize("use", ["read(config)", "x.query('x > @config.K')"])
def test_a_lock_in_a_module_does_not_hide_its_neighbours(use, monkeypatch):
    def reading(k):
        module = types.ModuleType("config")
        module.OPTIONS = {"lock": threading.Lock(), "nested": [{"k": k}]}
        module.OPTIONS["all"] = module.OPTIONS
        monkeypatch.setitem(sys.modules, "config", module)
        return of(define(f"import config\nf = lambda x: {use}"))

    assert reading(1) == reading(1) != reading(2)
    assert earlier_names(reading(1)) == earlier_names(reading(2))


def test_text_that_names_a_lock_does_not_hide_its_other_names():
    source = "import threading\nlock, k = threading.Lock(), {}\n"
    source += "f = lambda x: x.query('@lock @k')"
    assert of(define(source.format(1))) != of(define(source.format(2)))


def test_a_log_that_grows_in_place_through_self_is_a_tally():
    cls = define(
        "class f:\n  log = []\n  def m(self): self.log += [1]; f.log.append(2)"
    )
    before = of(cls)
    cls().m()
    assert of(cls) == before


def test_an_attribute_that_was_taken_for_a_tally_leaves_the_former_name():
    source = "class f:\n  k = {}\n  def m(self, other): self.k += 1; other.k -= 1"
    first, edited = (earlier_names(of(define(source.format(k)))) for k in (1, 2))
    assert first == edited != []


def test_an_edit_leaves_the_names_of_releases_that_were_blind_to_it():
    source = "a, b = {}, {}\nf = lambda x, q='x > @b': x.query('x > @a').query(q)"
    first, new_a, new_b = (
        earlier_names(of(define(source.format(*ab)))) for ab in [(1, 1), (2, 1), (1, 2)]
    )
    assert first == new_b != new_a and first[-1] == new_a[-1]


def test_a_long_list_of_text_is_data_and_no_query():
    source = "k, tweets = {}, ['hi @k'] * 201\nf = lambda model: model.eval(tweets)"
    assert of(define(source.format(1))) == of(define(source.format(2)))


def test_a_list_of_queries_adds_one_suffix():
    source = "k, qs = {}, ['x > @k']\nf = lambda x: x.query(qs[0])"
    first, second = (of(define(source.format(k))) for k in (1, 2))
    assert first != second
    assert earlier_names(first) == earlier_names(second) == [first[:32]]


@pytest.mark.parametrize(
    ("use", "member"), [("config.K * x.config", "other"), ("read(config)", "__file__")]
)
def test_a_modules_place_and_unread_values_do_not_count(use, member, monkeypatch):
    monkeypatch.setitem(sys.modules, "config", module := types.ModuleType("config"))
    function = define(f"import config\nf = lambda x: {use}")
    vars(module).update({"K": 1, member: "here"})
    before = of(function)
    setattr(module, member, "there")
    assert of(function) == before


@pytest.mark.parametrize("use", ["kit", "kit.Model", "kit.plain", "kit.cached"])
def test_another_release_of_a_library_changes_it(use, monkeypatch):
    monkeypatch.setitem(sys.modules, "kit", kit := types.ModuleType("kit"))
    kit.__file__ = os.path.join(sysconfig.get_path("purelib"), "kit.so")
    exec("class Model: pass\ndef plain(): pass\ndef cached(): pass", vars(kit))
    kit.cached = functools.cache(kit.cached)
    del kit.cached.__wrapped__  # so that, like a compiled function, it is only a name
    function = define(f"import kit\ng = {use}\nf = lambda: g")
    before = of(function)
    kit.__version__ = "2.0"
    assert of(function) != before


@pytest.mark.parametrize("use", ["features.scale(x)", "apply(features, x)"])
def test_an_edit_to_a_users_module_changes_it(use, monkeypatch):
    def calling(k):
        module = types.ModuleType("features")
        module.scale = define(f"f = lambda x: {k} * x")
        module.lock = threading.Lock()
        monkeypatch.setitem(sys.modules, "features", module)
        helper = "apply = lambda module, x: module.scale(x)"
        return of(define(f"import features\n{helper}\nf = lambda x: {use}"))

    assert calling(1) == calling(1) != calling(2)


@pytest.mark.parametrize(
    "source",
    [
        "n = 0\ndef f():\n  global n\n  n += 1",
        "class g:\n  @functools.cached_property\n  def k(self): return 1\n"
        "o = g(); o.n = 1\nf = lambda: o.k",
        "log = []\ndef f(): log.append(1)",
        "def f(): f.log.append(1)\nf.log = []",
        "class f:\n  log = []\n  def __init__(self): self.log.append(1)",
        "seen = {'n': 0}\ndef f(): seen['n'] += 1",
        "class f:\n  n = 0\n  def __init__(self): f.n += 1",
    ],
)
def test_counting_or_caching_calls_does_not_change_it(source):
    function = define(source)
    before = of(function)
    function()
    assert of(function) == before


def test_unequal_data_differ():
    ones = np.ones((2, 2))
    data = [
        *(1, 1.0, True, "1", b"1", [1], (1,), {1}, {1: 1}, [[1]], [(1,)], [{1: 1}]),
        *(np.int64(1), np.float64(1), np.array(1), np.array([1]), np.array([1], "O")),
        *(["a", "b"], ["ab"], ["b", "a"], np.array(["a", "b"])),
        *(ones, ones.ravel(), ones.astype("f4"), ones.view("i8")),
        *(np.ma.masked_array(ones), np.ma.masked_array(ones, np.eye(2))),
        *(
            sparse.csr_matrix(ones),
            sparse.csc_matrix(ones),
            sparse.eye_array(2).tocsr(),
        ),
        *([0] * 5000, [0] * 4999 + [1], np.zeros(10**6), np.arange(10**6) // 999_999.0),
    ]
    assert len(set(map(of, data))) == len(data)


def test_layout_and_identity_do_not_matter(tmp_path):
    array = np.arange(24.0).reshape(4, 6)
    np.save(tmp_path / "array.npy", array)
    layouts = [
        np.asfortranarray(array),
        np.repeat(array, 2, axis=1)[:, ::2],
        np.load(tmp_path / "array.npy", mmap_mode="r"),
    ]
    assert set(map(of, layouts)) == {of(array)}
    word = os.fsdecode(b"some word")
    assert of([word, word]) == of(["some word", word[:4] + word[4:]])


def test_pandas_frames_differ_by_values_labels_and_types():
    pd = pytest.importorskip("pandas")
    columns = [
        [1, 2],
        [1.0, 2.0],
        ["1", "2"],
        ["1", None],
        pd.Categorical([1, 2]),
        pd.Categorical([1, 2], categories=[2, 1]),
        pd.array([2**60, None], dtype="Int64"),
        pd.array([2**60 + 1, None], dtype="Int64"),
        pd.arrays.SparseArray([0, 1]),
        pd.arrays.SparseArray([1, 0]),
        pd.date_range("2020", periods=2, tz="UTC"),
        pd.date_range("2021", periods=2, tz="UTC"),
        pd.period_range("2020", periods=2, freq="D"),
    ]
    frames = [pd.DataFrame({"a": column, "b": [0, 0]}) for column in columns]
    plain = frames[0]
    frames += [plain.rename(columns={"a": "c"}), plain.set_index("a"), plain["a"]]
    frames += [plain.set_axis([5, 6]), plain.set_index(["a", "b"], drop=False)]
    assert len(set(map(of, frames))) == len(frames)
    assert [of(frame.copy()) for frame in frames] == list(map(of, frames))
    assert of(plain[["a"]].assign(b=0)) == of(plain)


def test_polars_frames_differ_by_values_and_not_by_chunks():
    pl = pytest.importorskip("polars")
    columns = [
        [1, 2],
        ["1", "2"],
        [2**60, None],
        [2**60 + 1, None],
        [[1], [2]],
        [[1], []],
        [[2**60, None], []],
        [[2**60 + 1, None], []],
        [1.0, None],
        [1.0, np.nan],
    ]
    frames = [pl.DataFrame({"a": column}) for column in columns]
    assert len(set(map(of, frames))) == len(frames)
    chunked = [pl.concat([frame[:1], frame[1:]], rechunk=False) for frame in frames]
    assert list(map(of, chunked)) == list(map(of, frames))


def test_polars_nulls_and_nans_differ_in_the_suffix_alone():
    pl = pytest.importorskip("polars")
    null, nan, whole = (of(pl.Series([1.0, last])) for last in (None, np.nan, 2.0))
    assert null != nan and null[:33] == nan[:32] + "-"
    assert earlier_names(whole) == [whole[:32]]  # the suffix of the library's build


def test_large_wide_and_text_data_are_read_in_bulk():
    pd = pytest.importorskip("pandas")
    n = 3000
    texts = [f"text {i}" for i in range(n)]
    mixed = {"text": texts, "kind": pd.Categorical(texts), "n": pd.array(range(n))}
    data = [
        texts,
        [text.split() for text in texts],
        [{"word": text, "n": 1} for text in texts],
        list(np.arange(n)),
        sparse.eye_array(n).tocsc(),
        pd.DataFrame(np.zeros((2, n))).assign(text="a"),
        pd.DataFrame(mixed, index=pd.date_range("2020", periods=n, tz="UTC")),
    ]
    assert fingerprint({"object": data}, max_objects=300) == of(data)


def test_too_many_objects_in_a_suffix_give_no_partial_fingerprint():
    function = define("k = [{n} for n in range(500)]\nf = lambda x: x.query('@k')")
    with pytest.raises(FingerprintError, match="too many objects"):
        fingerprint({"object": function}, max_objects=300)


def test_a_local_list_does_not_hide_a_class_attribute_of_its_name():
    def picker(chosen):
        class Picker:
            columns = chosen

            def pick(self):
                columns = list(self.columns)
                columns.append(1)
                return columns

        return Picker

    assert of(picker([0])) == of(picker([0])) != of(picker([3]))


def test_a_functions_attributes_count():
    def scorer():
        pass

    scorer.weight = 1
    before = of(scorer)
    scorer.weight = 2
    assert of(scorer) != before


@pytest.mark.parametrize(
    "statement", ["from . import part", "from .part import K", "from kit import part"]
)
def test_a_submodule_that_a_function_imports_counts(statement, tmp_path, monkeypatch):
    (tmp_path / "kit").mkdir()
    (tmp_path / "kit" / "__init__.py").write_text(f"def use():\n    {statement}\n")
    (part := tmp_path / "kit" / "part.py").write_text("K = 1")
    monkeypatch.syspath_prepend(tmp_path)
    for module in ("kit", "kit.part"):
        monkeypatch.delitem(sys.modules, module, raising=False)
    use = __import__("kit").use
    before = of(use)
    part.write_text("K = 2")
    assert of(use) != before


@pytest.mark.parametrize("name", ["bare_folder", "not_installed"])
def test_a_function_may_import_what_has_no_source(name, tmp_path, monkeypatch):
    (tmp_path / "bare_folder").mkdir()
    function = define(f"def f():\n  import {name}")
    before = of(function)
    monkeypatch.syspath_prepend(tmp_path)
    assert of(function) == before
