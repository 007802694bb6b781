"""Each link within the manual leads somewhere."""

import re

import pytest
from manual import FENCE_OR_HEADING, PAGES, anchor_of


def anchors_of(page):
    return {anchor_of(each[4]) for each in FENCE_OR_HEADING.finditer(page.read_text()) if each[4]}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    broken = []
    for path, anchor in re.findall(r"\]\((?!\w+://)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []
