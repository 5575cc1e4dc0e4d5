from contextlib import suppress

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import hsinb
from hsinb.io.envi_header import Header, format_header

words = st.text("abcXYZ019 ._()-µ", min_size=1, max_size=12).map(lambda text: " ".join(text.split())).filter(bool)
keys = st.lists(st.text("abcdefg", min_size=1, max_size=6), min_size=1, max_size=3).map(" ".join)
tables = st.dictionaries(keys, words | st.lists(words, min_size=1, max_size=30), min_size=1, max_size=6)


@settings(max_examples=60)
@given(tables, st.randoms(use_true_random=True))
def test_layout_and_comments_never_change_a_value(table, random):
    def gap():
        return random.choice(["", " ", "\t", "\n", "\n\n; a = {1,\n", " ; }\n"])

    text = "ENVI\n"
    for key, value in table.items():
        if isinstance(value, list):
            value = gap() + "{" + gap() + "".join(f"{item},{gap()}" for item in value) + "}"
        text += (
            random.choice([key, key.upper(), key.replace(" ", "_")])
            + random.choice(["=", " = "])
            + value
            + gap()
            + "\n"
        )
    expected = {key: value if isinstance(value, list) else [value] for key, value in table.items()}
    for header in (Header(text), Header(format_header(table))):
        assert {key: header.items(key) for key in header.values} == expected


PIECES = [
    *"{},;=\n-.e0 \0µ",
    "nan",
    "inf",
    "1e999",
    "9" * 30,
    "\nbands = ",
    "\nbbl = {",
    "rotation=",
    "\nclass lookup = {",
]
edits = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 6), st.sampled_from(["", *PIECES])), min_size=1, max_size=3)


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(edits)
def test_a_damaged_header_gives_a_sound_scene_or_a_value_error(envi, cube, edits):
    more = "wavelength = {450, 550, 650, 800, 1600}\nbbl = {1, 1, 0, 1, 1}\ndata gain values = {1, 2, 3, 4, 5}\n"
    more += "map info = {UTM, 1, 1, 500000, 4480000, 20, 20, 16, North, WGS-84, rotation=30}"
    path = envi(cube, more, data_ignore_value=-9999, reflectance_scale_factor=10000)
    text = path.read_text()
    for where, length, piece in edits:
        at = int(where * len(text))
        text = text[:at] + piece + text[at + length :]
    path.write_text(text, encoding="utf-8")
    try:
        scene = hsinb.read_scene(path)
    except ValueError as error:
        assert str(error).startswith("x.hdr")
        assert "another format" not in str(error)  # that wording is for errors that nothing expected
    else:
        assert scene.shape[:2] == cube.shape[:2] and np.isfinite(scene.spectra()).all()


@settings(max_examples=200)
@given(st.lists(st.sampled_from([*PIECES, "a", "b"]), max_size=30).map("".join))
def test_any_text_parses_or_raises_a_value_error(text):
    with suppress(ValueError):
        header = Header(text)
        assert all(value and value == value.strip() for values in header.values.values() for value in values)
