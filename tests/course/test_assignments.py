"""The shipped assignments: solutions pass, blanks do not, and each well-known mistake gets its own hint."""

import ast
import re
from functools import cache

import matplotlib.pyplot as plt
import pytest

from hsinb.tools import checks
from hsinb.tools.grading import checks_in
from hsinb.tools.student_copies import TEXT_BLANK, read_notebook, solved_assignments, student_copy

SOLVED = {path.stem[3:]: read_notebook(path) for path in solved_assignments()}
QUESTIONS = {name: check for notebook in SOLVED.values() for name, check in checks_in(notebook).items()}


def code_of(notebook):
    return [cell.source for cell in notebook.cells if cell.cell_type == "code" and not cell.source.startswith("#|")]


@cache
def definitions(topic):
    """The imports and functions of a solved assignment, without its experiments."""
    source = "\n".join(code_of(SOLVED[topic]))
    kept = [node for node in ast.parse(source).body if isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef)]
    lines = source.splitlines()
    return "\n".join(line for node in kept for line in lines[node.lineno - 1 : node.end_lineno])


def verdict(name, seed=0, old="", new=""):
    """How the model answer does, after one edit."""
    source, found = definitions(name.partition(".")[0]), []
    assert old in source
    namespace = {}
    exec(source.replace(old, new) if old else source, namespace)
    namespace["check"] = lambda name, answer, points=1: found.append(checks.judge(name, answer, seed))
    exec(QUESTIONS[name].source, namespace)
    return found[0]


def test_there_is_an_assignment_for_each_topic_and_a_capstone():
    assert list(SOLVED) == ["perception", "crc", "fpcrc", "networks", "clustering", "validation", "capstone"]


@pytest.mark.parametrize("name", QUESTIONS)
def test_solutions_pass_with_the_seeds_of_students_and_of_grading(name):
    assert [verdict(name, seed) for seed in (0, 1)] == [("correct", "")] * 2


@pytest.mark.parametrize("topic", SOLVED)
def test_an_untouched_copy_runs_to_the_end_and_earns_nothing(topic, capsys):
    namespace, blank = {}, student_copy(SOLVED[topic])
    with plt.rc_context():
        for source in code_of(blank):
            exec(source, namespace)
    plt.close("all")
    reported = re.findall(r"^. (\w+\.\w+): ([a-z ]+) \((\d)/", capsys.readouterr().out, re.M)
    assert reported == [(name, "not attempted", "0") for name in checks_in(SOLVED[topic])]
    assert sum(cell.source == TEXT_BLANK for cell in blank.cells) == (5 if topic == "validation" else 4)


@pytest.mark.parametrize("topic", SOLVED)
def test_a_student_copy_holds_no_solution_and_no_check_code(topic):
    blank = "\n".join(cell.source for cell in student_copy(SOLVED[topic]).cells)
    regions = re.findall(
        r"BEGIN SOLUTION[^\n]*\n(.*?)\n[^\n]*END SOLUTION", "\n".join(c.source for c in SOLVED[topic].cells), re.S
    )
    assert len(regions) > 8 and not any(region.strip() in blank for region in regions)
    assert "@question" not in blank and "#|" not in blank


@pytest.mark.parametrize("name", QUESTIONS)
def test_a_lazy_answer_fails(name):
    for lazy in (lambda *args: None, lambda *args: 0, lambda *args: args[0]):
        assert checks.judge(name, lazy).status in ("wrong", "error")


MISTAKES = [
    ("perception.band", "gap.min() > 15", "False", "no band near 1000"),
    ("perception.ndvi", "band_at(nm, wanted)].astype(float)", "band_at(nm, wanted)]", "wrap round"),
    ("perception.ndvi", "band_at(nm, wanted)].astype(float)", "{800: 43, 650: 25}[wanted]]", "by wavelength"),
    ("perception.snr", " - cube.min(axis=(0, 1))", "", "all offset"),
    ("perception.prior", "is_usable * (1 + is_key)", "2 * (is_usable & is_key)", "about ten bands"),
    ("perception.prior", "is_usable * (1 + is_key)", "is_usable & is_key", "about ten bands"),
    ("perception.fisher", "ratio / ratio.max()", "ratio.min() / ratio", "within over between"),
    (
        "perception.features",
        "(X - X_train.mean(axis=0)) / X_train.std(axis=0) * weights",
        "(X * weights - (X_train * weights).mean(axis=0)) / (X_train * weights).std(axis=0)",
        "undoes them",
    ),
    ("perception.features", "X_train.mean(axis=0)) / X_train.std", "X.mean(axis=0)) / X.std", "training mean"),
    ("perception.scale", "X / X_train.max()", "X / X.max(axis=1)[:, None]", "discards brightness"),
    ("perception.resample", "nm, spectrum = nm[order], spectrum[order]", "pass", "spectrometers overlap"),
    ("perception.resample", ", left=np.nan, right=np.nan", "", "extrapolated"),
    ("perception.resample", "high - low > 50", "False", "bridged a gap"),
    ("perception.slic", ", convert2lab=False", "", "RGB"),
    ("perception.slic", ", start_label=0", "", "from 1"),
    ("perception.slic", "start_label=0", "start_label=0, random_state=0", "takes no random_state"),
    ("perception.slic", "slic(z,", "slic(image,", "data's scale"),
    ("crc.gradient", " + 2 * lam * a", "", "penalty has a gradient"),
    ("crc.code", "D = X.T\n", "D = X\n", "atoms are the rows"),
    ("crc.code", "lam * np.eye(D.shape[1])", "lam", "diagonal"),
    ("crc.maps", "solve(D @ D.T + lam * eye, D).T", "solve(D.T @ D + lam * np.eye(D.shape[1]), D.T)", "n x n"),
    ("crc.classify", "class_ids[residuals.argmin(axis=0)]", "residuals.argmin(axis=0)", "class ids"),
    ("crc.relative", "alpha * (D**2).sum() / len(D)", "alpha", "units"),
    ("crc.held_out", "np.arange(D.shape[1]) != i", "np.arange(D.shape[1]) >= 0", "explains itself"),
    ("fpcrc.code", "np.diag(w)", "np.diag(w**2)", "not squared"),
    ("fpcrc.fast", "scaled = D / w", "scaled = D @ np.diag(1 / w)", "n x n"),
    ("fpcrc.spectral", "D, y = D - D.mean(axis=0), y - y.mean()", "pass", "cosine"),
    ("fpcrc.position", ".astype(float) ** c", " ** c", "overflow"),
    ("fpcrc.zero", "np.maximum(w, 1e-9 * w.max())", "w", "w_i = 0"),
    ("fpcrc.mean", "(size, size, 1)", "size", "spans the bands"),
    ("fpcrc.perceive", " / weights.sum()", "", "sum of the weights"),
    ("fpcrc.shortlist", "penalised_code(D[:, kept], y, w[kept])", "penalised_code(D, y, w)[kept]", "all atoms"),
    ("networks.gradient", "(logits - logits.max()).exp()", "logits.exp()", "overflows"),
    ("networks.tokens", "spectra.unfold(1, length, step)", "spectra.unsqueeze(1)", "nothing to attend to"),
    ("networks.attention", " / q.shape[2] ** 0.5", "", "square root"),
    ("networks.pool", "(embedded + position).relu()", "embedded.relu()", "where an absorption lies"),
    ("networks.pool", "(embedded + position).relu()", "(embedded.relu() + position)", "where an absorption lies"),
    ("networks.pool", "relu().mean(dim=1)", "relu().mean(dim=0)", "one label for the whole image"),
    ("networks.collaborate", ".masked_fill(~present, -torch.inf)", "", "padding"),
    ("networks.pairs", "is_train & (ground_truth > 0)", "ground_truth > 0", "full ground truth"),
    ("networks.pairs", "is_train & (ground_truth > 0)", "is_train", "Background"),
    ("clustering.graph", "np.maximum(A, A.T)", "A", "not symmetric"),
    ("clustering.enhance", "np.maximum(unit @ unit.T, 0)", "(unit @ unit.T)", "Negative cosines"),
    ("clustering.reconstruction", "(Z.T @ Z)", "(Z @ Z.T)", "dense"),
    ("clustering.negatives", "s[: -(-len(s) // 4)]", "s", "hardest quarter"),
    (
        "clustering.accuracy",
        "node_cluster[segments][labels > 0], labels[labels > 0]",
        "node_cluster, np.array([np.bincount(labels[(segments == s) & (labels > 0)]).argmax() for s in range(24)])",
        "Score pixels",
    ),
    ("clustering.accuracy", "counts[linear_sum_assignment(counts, maximize=True)]", "counts.max(axis=1)", "purity"),
    (
        "clustering.clean",
        "ids = np.unique(clusters)",
        "import scipy.ndimage; return scipy.ndimage.median_filter(clusters, 3)",
        "median",
    ),
    ("clustering.report", "np.argmin(spread)", "np.argmax(accuracies)", "by ground truth"),
    (
        "validation.buffer",
        "labelled & ~ndimage.maximum_filter(train, 2 * r + 1)",
        "labelled & ndimage.maximum_filter(~train, 2 * r + 1) & ~train",
        "leaves no gap",
    ),
    ("validation.buffer", "maximum_filter(train, 2 * r + 1)", "binary_dilation(train, iterations=r)", "diamond"),
    (
        "validation.selection",
        "np.abs(means[1] - means[0])",
        "np.abs(X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0))",
        "selected with the test labels",
    ),
    ("validation.mcnemar", "2 * binom.cdf", "binom.cdf", "one tail"),
    ("validation.bootstrap", "np.unique(block,", "np.unique(np.arange(len(right)),", "not independent"),
    (
        "validation.border",
        "return ndimage.maximum_filter(labels, 3) != ndimage.minimum_filter(labels, 3)",
        "from skimage.feature import canny; return canny(labels / labels.max())",
        "Canny",
    ),
    ("validation.new_ground", "[testable]", "", "single field"),
    ("validation.gain", ", rise[~same].mean()", "", "Collapsing"),
    ("capstone.split", "buffer=4", "buffer=2", "buffer of 4"),
    ("capstone.held_out", "T - inverse @ T / np.diag(inverse)[:, None]", "K @ inverse @ T", "its own label"),
    ("capstone.stranger", "np.isfinite(cube).all(axis=2)", "np.isfinite(cube).any(axis=2)", "No-data"),
    ("capstone.fields", "(0, 1.5)", "(0,)", "Use the neighbours"),
    ("capstone.town", "(0, 1.5)", "(1.5,)", "Smoothing mixes"),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("name", "old", "new", "words"), MISTAKES, ids=[f"{m[0]}-{m[3]}" for m in MISTAKES])
def test_a_typical_mistake_gets_its_hint(name, old, new, words):
    status, hint = verdict(name, 0, old, new)
    assert status in ("wrong", "error") and words in hint
