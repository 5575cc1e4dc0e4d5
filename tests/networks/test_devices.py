"""The choice of a device, on simulated GPUs."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

import hsinb
from hsinb.networks import devices


def simulate(monkeypatch, cuda=True, works=True):
    """Give `devices` a torch in which every GPU exists, and either runs kernels or fails as an old card does."""

    class Torch:
        def __getattr__(self, name):
            return getattr(torch, name)

        def empty(self, n, device):
            return SimpleNamespace(device=torch.device(device))

        def ones(self, n, device):
            if device.type != "cpu" and not works:
                raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nAdvice")
            return torch.ones(n)

    fake = Torch()
    fake.cuda = SimpleNamespace(is_available=lambda: cuda, device_count=lambda: 0)
    monkeypatch.setattr(devices, "torch", fake)


@pytest.mark.filterwarnings("error")
def test_a_working_gpu_is_used(monkeypatch):
    simulate(monkeypatch)
    assert devices.pick_device().type == devices.pick_device(float64=True).type == "cuda"
    assert devices.pick_device("mps").type == "mps"


@pytest.mark.parametrize(
    "model, device, works, note",
    [
        (hsinb.SmallCNN, None, False, "no kernel image.*CPU is used"),
        (hsinb.SmallCNN, "cuda:0", False, "cuda:0.*CPU is used"),
        (hsinb.LearntCRC, "mps", True, "float64.*CPU is used"),
    ],
)
def test_a_gpu_that_cannot_do_the_work_gives_way_to_the_cpu(monkeypatch, fields, model, device, works, note):
    scene, labels = fields
    expected = model(epochs=1, device="cpu").fit(scene, labels).predict(scene)
    simulate(monkeypatch, works=works)
    with pytest.warns(RuntimeWarning, match=note):
        assert np.array_equal(model(epochs=1, device=device).fit(scene, labels).predict(scene), expected)
