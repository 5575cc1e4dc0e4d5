"""What the widgets compute and show, without a browser."""

import numpy as np
import pytest
from matplotlib.backend_bases import MouseEvent
from rasterio import CRS, Affine

import hsinb
from hsinb.basics.spectra import unit_length
from hsinb.core.cubes import LazyCube
from hsinb.core.plots import composite
from hsinb.perception.bands import ndvi
from hsinb.perception.superpixels import superpixels

WIDGETS = ["CubeExplorer", "SplitExplorer", "SuperpixelExplorer", "CRCInspector", "Labeller"]


def click(widget, row, col):
    x, y = widget.maps[0].transData.transform((col, row))
    for name in "button_press_event", "button_release_event":
        widget.canvas.callbacks.process(name, MouseEvent(name, widget.canvas, x, y, 1))


def square(top, left, side=4):
    return np.array([(0, 0), (0, side), (side, side), (side, 0)]) + (top - 0.5, left - 0.5)


@pytest.fixture
def labeller(fields, tmp_path):
    widget = hsinb.Labeller(fields[0], path=tmp_path / "mine.tif")
    for name, corner in {"North": (2, 2), "South": (20, 20)}.items():
        widget.add_class(name)
        widget.draw(square(*corner))
    return widget


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", WIDGETS)
def test_a_file_with_no_data_no_wavelengths_and_odd_class_names(fields, name):
    cube, odd = fields[0].cube.copy(), "<b>a & $\\b$"
    cube[12:16, 14:18] = np.nan  # where a widget would start
    labels = hsinb.LabelMap(fields[1], dict.fromkeys([2, 5, 9, 40], odd))
    widget = getattr(hsinb, name)(hsinb.Scene(LazyCube(cube.shape, lambda rows, cols: cube[rows, cols])), labels)
    assert "error" not in widget.status.value
    widget.canvas.draw()
    page = widget.status.value + widget.legend.value
    click(widget, 3, 27)
    page += widget.status.value + widget.legend.value
    assert "&lt;b&gt;a &amp;" in page and "<b>" not in page
    assert widget.labels[3, 27] == 2 if name == "Labeller" else widget.pixel == (3, 27)
    click(widget, 13, 15)
    assert "no data" in widget.message or "no pixel with data" in widget.message


@pytest.mark.parametrize("name", WIDGETS)
def test_wrong_labels_are_refused(fields, name):
    with pytest.raises(ValueError, match="label map has shape"):
        getattr(hsinb, name)(fields[0], fields[1][1:])


def test_a_huge_scene_is_refused_unread():
    with pytest.raises(ValueError, match="scene.window"):
        hsinb.CubeExplorer(hsinb.Scene(LazyCube((5000, 5000, 200), lambda *_: pytest.fail("read"))))


def test_cube_explorer_shows_the_band_and_the_spectrum(fields):
    scene = fields[0]
    widget = hsinb.CubeExplorer(*fields)
    widget.view.value = "Short-wave infrared"
    np.testing.assert_allclose(widget.image.get_array(), composite(scene, (2200, 1650, 800)))
    widget.band.value = 3
    assert widget.view.value == "One band"
    np.testing.assert_allclose(widget.image.get_array(), composite(scene, [scene.wavelengths[3]] * 3))
    click(widget, 20, 5)
    own, mean = (line.get_ydata() for line in widget.plot.lines[3:])
    np.testing.assert_allclose([own, mean], [scene.cube[20, 5], scene.spectra(fields[1] == 9).mean(axis=0)])
    widget.canvas.toolbar.zoom()
    click(widget, 3, 3)
    assert widget.pixel == (20, 5)


def test_split_explorer_shows_the_library_split_or_why_there_is_none(fields):
    widget = hsinb.SplitExplorer(*fields)
    widget.block.value, widget.seed.value = 7, 3
    assert np.array_equal(widget.split, hsinb.block_split(fields[1], 0.3, widget.buffer.value, 7, 3))
    widget.buffer.value = 15
    assert widget.split is None and "no test pixel" in widget.message
    for protocol in widget.protocol.options[::-1]:
        widget.buffer.value, widget.protocol.value = 0, protocol
        assert (widget.split is None) == (protocol == "Whole fields")  # each class has a single field
    widget.protocol.value = "Random"
    assert widget.buffer.disabled and "100% of test pixels have" in widget.message


def test_superpixel_explorer_follows_its_controls(fields):
    widget = hsinb.SuperpixelExplorer(*fields)
    widget.size.value, widget.method.value, widget.guide.value = 20, "felzenszwalb", "NDVI"
    expected = superpixels(fields[0], 20, guide=ndvi(fields[0]), method="felzenszwalb")
    assert np.array_equal(widget.segments, expected)
    click(widget, 20, 5)
    assert f"in one of {(expected == expected[20, 5]).sum()} pixels" in widget.message


@pytest.mark.parametrize("model", [hsinb.CRC(max_atoms=7), hsinb.SaCR(gamma=0), hsinb.FPCRC()])
def test_inspector_agrees_with_its_model(fields, model):
    scene, train = fields[0], hsinb.random_split(fields[1], per_class=10, random_state=0).train
    widget = hsinb.CRCInspector(scene, train, model)
    assert widget.model.get_params() == model.get_params() and not hasattr(model, "classes_")
    widget.settings["lam"].index += 2
    click(widget, 20, 5)
    expected = type(model)(**model.get_params() | {"lam": 10 * model.lam}).fit(scene, train)
    np.testing.assert_allclose(widget.residuals, -expected.decision_function(scene)[20, 5], atol=2e-3)
    assert "Classified as Grass" in widget.message
    col, row = widget.dots.get_offsets()[-1].astype(int)
    assert train[row, col]
    if isinstance(model, hsinb.CRC):  # the largest dot lies on the atom with the largest coefficient
        atom = widget.model.classifier_.atoms_[np.abs(widget.code).argmax()]
        np.testing.assert_allclose(atom, unit_length(scene.cube[row, col]), rtol=1e-5)


