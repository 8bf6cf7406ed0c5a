"""What a notebook shows besides its results: source lines, and how far the work has come."""

import inspect
import logging
import sys
import textwrap
from html import escape
from typing import Any

from IPython import get_ipython
from IPython.display import HTML, display
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

PROGRESS = ("typhoon_utils.models", "typhoon_utils.study.workers")


def show_source(*parts: Any) -> None:
    """The package's own lines for these functions, so that a notebook cannot drift from what runs."""
    for part in parts:
        source = textwrap.dedent(inspect.getsource(part))
        lines = highlight(source, PythonLexer(), HtmlFormatter(noclasses=True, nobackground=True))
        place = escape(f"{part.__module__.replace('.', '/')}.py: {part.__qualname__}")
        display(HTML(f'<figure class="source"><figcaption><code>{place}</code></figcaption>{lines}</figure>'))


class CellLog(logging.Handler):
    """Progress is one line for each cell, rewritten in place. Only warnings get JupyterLab's red background."""

    def __init__(self) -> None:
        super().__init__()
        self.cell: int | None = None
        self.line: Any = None
        self.latest: dict[str, str] = {}

    def emit(self, record: logging.LogRecord) -> None:
        shell, text = get_ipython(), record.getMessage()
        if record.levelno >= logging.WARNING or not shell:
            print(text, file=sys.stderr)
        elif not record.name.startswith(PROGRESS):
            print(text)
        else:
            if self.cell != shell.execution_count:
                self.cell, self.line, self.latest = shell.execution_count, display(HTML(""), display_id=True), {}
            self.latest[record.name.split(".")[1]] = text  # the count of jobs, and the latest epoch of any
            self.line.update(HTML(f"<small>{escape(' · '.join(self.latest.values()))}</small>"))
