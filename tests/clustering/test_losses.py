from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from torch.nn.functional import normalize
from torch_geometric.nn import GCNConv

from hsinb.clustering.graphs import adjacency_matrix, averaging_matrix
from hsinb.clustering.improvements import consensus_loss
from hsinb.clustering.losses import hard_negative_loss, reconstruction_loss
from hsinb.clustering.network import SymmetricGCNConv
from hsinb.clustering.sparse_products import sparse_tensor
from hsinb.clustering.training import Objective, train_branches

seeds = st.integers(0, 10**6)


def problem(seed, n):
    """A weighted graph, inputs, and an embedding in which many pairs are alike."""
    rng = np.random.default_rng(seed)
    A, weights = adjacency_matrix(rng.integers(n, size=(3 * n, 2)), n), rng.random(n)
    x, z = (normalize(torch.tensor(rng.normal(0.5, 1, (n, width)), dtype=torch.float32)) for width in (4, 6))
    return (A * np.outer(weights, weights)).tocsr(), x, z.requires_grad_()


def assert_same(ours, plain, z):
    torch.testing.assert_close(ours, plain, rtol=1e-4, atol=1e-6)
    torch.testing.assert_close(*(torch.autograd.grad(loss, z)[0] for loss in (ours, plain)), rtol=1e-3, atol=1e-6)


@given(seeds, st.integers(2, 80))
def test_sparse_reconstruction_equals_dense_in_value_and_gradient(seed, n):
    A, _, z = problem(seed, n)
    target = A + sparse.eye_array(n)
    dense = torch.nn.functional.mse_loss(z @ z.T, torch.tensor(target.toarray(), dtype=torch.float32))
    assert_same(reconstruction_loss(z, sparse_tensor(target)), dense, z)


@given(seeds, st.integers(2, 40), st.integers(1, 5))
def test_the_consensus_loss_is_reconstruction_of_the_share_of_runs_that_join_a_pair(seed, n, n_runs):
    z, runs = problem(seed, n)[2], torch.tensor(np.random.default_rng(seed).integers(4, size=(n_runs, n)))
    share = (runs[:, :, None] == runs[:, None]).float().mean(dim=0)
    assert_same(consensus_loss(z, runs) + share.square().mean(), torch.nn.functional.mse_loss(z @ z.T, share), z)


def test_a_consensus_joins_nodes_that_the_graph_keeps_apart():
    chain, kind = sparse.csr_array(np.eye(40, k=1) + np.eye(40, k=-1)), np.arange(40) // 10
    far = {}
    for name, target in {"graph": chain + sparse.eye_array(40), "consensus": [kind % 2]}.items():
        (z,) = train_branches([np.eye(4)[kind]], chain, target, Objective(1, 0), 40, 1e-2, None, 0).snapshots[-1]
        far[name] = z[5] @ z[25]
    assert far["consensus"] > 0.9 and far["graph"] < 0.3


@given(seeds, st.integers(10, 60), st.sampled_from([0.0, 0.3, 0.8, None]), st.sampled_from([0.1, 0.25, 1.0]))
def test_hard_negatives_equal_a_full_sort(seed, n, margin, hardest):
    _, x, z = problem(seed, n)
    negatives = (z @ z.T)[x @ x.T < 0.7].sort(descending=True).values
    hard = negatives[: max(int(hardest * len(negatives)), 1)]
    plain = (hard - (negatives.mean().item() if margin is None else margin)).relu().square().mean()
    assert_same(hard_negative_loss(z, x, 0.7, margin, hardest), plain, z)


def test_no_negatives_give_no_loss():
    _, x, z = problem(0, 20)
    loss = hard_negative_loss(z, x[:1].expand(20, -1))
    assert loss == 0 and not torch.autograd.grad(loss, z)[0].any()


def test_sampled_negatives_estimate_the_exact_loss_and_gradient():
    torch.manual_seed(0)
    _, x, z = problem(0, 800)
    exact = hard_negative_loss(normalize(z), x)
    draws = torch.stack([Objective(0, 1).terms([z], x, None)["negatives"] for _ in range(100)])
    assert draws.std() > 0 and draws.mean().item() == pytest.approx(exact.item(), rel=0.02)
    assert torch.cosine_similarity(*(torch.autograd.grad(y, z)[0].ravel() for y in (draws.mean(), exact)), dim=0) > 0.97


def test_the_options_of_the_objective():
    A, x, z = problem(0, 40)
    other, target = problem(1, 40)[2], partial(reconstruction_loss, target=sparse_tensor(A))
    rising = Objective(threshold=(0.5, 0.9), mining="first", branch_difference=0.01)
    for done, threshold in (0, 0.5), (0.5, 0.7), (1, 0.9):
        term = rising.terms([z, other], x, target, done)["negatives"]
        assert term.item() == pytest.approx(1.5 * hard_negative_loss(z, x, threshold).item(), rel=1e-4)
        assert torch.autograd.grad(term, other, allow_unused=True)[0] is None
    assert torch.autograd.grad(Objective().terms([z, other], x, target)["negatives"], other)[0].any()
    assert rising.terms([z, z], x, target)["branch difference"].item() == pytest.approx(0.01)


@given(seeds)
def test_the_quick_convolution_equals_gcnconv(seed):
    A, _, z = problem(seed, 30)
    ours, theirs, edges = SymmetricGCNConv(6, 3), GCNConv(6, 3), A.tocoo()
    ours.load_state_dict(theirs.state_dict())
    plain = theirs(z, torch.tensor(np.array(edges.coords)).long(), torch.tensor(edges.data).float())
    assert_same(ours(z, sparse_tensor(averaging_matrix(A, symmetric=True))).square().sum(), plain.square().sum(), z)


def test_training_lowers_the_loss_with_unshared_branches():
    A, x, _ = problem(0, 50)
    snapshots, history = train_branches([x.numpy()] * 2, A, A, None, 20, keep=[10, 15, 20], random_state=0)
    assert len(snapshots) == 3 and len(history["total"]) == 20 and history["total"][-1] < 0.7 * history["total"][0]
    assert np.allclose(np.linalg.norm(snapshots, axis=-1), 1, atol=1e-5)
    assert not np.allclose(*snapshots[-1]) and not np.allclose(snapshots[0], snapshots[-1])
