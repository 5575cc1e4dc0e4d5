"""Writes the frozen models of a new file format: `python tests/io/saved/freeze.py NUMBER`. Old folders never change."""

import sys
from pathlib import Path

import numpy as np

import hsinb
from hsinb.perception.components import Components


def strip() -> tuple[hsinb.Scene, hsinb.LabelMap]:
    """Two strips of Indian Pines, end to end, in 8 bands. That is longer than any square that a model works on."""
    scene, labels = hsinb.load_dataset("indian_pines")
    bands = [5, 15, 28, 35, 38, 45, 120, 170]
    cube, ids = (np.hstack([np.asarray(each)[30:42, :90], each[70:82, :90]]) for each in (scene.cube, labels))
    return hsinb.Scene(cube[..., bands], scene.wavelengths[bands]), hsinb.LabelMap(ids)


def map_of(model, scene: hsinb.Scene) -> np.ndarray:
    return model.predict(scene) if isinstance(model, hsinb.SceneClassifier) else model.labels_


def freeze(folder: Path) -> None:
    folder.mkdir()
    scene, labels = strip()
    train = hsinb.random_split(labels, per_class=6, random_state=0).train
    quick = {"epochs": 40, "random_state": 0}
    small = {"width": 8, "depth": 1, "token_length": 2, **quick}
    models = {
        "AutoClassifier": hsinb.AutoClassifier(),
        "AutoClassifier_pixels": hsinb.AutoClassifier(["spectrum", "spectrum, stiff", "denoised"]),
        "AutoClassifier_votes": hsinb.AutoClassifier(["object vote", "field vote"]),
        "CRC": hsinb.CRC(),
        "KernelCRC": hsinb.KernelCRC(),
        "MultiKernelCRC": hsinb.MultiKernelCRC(),
        "ProbabilisticCRC": hsinb.ProbabilisticCRC(),
        "JSaCR": hsinb.JSaCR(),
        "FPCRC": hsinb.FPCRC(),
        "Pipeline": hsinb.make_pipeline(hsinb.SNV(), Components(5), hsinb.KernelCRC()),
        "SVM": hsinb.svm_baseline(),
        "CollaborativeAttention": hsinb.CollaborativeAttention(n_components=6, hidden=8, **quick),
        "SpectralViT": hsinb.SpectralViT(n_components=4, **small),
        "SpectralViT_multiscale": hsinb.SpectralViT(bands="all", multiscale="vegetation", spatial=False, **small),
    }
    fitted = {name: model.fit(scene, train) for name, model in models.items()}
    fitted["SpectralViT"] = hsinb.quantise(fitted["SpectralViT"])  # which keeps the file small
    fitted["S2ESCC"] = hsinb.S2ESCC(4, epochs=2, random_state=0).fit(scene)
    for name, model in fitted.items():
        hsinb.save_model(model, folder / f"{name}.hsinb")
    np.savez_compressed(folder / "maps.npz", **{name: np.uint8(map_of(m, scene)) for name, m in fitted.items()})


if __name__ == "__main__":
    freeze(Path(__file__).with_name(f"format_{int(sys.argv[1])}"))
