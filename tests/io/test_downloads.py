import hashlib
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pooch
import pytest
from scipy.io import savemat

import hsinb
from hsinb.basics.datasets import is_available
from hsinb.io import downloads


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """A loopback server over a folder, an empty cache, and a registry that lists only what a test offers."""
    (folder := tmp_path / "served").mkdir()
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setattr(pooch, "os_cache", lambda _: tmp_path / "cache")
    monkeypatch.setattr(downloads, "DOWNLOADS", {})
    monkeypatch.delenv("HSINB_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def offer(name, **entry):
        urls = [f"http://127.0.0.1:{server.server_port}/{path}" for path in ("gone", name)]
        digest = hashlib.sha256((folder / name).read_bytes()).hexdigest()
        downloads.DOWNLOADS[name] = {"sha256": digest, "urls": urls} | entry

    yield folder, offer
    server.shutdown()
    server.server_close()


def test_the_mirror_is_tried_and_the_download_is_kept(serve):
    folder, offer = serve
    savemat(folder / "KSC.mat", {"KSC": np.arange(60.0).reshape(3, 4, 5)})
    savemat(folder / "KSC_gt.mat", {"KSC_gt": np.array([[1, 1, 13, 0]] * 3)})
    offer("KSC.mat"), offer("KSC_gt.mat")
    assert not is_available("ksc")
    hsinb.load_dataset("ksc")
    (folder / "KSC.mat").unlink()
    scene, labels = hsinb.load_dataset("ksc")
    assert is_available("ksc") and scene.cube[2, 3, 4] == 59 and labels.names == {1: "Scrub", 13: "Water"}


def test_a_wrong_checksum_is_never_kept(serve):
    folder, offer = serve
    (folder / "a.mat").write_text("tampered")
    offer("a.mat", sha256="0" * 64)
    with pytest.raises(OSError, match="wrong checksum.*HSINB_DATA"):
        downloads.data_file("a.mat")
    assert downloads.local_file("a.mat") is None


def test_a_file_is_taken_from_its_archive(serve):
    folder, offer = serve
    with zipfile.ZipFile(folder / "set.zip", "w") as archive:
        archive.writestr("set-main/b.mat", "inside")
    offer("set.zip", holds=["b.mat"])
    assert downloads.data_file("b.mat").read_text() == "inside" == downloads.local_file("b.mat").read_text()


def test_your_own_folder_comes_first_and_a_changed_copy_is_reported(serve, tmp_path, monkeypatch):
    folder, offer = serve
    (folder / "a.mat").write_text("published")
    offer("a.mat")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "a.mat").write_text("mine")
    monkeypatch.setenv("HSINB_DATA", str(tmp_path / "mine"))
    with pytest.warns(UserWarning, match="differs"):
        assert downloads.data_file("a.mat").read_text() == "mine"


def test_a_scene_with_no_download_says_what_to_do(serve):
    with pytest.raises(FileNotFoundError, match="IEEE GRSS.*HSINB_DATA"):
        hsinb.load_dataset("houston")
    with pytest.raises(ValueError, match="indian_pines"):
        hsinb.load_dataset("pines")


def test_indian_pines_is_whole(pines):
    scene, labels = pines
    assert scene.shape == (145, 145, 200) and sum(labels.counts().values()) == 10_249 and len(labels.names) == 16
    mean, nm = scene.spectra().mean(axis=0), scene.wavelengths
    for dip in (2008, 2058):  # carbon dioxide: a table that is one band off misses these
        near = np.abs(nm - dip) < 25
        assert abs(nm[near][mean[near].argmin()] - dip) < 6


def test_real_scenes_and_published_masks_load(shared, monkeypatch):
    monkeypatch.setenv("HSINB_DATA", str(shared / "scenes"))
    for name, pixels in {"salinas_a": 5348, "pavia_crop": 2928, "potsdam": 5672}.items():
        assert is_available(name) and (hsinb.load_dataset(name)[1] > 0).sum() == pixels
    for name in ("disjoint", "fixed_695"):
        assert is_available("indian_pines", name)
        train, test = hsinb.load_split("indian_pines", name)
        assert np.array_equal(
            (train > 0) + 2 * (test > 0), np.load(shared / "scenes/indian_pines/protocols.npz")[name][0]
        )


def test_the_wavelengths_of_salinas_put_the_absorptions_in_their_places(shared, monkeypatch):
    monkeypatch.setenv("HSINB_DATA", str(shared / "scenes"))
    scene = hsinb.load_dataset("salinas_a")[0]
    mean, nm = scene.spectra().mean(axis=0), scene.wavelengths
    for dip, reach in ((762, 25), (820, 25), (1268, 12), (1572, 15), (2008, 25), (2058, 25)):
        near = np.abs(nm - dip) < reach
        assert abs(nm[near][mean[near].argmin()] - dip) < 6
