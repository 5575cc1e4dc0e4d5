"""S2ESCC against the SVM's time and against dense losses, and its growth with the scene.

`python -m benchmarks.clustering [pines] [losses] [growth] [others]` runs all parts, or those named.
"""

import sys
import tracemalloc
from functools import partial

import numpy as np
import torch
from scipy import sparse
from skimage.filters import rank
from sklearn.cluster import KMeans
from torch import Tensor
from torch.nn.functional import mse_loss, normalize
from torch_geometric.nn import GCNConv

import hsinb
from benchmarks.scenes import mosaic
from benchmarks.timing import Race, report, run_races, timed
from hsinb.basics.cluster_baselines import kmeans_map
from hsinb.clustering.scene_graph import enhance_views, superpixel_graph
from hsinb.clustering.speckle import majority_filter, open_close
from hsinb.clustering.training import train_branches


def dense_training(views: list[np.ndarray], adjacency: Tensor, epochs: int) -> None:
    """The plain version: `GCNConv` on a list of edges, and both losses on matrices of all pairs."""
    inputs, edges = [torch.tensor(x) for x in views], adjacency.nonzero().T
    layers = [(GCNConv(x.shape[1], 64, cached=True), GCNConv(64, 32, cached=True)) for x in inputs]
    weights = [weight for branch in layers for layer in branch for weight in layer.parameters()]
    joined, optimiser = normalize(torch.cat(inputs, dim=1)), torch.optim.Adam(weights)
    target, negative = adjacency + torch.eye(len(joined)), joined @ joined.T < 0.7
    for _ in range(epochs):
        outputs = [normalize(second(first(x, edges).relu(), edges)) for x, (first, second) in zip(inputs, layers)]
        cosines = [z @ z.T for z in outputs]
        negatives = cosines[0][negative]
        hard = negatives.topk(len(negatives) // 4, sorted=False).values
        loss = torch.stack([mse_loss(c, target) for c in cosines]).mean() + 1.5 * (hard - 0.3).relu().square().mean()
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1)
        optimiser.step()


def pines() -> None:
    scene, labels = hsinb.load_dataset("indian_pines")
    train, _ = hsinb.random_split(labels, 0.1, random_state=0)
    svm, _ = timed(lambda: hsinb.svm_baseline().fit(scene, train).predict(scene), 3)
    ours, clusters = timed(lambda: hsinb.S2ESCC(16, random_state=0).fit_predict(scene), 3)
    note = f"matched accuracy {hsinb.evaluate_clusters(clusters, labels).oa:.1%}"
    report("S2ESCC, Indian Pines", ours, "SVM, fit on 10% and map", svm, note)


def losses() -> None:
    graph, epochs = superpixel_graph(mosaic(238, 238)[0]), 20
    views, A = enhance_views(graph)[0], graph.adjacency
    ours, _ = timed(lambda: train_branches(views, A, A + sparse.eye_array(A.shape[0]), epochs=epochs, device="cpu"))
    dense, _ = timed(lambda: dense_training(views, torch.tensor(A.toarray()), epochs))
    report(f"S2ESCC, {epochs} epochs on {len(graph.sizes):,} nodes", ours, "Dense losses", dense)


def _cost(side: int) -> tuple[float, str]:
    """The time for a square scene of 50 bands, and the peak of NumPy's memory beyond the cube."""
    scene, model = mosaic(side, side, 50)[0], hsinb.S2ESCC(16, random_state=0)
    seconds, _ = timed(lambda: model.fit(scene), 0)
    tracemalloc.start()
    model.set_params(epochs=2, votes=1).fit(scene)
    peak, nodes = tracemalloc.get_traced_memory()[1], len(model.embedding_)
    tracemalloc.stop()
    return seconds, f"{nodes:,} nodes, {peak / nodes / 1e3:.0f} kB each"


def growth() -> None:
    hsinb.S2ESCC(16, epochs=2, votes=1).fit(mosaic(145, 145, 50)[0])  # compiles what the first run needs
    (small, small_note), (large, large_note) = _cost(316), _cost(1000)
    report("S2ESCC, a million pixels", large, "A tenth of them", small, f"{large_note}; against {small_note}")


def others() -> None:
    for side in (145, 700):
        scene, labels = mosaic(side, side, 100)
        X, noisy = (
            scene.spectra(),
            hsinb.CRC().fit(scene, hsinb.random_split(labels, per_class=10).train).predict(scene),
        )
        modal = partial(rank.modal, np.asarray(noisy, np.uint8), np.ones((5, 5)))
        races: list[Race] = [
            (
                "`kmeans_map`",
                partial(kmeans_map, scene, 16, 0),
                "scikit-learn",
                partial(KMeans(16, random_state=0).fit, X),
            ),
            ("`majority_filter`", partial(majority_filter, noisy, 5), "scikit-image", modal),
            ("`open_close`", partial(open_close, noisy), "", None),
        ]
        run_races(races, f"{side} x {side}")


def main(*names: str) -> None:
    for part in (pines, losses, growth, others):
        if part.__name__ in names or not names:
            part()


if __name__ == "__main__":
    main(*sys.argv[1:])
