import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from rasterio import CRS, Affine
from scipy.ndimage import gaussian_filter
from sklearn.base import clone

import hsinb
from hsinb.basics.cluster_baselines import coordinate_map, kmeans_map
from hsinb.cli.main import main
from hsinb.clustering.contrastive import contrastive_map
from hsinb.clustering.counts import cluster_counts
from hsinb.clustering.cover import measure_cover
from hsinb.clustering.diagnosis import effective_rank
from hsinb.clustering.reading import cluster_table, name_clusters, plot_clusters
from hsinb.clustering.s2escc import S2ESCC
from hsinb.clustering.scene_graph import superpixel_graph
from hsinb.clustering.training import train_branches
from hsinb.core.cubes import LazyCube

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning", "ignore:The cover is fine")


def quick(n_clusters=4, **settings):
    return S2ESCC(n_clusters, **{"epochs": 6, "votes": 3, "random_state": 0} | settings)


def accuracy(clusters, labels):
    return hsinb.evaluate_clusters(clusters, labels).oa


def test_the_default_far_exceeds_k_means_on_indian_pines(pines):
    scene, labels = pines
    model = hsinb.S2ESCC(16, random_state=0)
    clusters = model.fit_predict(scene)
    assert model.cover_ == "fields" and accuracy(clusters, labels) > 0.6
    # that floor is also reached with no network, so ask for what only training gives: untrained branches have rank 4
    assert min(map(effective_rank, model.branches_)) > 7
    assert model.history_["reconstruction"][-1] < 0 < model.history_["reconstruction"][0]
    assert list(clusters.counts()) == list(range(1, 17))
    assert list(clusters.counts().values()) == sorted(clusters.counts().values(), reverse=True)


@pytest.mark.parametrize("name, cover", [("salinas_a", "fields"), ("pavia_crop", "fields"), ("potsdam", "fine")])
def test_other_real_scenes(shared, monkeypatch, name, cover):
    monkeypatch.setenv("HSINB_DATA", str(shared / "scenes"))
    scene, labels = hsinb.load_dataset(name)
    K = len(labels.classes)
    models = [S2ESCC(K, random_state=seed).fit(scene) for seed in range(3)]
    floor = 0.85 if cover == "fields" else accuracy(kmeans_map(scene, K, 0), labels)
    assert models[0].cover_ == cover and np.mean([accuracy(model.labels_, labels) for model in models]) >= floor


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"epochs": 0},
        {"cover": "fine"},
        {"n_views": 1, "refine": False},
        {"n_views": 3, "segmentation": "felzenszwalb", "target": "graph"},
        {"reconstruction": 0, "rounds": 0},
        {"negatives": 0, "weights": "cosine", "n_neighbours": 5},
    ],
)
def test_every_option_finds_four_plain_fields(fields, settings):
    assert accuracy(quick(**settings).fit_predict(fields[0]), fields[1]) > 0.99


@pytest.mark.parametrize("target", ["consensus", "graph"])
def test_the_map_is_made_from_the_networks_output(fields, monkeypatch, target):
    def scrambled(*settings):
        snapshots, history = train_branches(*settings)
        order = np.random.default_rng(0).permutation(len(snapshots[0][0]))
        return [[10 * z[order] for z in branches] for branches in snapshots], history

    model = quick(target=target, oversplit=1, refine=False)
    assert accuracy(model.fit_predict(fields[0]), fields[1]) > 0.95
    monkeypatch.setattr("hsinb.clustering.s2escc.train_branches", scrambled)
    assert accuracy(model.fit_predict(fields[0]), fields[1]) < 0.6


def test_enhancement_the_vote_and_refining_each_reach_the_map(pines):
    corner = pines[0].cube[:50, :50, ::4]
    default = quick(8, epochs=0).fit_predict(corner)
    for change in ({"rounds": 0}, {"refine": False}):
        assert (quick(8, epochs=0, **change).fit_predict(corner) != default).any()
    first, voted = (quick(8, epochs=0, votes=votes).fit_predict(corner) for votes in (6, 9))  # the same first run
    assert (first != voted).any()


