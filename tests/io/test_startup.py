import subprocess
import sys

import pytest

import hsinb

RUN = """
import sys
from hsinb.cli.main import main
assert main() == 0
print(*sys.modules)
"""
NEVER = {"pandas", "scipy.stats", "matplotlib", "rasterio", "h5py", "skops", "torch._dynamo", "torch_geometric"}
NEVER |= {"charset_normalizer", "numpy.f2py"}
pytest.importorskip("sklearn", "1.9", reason="the imports of older releases differ: 1.6 loads pandas itself")


def python(code, *args, cwd=None):
    return subprocess.check_output([sys.executable, "-W", "error", "-c", code, *args], text=True, cwd=cwd)


@pytest.mark.parametrize(
    "line, needed, needless",
    [
        ("info c.hdr", "numpy", {"scipy", "joblib", "numba", "numpy.ma", "numpy.random", "importlib.metadata"}),
        ("classify c.hdr -l t.hdr -o m.hdr --save-model again", "numba", {"torch", "skimage"}),
        ("predict model c.hdr -o m.hdr", "numba", {"torch", "skimage", "numba.np.random.generator_methods"}),
        ("cluster c.hdr -k 4 -o m.hdr --cover fields --set epochs=2 --set votes=1", "torch", set()),
    ],
)
def test_a_command_imports_no_large_library_that_it_does_not_use(tmp_path, fields, line, needed, needless):
    scene, train = fields[0], hsinb.random_split(fields[1], per_class=10, random_state=0).train
    hsinb.write_scene(tmp_path / "c.hdr", scene)
    hsinb.write_map(tmp_path / "t.hdr", train)
    if line.startswith("predict"):
        model = hsinb.AutoClassifier().fit(scene, train)
        model.predict(hsinb.read_scene(tmp_path / "c.hdr"))  # so that its loops are compiled, and kept
        hsinb.save_model(model, tmp_path / "model")
    modules = set(python(RUN, *line.split(), cwd=tmp_path).splitlines()[-1].split())
    assert needed in modules
    assert modules & (NEVER | needless) == set()


def test_scikit_learn_still_does_what_needs_the_postponed_libraries():
    work = """
import numpy as np, pandas as pd, scipy.stats
from sklearn import covariance, isotonic, metrics, preprocessing
X = np.random.default_rng(0).random((30, 2))
print(metrics.roc_auc_score(X[:, 0] > 0.5, X[:, 1]), metrics.label_ranking_average_precision_score(X > 0.5, X[::-1]))
print(preprocessing.SplineTransformer().fit_transform(pd.DataFrame(X)).std())
print(isotonic.check_increasing(X[:, 0], -X[:, 0]))
print(covariance.MinCovDet(random_state=0).fit(X).location_, preprocessing.PowerTransformer().fit(X).lambdas_)
print(scipy.stats.chi2.__class__, np.testing.assert_equal(1, 1))
"""
    start = """
import sys
from hsinb.cli.startup import SELDOM_USED, postponed
with postponed(SELDOM_USED):
    import sklearn.cluster
assert not SELDOM_USED.keys() & sys.modules.keys()
"""
    assert python(start + work) == python(work)
