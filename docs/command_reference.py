"""A MkDocs hook that writes the commands' own help into commands.md."""

import re
import subprocess
import sys
from typing import Any

MARK = "<!-- commands -->"


def on_page_markdown(markdown: str, **_: Any) -> str:
    if MARK not in markdown:
        return markdown
    command = [sys.executable, "-m", "typer", "cubelike.cli.app", "utils", "docs", "--name", "cubelike"]
    text = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    return markdown.replace(MARK, text[re.search("^## ", text, re.MULTILINE).start() :])
