"""The book that `make book` built, opened from its files in Chromium, with the network off."""

import re
import shutil
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from chapters import HTML
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parents[1]
PAGES = re.findall(r"(?:root|file): (\S+)", (ROOT / "_toc.yml").read_text())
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
    faults += re.findall(
        r"\w+Warning\b|Traceback|object at 0x|licence|\{(?:glue|cite)|\$\$|\\\(", text
    )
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
        ("bibtex", "cite"),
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
    assert not re.search("rgba|/", row.evaluate(colour))  # nothing shows through it
    assert row.evaluate(colour) != page.locator("tr:target + tr").evaluate(colour)


def test_on_a_phone_a_verdicts_evidence_is_under_its_claim(page):
    page.set_viewport_size(PHONE | {"width": 390})
    page.goto((HTML / "chapters/zero_shot.html").as_uri())
    cells = page.locator("#zero_shot-verdicts tbody tr").first.locator("> *").all()
    claim, _, evidence = (cell.bounding_box() for cell in cells)
    assert evidence["y"] >= claim["y"] + claim["height"]
    assert evidence["x"] + evidence["width"] <= 390


def test_turning_the_phone_does_not_jump_back_to_a_linked_row(page):
    page.set_viewport_size(PHONE)
    path = HTML / "chapters/main_results.html"
    anchor = re.search(r'<tr id="(main_results-verdicts-.*?)"', path.read_text())[1]
    page.goto(f"{path.as_uri()}#{anchor}")
    expect(page.locator("tr:target")).to_be_in_viewport()
    page.wait_for_timeout(1000)  # the scrolling is smooth
    page.evaluate("scrollTo({top: 0, behavior: 'instant'})")
    page.set_viewport_size({"width": 700, "height": 375})
    page.wait_for_timeout(500)
    assert page.evaluate("scrollY") < 100


def test_on_a_phone_a_wide_table_says_that_it_scrolls_and_keeps_its_names_in_view(page):
    page.set_viewport_size(PHONE)
    page.goto((HTML / "chapters/zero_shot.html").as_uri())
    table = page.locator("#table6")
    expect(table.get_by_text("Scroll this table")).to_be_visible()
    box = table.locator(".rebart-scroll")
    box.evaluate("box => box.scrollIntoView({block: 'end', behavior: 'instant'})")
    box.evaluate("box => box.scroll(1e4, 90)")  # past the first group's own line
    assert box.evaluate("box => box.scrollLeft > 0 && box.scrollTop > 0")
    group = table.locator('th[scope="rowgroup"] span').first
    for name in (table.locator("thead th").last, table.locator('th[scope="row"]').nth(4), group):
        expect(name).to_be_in_viewport(ratio=0.9)
    assert group.bounding_box()["y"] > table.locator("thead th").last.bounding_box()["y"]


def test_on_a_phone_a_markdown_table_keeps_its_rows_names(page):
    page.set_viewport_size(PHONE)
    page.goto((HTML / "guide/data.html").as_uri())
    box = page.locator(".pst-scrollable-table-container").first
    box.evaluate("box => { box.scrollIntoView({behavior: 'instant'}); box.scroll(1e4, 0) }")
    assert box.evaluate("box => box.scrollLeft") > 100
    expect(box.get_by_text("sind", exact=True)).to_be_in_viewport(ratio=0.9)


@pytest.mark.parametrize(("media", "width"), [("screen", 1280), ("print", 718)])  # A4's text
@pytest.mark.parametrize(("name", "table"), [("main_results", "table3"), ("beyond", "released")])
def test_the_main_tables_are_whole_on_a_laptop_and_in_print(page, name, table, media, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(media=media)
    page.goto((HTML / f"chapters/{name}.html").as_uri())
    box = page.locator(f"#{table} .rebart-scroll")
    assert box.evaluate("b => b.scrollWidth <= b.clientWidth && b.scrollHeight <= b.clientHeight")


def test_the_sidebar_shows_the_present_page(page):
    page.goto((HTML / "guide/records.html").as_uri())
    expect(page.locator(".bd-sidebar-primary a.current")).to_be_in_viewport()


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
    page.locator("#figure5 img").click()
    page.locator("dialog.rebart-zoom").get_by_role("button", name="Close").click()
    expect(opened).to_have_count(0)


def test_a_command_can_be_copied(page):
    page.goto((HTML / "chapters/provenance.html").as_uri())
    expect(page.locator(".highlight-sh button.copybtn")).to_have_count(1)


def test_a_copied_usage_has_no_prompt(page):
    page.goto((HTML / "guide/commands.html").as_uri())
    page.evaluate("addEventListener('copy', () => window.copied = document.activeElement.value)")
    page.locator(".highlight-console button.copybtn").first.click(force=True)
    assert page.evaluate("copied").startswith("rebart [OPTIONS]")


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
