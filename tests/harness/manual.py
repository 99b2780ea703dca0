"""The pages of the manual, and the examples in them."""

import re
import textwrap
from pathlib import Path

from harness.variants import REPOSITORY

PAGES = [REPOSITORY / "README.md", REPOSITORY / "SECURITY.md", *sorted(REPOSITORY.glob("docs/*.md"))]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)


def blocks_of(page: Path) -> list[tuple[str, str]]:
    """The word after each fence, and the text within."""
    return [(kind, textwrap.dedent(text)) for kind, text in FENCE.findall(page.read_text())]


def example(page: str, kind: str) -> str:
    """All blocks of one kind, as one text. `page` is a path from the root of the repository."""
    found = [text for its_kind, text in blocks_of(REPOSITORY / page) if its_kind == kind]
    assert found, f"{page} has no {kind} block"
    return "".join(found)