def test_fields_of_one_crop_share_a_cluster_wherever_they_lie():
    rng = np.random.default_rng(0)
    truth = 1 + np.kron(np.add.outer(range(4), [0, 2, 1, 3]) % 4, np.ones((12, 12), int))
    cube = rng.random((5, 20))[truth] + rng.normal(0, 0.1, (48, 48, 20))
    assert accuracy(quick(cover="fields").fit_predict(cube), truth) > 0.99
    assert accuracy(coordinate_map(cube, 4, 0), truth) < 0.5


@pytest.mark.parametrize("count, value, one_band", [(100, 65535, False), (100, 0, False), (200, 65535, True)])
def test_wild_pixels_do_not_hurt_on_indian_pines(pines, count, value, one_band):
    cube = pines[0].cube.copy()
    rows, cols, bands = np.random.default_rng(0).integers(cube.shape, size=(count, 3)).T
    cube[rows, cols, bands if one_band else slice(None)] = value
    assert accuracy(S2ESCC(16, random_state=0).fit_predict(cube), pines[1]) > 0.62  # 0.65 when clean, over seeds


@pytest.mark.parametrize("cover", ["fields", "fine"])
def test_spikes_get_no_cluster_but_a_small_bright_object_does(fields, cover):
    cube, truth = fields[0].cube.repeat(2, 0).repeat(2, 1), np.asarray(fields[1]).repeat(2, 0).repeat(2, 1)
    cube[10:16, 10:16], truth[10:16, 10:16] = 50, 99
    cube[[3, 40, 55], [50, 7, 63], [0, 9, 23]] = 1e4
    clusters = quick(5, cover=cover).fit_predict(cube)
    assert accuracy(clusters, truth) > 0.99 and (clusters[11:15, 11:15] == 5).all()


@pytest.mark.parametrize("cover", ["fields", "fine"])
def test_cluster_counts_takes_any_embedding_and_a_scene_with_no_data(fields, cover):
    cube = fields[0].cube.copy()
    cube[:5, :9] = np.nan
    for z in (quick(cover=cover).fit(cube).embedding_, hsinb.Scene(cube), cube, cube.reshape(-1, 24)):
        assert cluster_counts(z, [2, 4, 9]).silhouette.idxmax() == 4


def test_cluster_counts_on_potsdam(shared, monkeypatch):
    monkeypatch.setenv("HSINB_DATA", str(shared / "scenes"))
    scene = hsinb.load_dataset("potsdam")[0]
    for z in (scene, S2ESCC(2, random_state=0).fit(scene).embedding_):
        assert 0 < cluster_counts(z, [3]).unexplained[3] < 0.6


def test_the_described_preset_is_the_literal_pipeline(fields):
    model = S2ESCC.preset("described", 4, epochs=30, superpixel_size=12, random_state=0).fit(fields[0])
    assert np.allclose(model.embedding_, np.mean(model.branches_, axis=0)) and model.embedding_.shape[1] == 32
    assert len(np.unique(model.segments_ * 10 + model.labels_)) == len(model.embedding_)  # no node is split
    assert accuracy(model.labels_, fields[1]) > 0.9


def test_the_contrastive_baseline_finds_the_fields(fields):
    graph = superpixel_graph(fields[0], 12, n_views=1)
    assert accuracy(contrastive_map(graph, 4, epochs=10, random_state=0), fields[1]) > 0.85


def test_the_contrastive_baseline_uses_its_training(pines):
    graph = superpixel_graph(pines[0].cube[:50, :50, ::4], n_views=1)
    assert accuracy(*(contrastive_map(graph, 8, epochs, random_state=0) for epochs in (1, 30))) < 0.95


def test_a_seed_repeats_and_units_and_storage_do_not_matter(fields):
    cube, model = fields[0].cube, quick(6)
    first = model.fit_predict(cube)
    lazy = hsinb.Scene(LazyCube(cube.shape, lambda rows, cols: cube[rows, cols]))
    for same in (cube, cube * 2.0**13, cube / 2.0**20, lazy):
        assert (clone(model).fit_predict(same) == first).all()
    assert not np.allclose(quick(6, random_state=1).fit(cube).embedding_, model.embedding_)