def test_drawing_erasing_and_undoing(labeller):
    before = labeller.labels.copy()
    assert before.counts() == {1: 16, 2: 16} and (before[2:6, 2:6] == 1).all()
    labeller.draw(square(-2, -2, 6))  # over the border, and over the other class
    labeller.pen.value = 0
    click(labeller, 21, 22)
    assert labeller.labels.counts() == {1: 12, 2: 31}
    labeller.buttons["Undo"].click()
    labeller.buttons["Undo"].click()
    assert np.array_equal(labeller.labels, before)
    labeller.add_class(" North ")
    assert labeller.pen.value == 1 and len(labeller.labels.names) == 2


def test_touching_strokes_are_one_field_before_and_after_saving(labeller, fields, tmp_path):
    for corner in ((8, 24), (8, 27), (8, 26)):
        labeller.draw(square(*corner))
    labeller.save()
    saved = hsinb.read_labels(tmp_path / "mine.tif", fields[0])
    for seed in range(5):
        train, test = hsinb.field_split(labeller.labels, 0.5, random_state=seed)
        assert train[8:12, 24:].any() != test[8:12, 24:].any()
        assert np.array_equal([train, test], hsinb.field_split(saved, 0.5, random_state=seed))


def test_given_labels_are_not_changed(fields):
    before = fields[1].copy()
    widget = hsinb.Labeller(*fields, model=hsinb.CRC())
    widget.add_class("Road")
    widget.draw(square(2, 2))
    assert widget.labels[3, 3] == 41 and np.array_equal(fields[1], before)
    widget.classify()
    assert np.array_equal(widget.classes, hsinb.CRC().fit(fields[0], widget.labels).predict(fields[0]))


def test_suggested_pixels_are_ringed_until_they_are_labelled(labeller):
    labeller.buttons["Suggest"].click()
    assert labeller.suggested.shape == (8, 2) and not labeller.labels[*labeller.suggested.T].any()
    click(labeller, *labeller.suggested[0])
    assert np.array_equal(labeller._rings[1].get_xydata(), labeller.suggested[1:, ::-1])


def test_the_map_follows_the_labels(labeller):
    labeller.buttons["Classify"].click()
    assert (labeller.classes[:14, :16] == 1).mean() > 0.95 and (labeller.classes[14:, 16:] == 2).mean() > 0.95
    click(labeller, 3, 27)
    assert "out of date" in labeller.maps[1].get_title()
    labeller.smoothing.value = 8
    assert (labeller.classes[:14, 16:] == 2).mean() > 0.95


def test_saving_round_trips_and_replaces_only_its_own_file(labeller, fields, tmp_path):
    labeller.save()
    click(labeller, 3, 27)
    labeller.save()
    saved = hsinb.read_labels(tmp_path / "mine.tif", fields[0])
    assert np.array_equal(saved, labeller.labels) and saved.names == labeller.labels.names
    (tmp_path / "theirs.tif").write_text("a week of work")
    labeller.path.value = str(tmp_path / "theirs.tif")
    labeller.buttons["Save"].click()
    assert "exists already" in labeller.message and (tmp_path / "theirs.tif").read_text() == "a week of work"


def test_labels_drawn_on_a_window_land_in_the_whole_scene(fields, tmp_path):
    scene = hsinb.Scene(fields[0].cube, crs=CRS.from_epsg(32616), transform=Affine(20, 0, 5e5, 0, -20, 4e6))
    widget = hsinb.Labeller(scene.window(slice(10, 25), slice(5, 30)), path=tmp_path / "part.tif")
    widget.add_class("Grass")
    widget.draw([(6, 2)])
    widget.save()
    assert np.argwhere(hsinb.read_labels(tmp_path / "part.tif", scene, single_class=True)).tolist() == [[16, 7]]


def test_steps_out_of_order_say_what_to_do(fields):
    widget = hsinb.Labeller(fields[0])
    for button, hint in {"Add class": "Type a name", "Undo": "nothing", "Classify": "two", "Save": "no labels"}.items():
        widget.buttons[button].click()
        assert hint in widget.message
    click(widget, 3, 3)
    assert "Add a class first" in widget.message


def test_classes_are_added_on_enter_renamed_and_removed(labeller):
    before = labeller.labels.copy()
    labeller.other_name.value = "North"
    assert "no other class" in labeller.message
    labeller.other_name.value = "Woods"
    labeller.buttons["Remove"].click()
    assert labeller.labels.names == {1: "North"} and labeller.labels.counts() == {1: 16}
    labeller.new_name.value = "Road"
    labeller.undo()
    assert labeller.labels.names == {1: "North", 2: "Woods", 3: "Road"} and np.array_equal(labeller.labels, before)


@pytest.mark.parametrize("name", ["first.tif", "first.hdr", "first.png"])
def test_saving_back_is_allowed_unless_it_would_lose_labels(fields, tmp_path, name):
    labels = hsinb.read_labels(hsinb.write_map(tmp_path / name, fields[1]), fields[0])
    with pytest.raises(ValueError, match="exists already"):
        hsinb.Labeller(fields[0], labels.only(labels > 2), hsinb.CRC()).save()
    widget = hsinb.Labeller(fields[0], labels, hsinb.CRC())
    widget.draw(square(20, 20))
    widget.save()
    assert np.array_equal(hsinb.read_labels(tmp_path / name), widget.labels) and widget.labels[21, 21] == 2
