"""Whatever the manual points to is there: pages, headings, files and make targets."""

import re

import pytest

from harness.manual import FENCE, PAGES, blocks_of
from harness.variants import REPOSITORY

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
FOLDERS = [path for path in REPOSITORY.iterdir() if path.is_dir() and path.name not in ("build", ".git")]


def prose_of(page):
    return FENCE.sub("", page.read_text())


def code_of(page):
    spans = re.findall(r"`([^`]*)`", prose_of(page))
    return "\n".join([*spans, *(text for _, text in blocks_of(page)), ""])


def links_of(page):
    """Those that stay in the repository, each as a file and an anchor."""
    for target in re.findall(r"\]\(([^)]*)\)", re.sub(r"`[^`]*`", "", prose_of(page))):
        if not target.startswith("https://"):
            name, _, anchor = target.partition("#")
            yield (page.parent / name).resolve() if name else page, anchor


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_its_links_lead_somewhere(page):
    broken = [
        f"{target.name}#{anchor}"
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert broken == []


@each_page
def test_the_source_files_that_it_names_exist(page):
    folders = "|".join(re.escape(folder.name) for folder in FOLDERS)
    names = re.findall(rf"`((?:{folders})/[a-z0-9_./*-]*)[` ]", prose_of(page))
    names += [f"tests/{name}" for name in re.findall(r"`((?:unit|e2e|guest)/\w+\.\w+)`", prose_of(page))]
    assert [name for name in names if not any(REPOSITORY.glob(name))] == []


def test_the_make_targets_in_the_manual_are_those_that_exist():
    rules = "".join(path.read_text() for path in [REPOSITORY / "Makefile", *REPOSITORY.glob("mk/*.mk")])
    named = set(re.findall(r"^(?:sudo )?make ([a-z][a-z-]*)", "".join(map(code_of, PAGES)), re.M))
    assert named | {"all"} == set(re.findall(r"^([a-z-]+):.*## ", rules, re.M))


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) - {target for target, _ in links_of(PAGES[0])} == set()


def test_the_pages_that_the_source_names_exist():
    sources = [path for folder in FOLDERS for path in folder.rglob("*") if path.suffix in (".c", ".h", ".mk")]
    named = {name for path in sources for name in re.findall(r"\bdocs/[a-z-]+\.md", path.read_text())}
    assert named and [name for name in named if not (REPOSITORY / name).exists()] == []