def test_a_window_of_a_scene(fields):
    box = np.s_[4:26, 5:30]
    assert accuracy(quick().fit_predict(fields[0].window(*box)), fields[1][box]) > 0.99


@pytest.mark.parametrize("cover", ["auto", "fine"])
def test_no_data_gets_zero_and_changes_nothing(fields, cover):
    scene, labels = fields
    valid = np.ones(labels.shape, bool)
    valid[:6, :9], valid[:, 20], valid[2, 2] = False, False, True  # a corner, a cut, and an island
    cubes = [hsinb.Scene(np.where(valid[..., None], scene.cube, fill), valid=valid) for fill in (np.nan, -9999)]
    first, second = (quick(cover=cover).fit_predict(cube) for cube in cubes)
    assert (first == second).all() and ((first > 0) == valid).all() and accuracy(first, labels.only(valid)) > 0.99


@pytest.mark.parametrize("cover", ["auto", "fields"])
def test_noiseless_fields_and_dead_bands(fields, cover):
    scene, labels = fields
    clean = np.random.default_rng(0).random((41, 12))[labels]
    dead = np.where(np.arange(24) % 2, 7, scene.cube)  # all of the second view
    for cube in (clean, dead):
        assert accuracy(quick(cover=cover).fit_predict(cube), labels) > 0.99


@pytest.mark.parametrize("shape, n_clusters", [((1, 60), 3), ((60, 1), 3), ((3, 3), 2), ((1, 2), 2), ((9, 9), 1)])
def test_tiny_and_thin_scenes(shape, n_clusters):
    cube = np.random.default_rng(0).normal(size=(*shape, 6)).cumsum(axis=0).cumsum(axis=1)
    assert list(quick(n_clusters).fit_predict(cube).classes) == list(range(1, n_clusters + 1))


def test_noise_is_not_mistaken_for_fine_cover(fields):
    scene, labels = fields
    cube, truth = scene.cube.repeat(2, 0).repeat(2, 1), np.asarray(labels).repeat(2, 0).repeat(2, 1)
    cube = cube + np.random.default_rng(0).normal(0, 0.4, cube.shape)
    assert accuracy(quick().fit_predict(cube), truth) > accuracy(kmeans_map(cube, 4, 0), truth) + 0.15


@pytest.mark.parametrize("noise", [0.5, 1, 2, 4])
def test_real_fields_stay_fields_under_noise(pines, noise):
    cube = pines[0].cube
    noisy = cube + noise * cube.std(axis=(0, 1)) * np.random.default_rng(0).standard_normal(cube.shape, np.float32)
    assert not measure_cover(noisy).fine


@pytest.mark.parametrize("blur", [0, 1, 2])
def test_fine_cover_is_noticed_and_clustered_by_pixel(blur):
    rng = np.random.default_rng(blur)
    truth = 1 + gaussian_filter(rng.normal(size=(50, 50, 4)), (blur / 2, blur / 2, 0)).argmax(axis=2)
    cube = rng.random((5, 20))[truth] + rng.normal(0, 0.05, (50, 50, 20))
    model = quick().fit(cube)
    assert measure_cover(cube).fine and model.cover_ == "fine" and accuracy(model.labels_, truth) == 1


def test_a_refit_leaves_nothing_of_the_last(fields):
    model = quick().fit(fields[0])
    assert hasattr(model, "history_") and not hasattr(model.set_params(cover="fine").fit(fields[0]), "history_")


@pytest.mark.parametrize(
    "change, settings, message",
    [
        (np.asarray, {"n_clusters": 400}, r"More clusters \(400\) than nodes.*superpixels"),
        (np.asarray, {"n_clusters": 10**9}, "More clusters .* than nodes.*896 pixels"),
        (lambda cube: cube[..., :3], {}, "Too few bands.*n_views=1"),
        (np.asarray, {"n_views": 13}, "Too few bands"),
        (np.ones_like, {}, "constant"),
        (lambda cube: 0 * cube + cube[0, 0], {"n_clusters": 1}, "constant"),
        (lambda cube: cube[..., :1].round().repeat(8, 2), {}, "different spectra"),
        (lambda cube: cube * np.nan, {}, "no pixel with data"),
        (lambda cube: cube[0], {}, "rows, cols, bands"),
        (np.asarray, {"reconstruction": 0, "negatives": 0}, "nothing to train"),
        *[(np.asarray, {"n_clusters": bad}, "n_clusters") for bad in (0, 2.5, "4", None)],
        *[(np.asarray, {name: "x"}, name) for name in S2ESCC().get_params() if name != "device"],
    ],
)
def test_bad_input_is_named(fields, change, settings, message):
    with pytest.raises(ValueError, match=message):
        quick(**settings).fit(change(fields[0].cube))


