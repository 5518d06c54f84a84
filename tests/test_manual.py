"""The manual's examples work, and its links lead somewhere."""

import re
from pathlib import Path

import pytest
from helpers import ROOT, invoke


@pytest.mark.parametrize("page", ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))])
def test_the_manuals_examples_work(page):
    """A block that starts with a file's name is saved under it. Jobs are checked, and other Python is run."""
    text, names = (ROOT / page).read_text(), {}
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", text):
        assert (ROOT / page).parent.joinpath(target).exists()
    if page == "docs/extending.md":  # Its blocks are run by test_extending.py.
        return
    for language, block in re.findall(r"^```(python|toml|text)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if named := re.match(r"# (\S+\.\w+)\n", block):
            Path(named[1]).write_text(block)
            assert language != "toml" or "ranks:" in invoke("check", named[1])
        elif language == "python":
            exec(block, names)
