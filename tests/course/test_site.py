"""What `python run.py docs` hands to Quarto, and its check of what comes back, and a few pages in Chromium."""

import io
import json
import re
from base64 import b64encode
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from PIL import Image
from playwright.sync_api import expect

import hsinb

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(Path(__file__).parents[2] / "dev")
    import site_api
    import site_browser
    from chapters import apply_conventions
    from widget_output import STILL, WIDGET, with_stills

    import docs

needs_chromium = pytest.mark.skipif(not site_browser.CHROMIUM, reason="needs chromium on PATH")
SAMPLE, CHAPTER = "0_basics/00_sample", "3_fpcrc/02_fpcrc"


def noise(width, height):
    file = io.BytesIO()
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (height, width, 3), np.uint8)).save(file, "png")
    return b64encode(file.getvalue()).decode()


@pytest.fixture(scope="module")
def pages():
    return docs.Pages(docs.sources())


def test_no_solution_reaches_the_site(pages):
    copies = [text.decode() for page, text in pages.files.items() if page.startswith("assignments/")]
    assert len(copies) >= 7 and all("raise NotImplementedError" in text for text in copies)
    assert not any(word in text for text in copies for word in ("SOLUTION", "@question", "output_type"))


def test_the_sidebar_lists_every_page_once_with_the_chapters_in_order(pages):
    def listed(entries):
        return [page for one in entries for page in (listed(one["contents"]) if "section" in one else [one["href"]])]

    order = listed(json.loads(pages.files["sidebar.yml"])["website"]["sidebar"]["contents"])
    chapters = [page for page in order if page[0].isdigit()]
    assert sorted(order) == sorted(pages.titles) and chapters == sorted(chapters)
    assert order.index(chapters[-1]) < order.index("assignments/01_perception.ipynb") < order.index("api/index.md")


def test_the_reference_has_every_public_name_with_its_arguments(pages):
    reference = "".join(text.decode() for page, text in pages.files.items() if page.startswith("api/"))
    assert [name for name in hsinb.__all__ if f"### {name} {{" not in reference] == []
    assert "hsinb.block_split(labels" in reference and "<td></td>" not in reference


def test_every_public_setting_has_a_sentence():
    modules = site_api.public_modules().items()
    found = {name: site_api.parameters(module, site_api.definition(name)) for name, module in modules}
    assert [(name, key) for name in found for key, one in found[name].items() if one.default and not one.sentence] == []
    for name in "FPCRC", "JSaCR", "S2ESCC", "SpectralViT", "DistilledCNN":  # inherited and dataclass settings too
        assert found[name].keys() == getattr(hsinb, name)().get_params(deep=False).keys()


def test_a_widget_is_saved_as_a_small_still_and_a_progress_bar_as_nothing():
    bar = new_output("display_data", {WIDGET: {"model_id": "a"}, "text/plain": "0%"})
    widget = new_output("display_data", {WIDGET: {"model_id": "b"}, "image/png": noise(500, 300)})
    still, note = with_stills([bar, widget, widget])
    assert list(still.data) == ["image/png"] and 20_000 < len(still.data["image/png"]) < 80_000
    assert note.data == {"text/markdown": STILL} and with_stills([bar]) == []


def test_the_link_check_finds_each_kind_of_fault(tmp_path):
    (tmp_path / "b c.html").write_text('<h2 id="here">B</h2>')
    (tmp_path / "a.html").write_text(
        '<a href="b%20c.html#here"></a><a href="https://example.org"></a><a href="b%20c.html#gone"></a>'
        '<img src="lost.png"><script src="https://example.org/x.js"></script>'
    )
    found = docs.faults(tmp_path)
    assert len(found) == 3 and all(any(word in line for line in found) for word in ("#gone", "lost", "x.js"))


def test_without_quarto_or_micromamba_it_says_how_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SystemExit, match="quarto.org"):
        docs.find_quarto()


