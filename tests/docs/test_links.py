"""Every link of the manual leads somewhere, and so does every page that the code names."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def git(*words):
    return subprocess.check_output(["git", *words], cwd=ROOT, text=True).splitlines()


def prose_of(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.M | re.S)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    links = re.findall(r"\]\(([^)]+)\)", re.sub(r"`[^`]*`", "", prose_of(page)))
    return [link.partition("#")[::2] for link in links]


@pytest.mark.parametrize("name", git("ls-files", "*.md"))
def test_each_link_has_its_file_and_its_heading(name):
    page, broken = ROOT / name, []
    for file, anchor in links_of(page):
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"{file}#{anchor}")
    assert broken == []


def test_the_readme_leads_to_every_page():
    linked = {file for file, _ in links_of(ROOT / "README.md")}
    assert set(git("ls-files", "docs/*.md")) - linked == set()


def test_the_code_names_only_pages_that_exist():
    named = git("grep", "--only-matching", "-h", r"docs/[a-z/-]*\.md")
    assert [name for name in named if not (ROOT / name).exists()] == []
