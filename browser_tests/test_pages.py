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


def test_search_finds_a_chapter(page):
    page.goto((HTML / "search.html").as_uri() + "?q=silhouette")
    expect(page.locator('#search-results a[href*="chapters/poster.html"]').first).to_be_visible()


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
