"""Every link, anchor and source path in the Markdown files leads somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = sorted(
    str(page.relative_to(ROOT))
    for pattern in ("*.md", "docs/**/*.md", "client/*/*.md", "tests/compat/*/*.md")
    for page in ROOT.glob(pattern)
)
SOURCE_PATH = re.compile(
    r"(?<![\w./-])(?:\./)?"
    r"((?:\.ci|client|cmake|core|deploy|docs|proto|server|tests|tools)/[\w./-]*)"
)


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text("utf-8"), flags=re.M | re.S)


def anchors(page):
    """The anchors that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}


def links(page):
    """Each relative link, as the file that it leads to and its anchor."""
    for link in re.findall(r"\]\((?!https?:)([^)]*)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links(ROOT / page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


@pytest.mark.parametrize("page", PAGES)
def test_source_paths_exist(page):
    named = SOURCE_PATH.findall((ROOT / page).read_text("utf-8"))
    # A part in capitals is a placeholder, so only the folder before it must exist.
    paths = [re.split(r"/[A-Z]+\b", path.rstrip("."))[0] for path in named]
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_every_page_and_image_of_the_docs_is_linked_from_another_page():
    linked = {
        target
        for page in PAGES
        for target, _ in links(ROOT / page)
        if target != ROOT / page
    }
    files = {path.resolve() for path in ROOT.glob("docs/*/*")}
    assert files and files - linked == set()