@needs_chromium
def test_katex_can_draw_every_formula(pages, tmp_path):
    notebooks = [nbformat.reads(text.decode(), 4) for page, text in pages.files.items() if page.endswith(".ipynb")]
    prose = [cell.source for notebook in notebooks for cell in notebook.cells if cell.cell_type == "markdown"]
    prose += [text.decode() for page, text in pages.files.items() if page.endswith(".md")]
    maths = re.compile(r"```.*?```|`[^`\n]*`|\\\$|\$\$(.+?)\$\$|\$(\S[^$]*?)?(?<=\S)\$", re.S)
    formulas = {"".join(parts) for text in prose for parts in maths.findall(text)}
    fails = "tex => { try { katex.__parse(tex, {displayMode: true}); return false } catch { return true } }"
    with site_browser.browsing(tmp_path) as tab:
        tab.add_script_tag(content=pages.files["static/katex/katex.min.js"].decode())
        assert tab.evaluate(f"all => all.filter({fails})", [*formulas, r"\oops"]) == [r"\oops"] and len(formulas) > 500


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    """A small site: a chapter with every convention and much that is too wide, FP-CRC's chapter and its reference."""
    if not (site_browser.CHROMIUM and docs.installed_quarto()):
        pytest.skip("needs chromium on PATH, and Quarto, which `python run.py docs` installs")
    folder, row = tmp_path_factory.mktemp("site"), "".join(f"<td>Column_{k}</td>" for k in range(20))
    cells = [
        new_markdown_cell("# Sample\n\nSee [Hughes 1968](#hughes1968)."),
        new_markdown_cell(r"$$\hat a = \underbrace{D^\top (DD^\top + \lambda I)^{-1}}_P\, y$$"),
        new_markdown_cell("$$" + " + ".join(["x_i^2"] * 40) + "$$\n\nInline $\\sqrt{" + "x + " * 20 + "y}$."),
        new_markdown_cell("| Column_0 " * 20 + "|\n" + "|---" * 20 + "|\n" + "| 1 " * 20 + "|"),
        new_code_cell(
            "# Table: wide.\nt", outputs=[new_output("display_data", {"text/html": f"<table>{row}</table>"})]
        ),
        new_code_cell('# Figure 1: "Noise".\nf', outputs=[new_output("display_data", {"image/png": noise(1000, 40)})]),
        new_markdown_cell("**Figure 1.** Noise of size $\\sigma$.\n\nThis reads the figure."),
        new_markdown_cell("**1. Predict.** What?\n\n<details><summary>Solution</summary>\n\nBecause.\n\n</details>"),
        new_code_cell("# Solution 1\nassert True", outputs=[new_output("stream", text="The answer")]),
    ]
    apply_conventions(notebook := new_notebook(cells=cells))
    nbformat.write(notebook, folder / "sample.ipynb")
    exporter = site_api.public_modules()["FPCRC"].replace("hsinb.", "library/").replace(".", "/")
    sources = {path: page for path, page in docs.sources().items() if page.startswith((CHAPTER, exporter))}
    pages = docs.Pages(sources | {folder / "sample.ipynb": f"{SAMPLE}.ipynb"})
    docs.render(pages, [f"{SAMPLE}.ipynb", f"{CHAPTER}.ipynb", "api/fpcrc.md"], folder / "project", folder / "site")
    with site_browser.browsing(folder / "site") as tab:
        yield tab


@pytest.mark.parametrize("page", [SAMPLE, CHAPTER, "api/fpcrc"])
def test_formulas_are_drawn_and_nothing_is_cut_off(tab, page):
    assert site_browser.layout_faults(tab, f"{page}.html") == []


def test_what_is_too_wide_says_so_and_the_check_notices_if_not(tab):
    site_browser.layout_faults(tab, f"{SAMPLE}.html")
    signs = "all => all.map(box => getComputedStyle(box, '::before').content.includes('Scroll'))"
    assert tab.locator("[data-scrolls]").evaluate_all(signs) == [True] * 4
    tab.evaluate("document.querySelectorAll('[data-scrolls]').forEach(box => box.replaceWith(...box.childNodes))")
    found = " ".join(tab.evaluate(site_browser.LAYOUT_FAULTS))
    assert re.search("no sign: +Column_0", found) and "no sign: x" in found


def test_a_brace_spans_its_terms_and_a_hat_sits_over_its_letter_in_our_own_font(tab):
    site_browser.layout_faults(tab, f"{SAMPLE}.html")
    formula = tab.locator(".katex-html").first
    hat, letter, brace = (
        formula.locator(part).first.bounding_box() for part in (".accent-body", ".mathnormal", ".stretchy")
    )
    assert abs(hat["x"] - letter["x"]) < letter["width"] / 2 and brace["width"] > 10 * letter["width"]
    assert tab.evaluate("[...document.fonts].some(font => font.family == 'KaTeX_Math' && font.status == 'loaded')")


def test_figures_solutions_and_citations(tab):
    tab.goto(f"{SAMPLE}.html")
    expect(tab.locator("figcaption")).to_have_text(re.compile(r"Figure 1\. Noise of size .*σ\.$"))
    expect(tab.get_by_text("This reads the figure.")).to_be_visible()
    expect(tab.locator("main pre:visible")).to_have_count(0)
    tab.locator("summary", has_text="Solution").click()
    expect(tab.locator("main pre:visible")).to_have_text([re.compile("assert True"), "The answer"])
    tab.get_by_role("link", name="Hughes 1968").click()
    expect(tab.locator("#references li:has(:target)")).to_contain_text("Hughes (1968)")
    tab.get_by_alt_text('"Noise".').click()
    expect(tab.locator(".gslide-image img")).to_be_visible()


def test_a_search_finds_the_class_and_its_chapter_first(tab):
    tab.set_viewport_size({"width": 1280, "height": 800})
    tab.goto(f"{SAMPLE}.html")
    tab.locator(".aa-Input").fill("FPCRC")
    first, second = tab.locator(".search-result-link").nth(0), tab.locator(".search-result-link").nth(1)
    expect(first).to_have_attribute("href", re.compile(r"api/fpcrc\.html.*\.FPCRC$"), timeout=30_000)
    expect(second).to_have_attribute("href", re.compile(CHAPTER))
