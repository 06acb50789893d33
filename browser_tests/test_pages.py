"""The book that `make book` built, opened from its files in Chromium, with the network off."""

import re
import shutil
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import yaml
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parents[1]
HTML = ROOT / "_build" / "cpu" / "html"
CONTENTS = yaml.safe_load((ROOT / "_toc.yml").read_text())
PAGES = [CONTENTS["root"], *(c["file"] for part in CONTENTS["parts"] for c in part["chapters"])]
PHONE = {"width": 375, "height": 700}
READABLE = 4.5  # WCAG's least contrast for text

# For each element: its colour, and the backgrounds behind it from the nearest outwards.
COLOURS = """elements => elements.map(element => {
    const layers = [];
    for (let at = element; at; at = at.parentElement)
        layers.push(getComputedStyle(at).backgroundColor);
    return [getComputedStyle(element).color, ...layers].join(";");
})"""
CUT_OFF = """tables => tables.filter(table => {
    for (let at = table; at.tagName != "ARTICLE"; at = at.parentElement) {
        const fits = at.getBoundingClientRect().right <= innerWidth;
        const scrolls = ["auto", "scroll"].includes(getComputedStyle(at).overflowX);
        if (fits && (at == table || scrolls)) return false;
    }
    return true;
}).map(table => table.innerText.slice(0, 40))"""


@pytest.fixture(scope="session")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    assert program, "install Chromium or Chrome"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture
def page(browser):
    context = browser.new_context(offline=True)
    yield context.new_page()
    context.close()


def faults_of(page, path):
    """Everything that a reader of the page would find wrong."""
    faults = []
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))
    page.on("requestfailed", lambda request: faults.append(f"missing: {request.url}"))
    page.on("console", lambda said: said.type == "error" and faults.append(said.text))
    page.on("pageerror", lambda error: faults.append(f"script: {error.message}"))
    page.goto(path.as_uri())
    page.add_style_tag(content="* { transition: none !important }")  # nothing is measured midway

    def each(selector, script):
        return page.eval_on_selector_all(selector, script)

    if not each("article img", "all => all.every(image => image.naturalWidth && image.alt)"):
        faults.append("an image is broken, or has no alt text")
    links = each("a[href]", "all => all.map(link => link.href)")
    faults += [f"broken link: {link}" for link in set(links) if not leads_somewhere(link)]
    text = page.inner_text("article")
    faults += re.findall(r"\w+Warning\b|Traceback|object at 0x|\{(?:glue|cite)|\$\$|\\\(", text)
    for theme in ("light", "dark"):
        page.evaluate("theme => document.documentElement.dataset.theme = theme", theme)
        read = each("article :is(td, th, small, figcaption, .rebart-table > p)", COLOURS)
        faults += [f"faint in {theme}: {c}" for c in set(read) if contrast(c) < READABLE]
    page.set_viewport_size(PHONE)
    faults += [f"cut off: {table}" for table in each("article table", CUT_OFF)]
    if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
        faults.append("wider than a phone")
    return faults


def leads_somewhere(link):
    parts = urlsplit(link)
    if parts.scheme != "file":
        return True
    path, anchor = Path(unquote(parts.path)), unquote(parts.fragment)
    return path.is_file() and (not anchor or f'id="{anchor}"' in path.read_text())


def contrast(colours):
    def painted(colour, under):
        *channels, alpha = [*map(float, re.findall(r"[\d.]+", colour)), 1][:4]
        return [alpha * own + (1 - alpha) * old for own, old in zip(channels, under, strict=True)]

    def luminance(rgb):
        red, green, blue = (((channel / 255 + 0.055) / 1.055) ** 2.4 for channel in rgb)
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05

    ink, *layers = colours.split(";")
    paper = [255, 255, 255]
    for layer in reversed(layers):
        paper = painted(layer, paper)
    darker, lighter = sorted(map(luminance, (paper, painted(ink, paper))))
    return lighter / darker


@pytest.mark.parametrize("name", PAGES)
def test_a_page_is_whole_and_readable(page, name):
    assert faults_of(page, HTML / f"{name}.html") == []


@pytest.mark.parametrize(
    ("word", "name"),
    [
        ("silhouette", "chapters/poster"),
        ("API", "guide/api"),
        ("license", "cite"),
        ("citation", "cite"),
    ],
)
def test_search_finds_a_page(page, word, name):
    page.goto((HTML / "search.html").as_uri() + f"?q={word}")
    expect(page.locator(f'#search-results a[href*="{name}.html"]').first).to_be_visible()


def test_a_claims_link_lands_on_its_row_highlighted(page):
    page.goto((HTML / "chapters/overview.html").as_uri())
    claim = "The model trained on ROCStories transfers worst to other corpora."
    page.get_by_role("link", name=claim).click()
    row = page.locator("tr:target")
    expect(row).to_contain_text(claim)
    expect(row).to_be_in_viewport()
    colour = "row => getComputedStyle(row.cells[0]).backgroundColor"
    assert row.evaluate(colour) != page.locator("tr:target + tr").evaluate(colour)


def test_on_a_phone_a_wide_table_says_that_it_scrolls_and_keeps_its_names_in_view(page):
    page.set_viewport_size(PHONE)
    page.goto((HTML / "chapters/main_results.html").as_uri())
    table = page.locator("#table3")
    expect(table.get_by_text("Scroll this table")).to_be_visible()
    box = table.locator(".rebart-scroll")
    box.evaluate(
        "box => { box.scrollIntoView({block: 'end', behavior: 'instant'}); box.scroll(1e4, 1e4) }"
    )
    assert box.evaluate("box => box.scrollLeft > 0 && box.scrollTop > 0")
    for name in (table.locator("thead th").last, table.locator('th[scope="row"]').last):
        expect(name).to_be_in_viewport(ratio=0.9)


def test_a_table_that_fits_does_not_say_that_it_scrolls(page):
    page.goto((HTML / "chapters/ablations.html").as_uri())
    expect(page.locator("#seeds .rebart-hint")).to_be_hidden()


def test_on_a_phone_a_figure_opens_at_full_size(page):
    page.set_viewport_size(PHONE)
    page.goto((HTML / "chapters/length.html").as_uri())
    page.locator("#figure5 img").click()
    opened = page.locator("dialog.rebart-zoom img")
    assert opened.evaluate("image => image.width == image.naturalWidth && image.width > 900")
    page.keyboard.press("Escape")
    expect(opened).to_have_count(0)


def test_a_command_can_be_copied(page):
    page.goto((HTML / "chapters/provenance.html").as_uri())
    expect(page.locator(".highlight-sh button.copybtn")).to_have_count(1)


def test_each_kind_of_fault_is_noticed(page, tmp_path):
    (tmp_path / "bad.html").write_text(
        '<article><img src="gone.png"><a href="#nowhere">UserWarning</a><script>oops()</script>'
        '<script src="https://example.invalid/a.js"></script>'
        '<table style="width: 900px; color: #ccc"><tr><td>wide</td></tr></table></article>'
    )
    found = " ".join(faults_of(page, tmp_path / "bad.html"))
    kinds = ["missing:", "image is broken", "broken link", "UserWarning", "script:", "https://"]
    kinds += ["faint in light", "cut off: wide", "wider than a phone"]
    assert [kind for kind in kinds if kind not in found] == []