def test_a_fitted_model_survives_a_file(fields, tmp_path):
    model = quick("auto").fit(fields[0])
    loaded = hsinb.load_model(hsinb.save_model(model, tmp_path / "model.hsinb"))
    assert loaded.get_params() == model.get_params() and loaded.history_ == model.history_
    assert (loaded.labels_ == model.labels_).all() and loaded.labels_.names == model.labels_.names
    turned = fields[0].cube[::-1]
    assert (loaded.predict(turned) == model.predict(turned)).all() and loaded.summary() == model.summary()
    assert (loaded.embedding_ == model.embedding_).all() and (loaded.fit_predict(fields[0]) == model.labels_).all()


def test_the_command_writes_the_estimators_map(fields, tmp_path, capsys):
    scene, labels = fields
    cube, truth, out = (str(tmp_path / name) for name in ("cube.npy", "truth.npy", "map.tif"))
    values = scene.cube.copy()
    values[:3, :4] = np.nan
    np.save(cube, values)
    np.save(truth, labels)
    assert main(["cluster", cube, "-k", "4", "-o", out, "--seed", "3", "--set", "epochs=5", "--labels", truth]) == 0
    assert (hsinb.read_labels(out) == S2ESCC(4, epochs=5, random_state=3).fit_predict(values)).all()
    assert "Matched OA 100.00%" in capsys.readouterr().out


@pytest.mark.parametrize(
    "extra, message",
    [(["-k", "0"], "-k must be"), (["-k", "500"], "More clusters"), (["-k", "3", "--preset", "x"], "described")],
)
def test_the_command_refuses_bad_input_and_writes_nothing(fields, tmp_path, capsys, extra, message):
    np.save(tmp_path / "cube.npy", fields[0].cube)
    assert main(["cluster", str(tmp_path / "cube.npy"), "-o", str(tmp_path / "map.tif"), *extra]) == 1
    assert message in capsys.readouterr().err and not (tmp_path / "map.tif").exists()


def test_graph_settings_that_fine_cover_leaves_unused_are_named():
    noise = np.random.default_rng(0).normal(size=(30, 30, 8))
    with pytest.warns(UserWarning, match="epochs, rounds had no effect"):
        assert S2ESCC(2, epochs=3, rounds=2).fit(noise).cover_ == "fine"
    with warnings.catch_warnings(action="error", category=UserWarning):
        S2ESCC(2, epochs=50, random_state=1).fit(noise)


@pytest.mark.parametrize(
    "settings, words",
    [({}, "network trained for 6"), ({"epochs": 0}, "no network"), ({"cover": "fine"}, "single pixels")],
)
def test_the_map_says_which_way_it_was_made(fields, settings, words):
    assert words in repr(quick(**settings).fit_predict(fields[0]))


@pytest.mark.parametrize("cover", ["fields", "fine"])
@pytest.mark.parametrize("K", [3, 6])
def test_auto_finds_the_planted_number_of_clusters(cover, K):
    rng = np.random.default_rng(K)
    truth = 1 + np.kron(rng.permutation(12).reshape(3, 4) % K, np.ones((12, 12), int))
    model = quick("auto", cover=cover, epochs=0).fit(rng.random((K + 1, 20))[truth] + rng.normal(0, 0.05, (36, 48, 20)))
    assert model.n_clusters_ == K and model.silhouettes_[K] > model.silhouettes_[K - 1] + 0.05
    assert accuracy(model.labels_, truth) > 0.99


