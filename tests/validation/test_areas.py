import numpy as np
import pandas as pd
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st

import hsinb
from hsinb.core.paper import read_csv
from hsinb.core.pixel_area import pixel_hectares

COUNTS = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]])


def grid(shape, epsg, *transform):
    return hsinb.Scene(
        np.ones((*shape, 1)), None, None, rasterio.CRS.from_epsg(epsg), rasterio.Affine(*transform), as_is=True
    )


def checked(truth, pixels):
    reference = np.zeros_like(truth)
    reference[*pixels.T] = truth[*pixels.T]
    return reference


def test_the_example_of_olofsson_et_al():
    classes = np.repeat([1, 2, 3, 4], [2000, 1500, 32000, 64500]).reshape(250, 400)  # of 9 ha each
    reference, rng = np.zeros_like(classes), np.random.default_rng(0)
    for i, row in enumerate(COUNTS, 1):
        reference.flat[rng.choice(np.flatnonzero(classes == i), row.sum(), replace=False)] = np.repeat(
            [1, 2, 3, 4], row
        )
    areas = hsinb.estimate_areas(classes, reference, grid(classes.shape, 32616, 300, 0, 440000, 0, -300, 4480000))
    assert areas["mapped"].tolist() == [18_000, 13_500, 288_000, 580_500] and areas.attrs["unit"] == "ha"
    assert areas["area"].round().tolist() == [21_158, 11_686, 285_770, 581_386]
    assert areas["margin"].round().tolist() == [6_158, 3_756, 15_510, 16_282]
    assert (round(areas.attrs["oa"], 2), round(areas.attrs["oa_margin"], 2)) == (0.95, 0.02)
    np.testing.assert_allclose(areas["users"], np.diag(COUNTS) / COUNTS.sum(axis=1))
    np.testing.assert_allclose(hsinb.estimate_areas(classes, reference)["margin"] * 9, areas["margin"])


def test_the_margins_cover_the_truth_in_95_percent_of_samples():
    rng = np.random.default_rng(0)
    truth = rng.choice([3, 7], (10, 1000), p=[0.8, 0.2])
    classes = np.where(rng.random(truth.shape) < 0.25, 10 - truth, truth)
    right = ((classes == 7) & (truth == 7)).sum()
    real = {"area": (truth == 7).sum(), "users": right / (classes == 7).sum(), "producers": right / (truth == 7).sum()}
    samples = (checked(truth, hsinb.draw_sample(classes, 150, seed)) for seed in range(150))
    found = pd.DataFrame([hsinb.estimate_areas(classes, each, probability_sample=True).loc[7] for each in samples])
    for name, margin in (("area", "margin"), ("users", "users_margin"), ("producers", "producers_margin")):
        assert 0.9 < (abs(found[name] - real[name]) < found[margin]).mean() < 0.995
    assert (abs(found["mapped"] - real["area"]) > found["margin"]).all()


@given(st.integers(0, 999), st.integers(2, 30))
def test_a_sample_is_stratified_and_its_areas_add_up(seed, per_class):
    classes, truth = np.random.default_rng(seed).integers([[[0]], [[1]]], [[[4]], [[5]]], (2, 8, 9))
    pixels = hsinb.draw_sample(classes, per_class, seed)
    assert len(np.unique(pixels, axis=0)) == len(pixels)
    assert np.bincount(classes[*pixels.T]).tolist() == [0, *np.bincount(classes.ravel())[1:].clip(max=per_class)]
    areas = hsinb.estimate_areas(classes, checked(truth, pixels), probability_sample=True)
    assert areas["area"].sum() == pytest.approx((classes > 0).sum())


def test_only_a_probability_sample_gives_margins(fields):
    labels = fields[1]
    for reference in (hsinb.LabelMap(labels, fields=labels), hsinb.random_split(labels, 0.1, random_state=0).train):
        with pytest.warns(UserWarning, match="not a probability sample"):
            areas = hsinb.estimate_areas(labels, reference)
        assert areas["margin"].isna().all() and areas["area"].equals(areas["mapped"])
    with pytest.warns(UserWarning, match="clumps"):
        hsinb.estimate_areas(labels, labels)
    assert hsinb.estimate_areas(labels, labels, probability_sample=False)["margin"].isna().all()
    with pytest.raises(ValueError, match="mapped as Water"):
        hsinb.estimate_areas(labels, labels.only(labels != 40), probability_sample=True)


def test_pixel_areas_in_degrees_feet_and_web_mercator():
    assert 360 * pixel_hectares(grid((180, 1), 4326, 1, 0, 0, 0, -1, 90)).sum() == pytest.approx(5.10066e10, rel=1e-5)
    assert pixel_hectares(grid((1, 1), 2229, 100, 0, 6.5e6, 0, -100, 1.8e6))[0] == pytest.approx(0.0929034, rel=1e-5)
    assert pixel_hectares(grid((1, 1), 3857, 100, 0, 0, 0, -100, 8399738))[0] == pytest.approx(0.25, rel=0.01)


def test_the_report_holds_the_figures_and_keeps_names_as_text(fields, tmp_path):
    names = {2: "<script>a()</script>", 5: "=1+1", 9: "007", 40: 'Forêt, "old"'}
    truth = hsinb.LabelMap(fields[1], names)
    classes = truth.like(np.where(np.arange(32) < 20, truth[:, :1], truth))
    files = hsinb.write_report(tmp_path / "r.html", classes, fields[0], hsinb.evaluate(classes, truth), notes=["<b>"])
    page = files[0].read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page and not any(text in page for text in ("<script", "<b>", "http", "Estimated"))
    accuracy = read_csv(tmp_path / "r_accuracy.csv", text=[1])
    assert accuracy["Class"].tolist() == list(names.values()) and '"=1+1' not in files[2].read_text(encoding="utf-8")
    assert accuracy["User's (%)"].tolist() == [80, 100] * 2 and accuracy["Producer's (%)"].tolist() == [100, 75] * 2
    assert read_csv(tmp_path / "r_confusion.csv")["as 2"].tolist() == [224, 56, 0, 0]
    assert [file.name for file in hsinb.write_report(tmp_path / "r.html", classes)] == ["r.html", "r_areas.csv"]
    assert len(list(tmp_path.iterdir())) == 2