@pytest.mark.parametrize("cover", ["fields", "fine"])
def test_predict_finds_the_same_clusters_on_a_larger_scene_in_tiles(fields, cover):
    cube, model = fields[0].cube, quick(cover=cover).fit(fields[0])
    assert (model.predict(fields[0]) == model.labels_).all()
    larger, expected = np.tile(cube[::-1], (2, 3, 1)), np.tile(np.asarray(model.labels_)[::-1], (2, 3))
    larger[:4, :5], expected[:4, :5] = np.nan, 0
    found = model.predict(hsinb.Scene(larger, fields[0].wavelengths))
    assert np.mean(found == expected) > 0.97 and found.names == model.labels_.names and not found[:4, :5].any()
    assert (model.predict(hsinb.Scene(larger, fields[0].wavelengths), tile_size=17) == found).all()


def test_predict_says_what_it_lacks(fields):
    with pytest.raises(ValueError, match="not fitted"):
        quick().predict(fields[0])
    old = hsinb.load_model(Path(__file__).parents[1] / "io" / "saved" / "format_2" / "S2ESCC.hsinb")
    assert "superpixels" in old.summary()
    with pytest.raises(ValueError, match="labels_"):
        old.predict(fields[0])


def test_the_table_gives_areas_and_mean_spectra():
    cube, clusters = np.arange(12.0).reshape(2, 3, 2), [[1, 1, 5], [0, 5, 5]]
    cube[1, 2] = np.nan
    scene = hsinb.Scene(cube, [500, 600], crs=CRS.from_epsg(32633), transform=Affine(20, 0, 5e5, 0, -20, 5e6))
    table = cluster_table(scene, clusters)
    assert table.index.tolist() == [1, 5] and table.pixels.tolist() == [2, 2] and table.share.tolist() == [50, 50]
    assert np.allclose(table.hectares, 0.08) and table[[500, 600]].to_numpy().tolist() == [[1, 2], [6, 7]]
    assert "hectares" not in cluster_table(cube, clusters)
    bars, lines = plot_clusters(scene, clusters).axes
    assert np.allclose([bar.get_width() for bar in bars.patches], 0.08) and list(lines.lines[1].get_ydata()) == [6, 7]


def test_clusters_take_the_commonest_name_and_the_rest_stay_apart():
    clusters = hsinb.LabelMap([[1, 1, 1, 2, 2, 3, 0]], {3: "Cluster 3"})
    labels = hsinb.LabelMap([[3, 3, 2, 0, 3, 0, 2]], {2: "Road", 3: "Corn"})
    with pytest.warns(UserWarning, match="No cluster took the name Road"):
        named = name_clusters(clusters, labels)
    assert [named.names.get(i) for i in named[0]] == [*["Corn"] * 5, "Cluster 3", None]
    for bad, message in ([[0, 0, 0, 0, 0, 0, 1]], "No label lies"), ([[1]], "shape"):
        with pytest.raises(ValueError, match=message):
            name_clusters(clusters, bad)


def test_the_commands_choose_name_tabulate_save_and_predict(fields, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    scene, labels = fields
    few = np.asarray(hsinb.random_split(labels, per_class=2, random_state=0).train)
    for name, values in {"cube": scene.cube, "few": few, "next": scene.cube[::-1]}.items():
        np.save(name, values)
    command = "cluster cube.npy -k auto --set epochs=0 -o map.tif --labels few.npy --name --save-model m.hsinb --table"
    assert main([*command.split(), "m.hsinb"]) == 1 and not Path("map.tif").exists()
    assert main([*command.split(), "table.csv"]) == 0 and "The silhouette chose 4" in capsys.readouterr().out
    assert np.mean(hsinb.read_labels("map.tif") == labels) > 0.99 and pd.read_csv("table.csv").pixels.sum() == few.size
    assert main(["predict", "m.hsinb", "next.npy", "-o", "next.tif"]) == 0
    assert accuracy(hsinb.read_labels("next.tif"), labels[::-1]) > 0.97


def test_a_scene_past_the_limit_is_refused_unread():
    with pytest.raises(ValueError, match="at most 100,000,000 pixels"):
        S2ESCC(2).fit(LazyCube((10_001, 10_000, 10), lambda *_: pytest.fail("the scene was read")))
