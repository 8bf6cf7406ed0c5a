"""A notebook's results while it runs: held back in memory, and shown to its reader."""

import io
import re
from html import escape
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import HTML, Image, display
from matplotlib.figure import Figure

from typhoon_utils import StudyError
from typhoon_utils.plots.style import credit
from typhoon_utils.store import packed_arrays
from typhoon_utils.study.inputs import tracks_label
from typhoon_utils.study.records import Records
from typhoon_utils.study.results import Results
from typhoon_utils.study.settings import Settings
from typhoon_utils.study.stages import STAGES
from typhoon_utils.study.tables import table_html, table_latex
from typhoon_utils.tracks.spreadsheet import csv_text

PARAMETRIC_NOTE = " They exercise the method and hold no knowledge of the real atmosphere."


class Draft(Results):
    """Notebook `number`'s results on top of the earlier notebooks'. With `linked`, what is shown links to its files."""

    def __init__(self, records: Records, settings: Settings, numbers: list[int], *, number: int, linked: bool) -> None:
        super().__init__(records, settings, numbers)
        self.number, self._linked = number, linked
        self._pending: dict[str, bytes] = {}
        self._figures: dict[str, str] = {}
        self._captions: dict[str, str] = {}
        self._findings: dict[str, str] = {}

    def data_label(self, *, fields: bool | None = None) -> str:
        return tracks_label(self.settings) + (f"; {self._fields_label()}" if self._shows(fields) else "")

    @property
    def data_note(self) -> str:
        label = self.data_label()
        return f"{label}." + (PARAMETRIC_NOTE if "parametric" in label else "")

    def write(self, name: str, table: pd.DataFrame) -> None:
        self._hold(f"{name}.csv", csv_text(table.infer_objects()).encode())

    def save(self, name: str, arrays: dict[str, Any]) -> None:
        self._hold(f"{name}.npz", packed_arrays(arrays))

    def show(
        self,
        shown: pd.DataFrame | Figure,
        name: str,
        caption: str,
        *,
        rows: int = 60,
        fields: bool | None = None,
        latex: bool = False,
    ) -> None:
        """Keep a table or a figure, and show it. Of a table, the first `rows` are shown.

        `fields` says whether the fields went into it, where that differs from the rest of the notebook.
        """
        data = f"Data: {self.data_label(fields=fields)}"  # for files, which travel without the page
        if isinstance(shown, Figure):
            return self._show_figure(shown, name, caption, data)
        shown = shown.infer_objects()  # joining an empty table leaves numbers without their type
        self.write(f"tables/{name}", shown)
        links = {"CSV": f"../tables/{name}.csv"}
        if latex:
            self._hold(f"tables/{name}.tex", table_latex(shown, f"{caption} {data}.").encode())
            links["LaTeX"] = f"../tables/{name}.tex"
        source = re.sub(r" \(.*?\)", "", self._fields_label())  # the credit stands once, at the top of the page
        self._captions[name] = f"{caption} From the tracks" + (f" and {source}." if self._shows(fields) else ".")
        if rows:
            display(HTML(table_html(shown, self._captions[name], rows=rows, links=links if self._linked else {})))

    def page(self, html: str, name: str, label: str) -> None:
        """Keep an interactive figure, and show it or link to it."""
        self._hold(f"figures/{name}.html", html.encode())
        self._figures[f"figures/{name}.html"] = label
        if self._linked:
            display(HTML(f'<p><a href="../figures/{name}.html">{escape(label)}</a> (needs the internet).</p>'))
        else:  # JupyterLab opens nothing outside its own folder
            display(HTML(f'<div><iframe srcdoc="{escape(html)}" width="100%" height="450"></iframe></div>'))

    def finding(self, name: str, text: str) -> None:
        """Show a conclusion. The report's front page repeats those of the last notebook."""
        self._findings[name] = text
        display(HTML(f'<p class="finding"><b>Finding.</b> {escape(text)}</p>'))

    def _show_figure(self, figure: Figure, name: str, caption: str, data: str) -> None:
        credit(figure, data)
        for kind, metadata in {"png": None, "pdf": {"CreationDate": None}}.items():
            figure.savefig(picture := io.BytesIO(), format=kind, bbox_inches="tight", metadata=metadata)
            self._hold(f"figures/{name}.{kind}", picture.getvalue())
            self._figures[f"figures/{name}.{kind}"] = caption
        plt.close(figure)
        # The report puts the files in the place of these two.
        display(Image(self._pending[f"figures/{name}.png"], alt=caption, retina=True), metadata={"figure": name})
        display(HTML(f"<p><small>{escape(caption)}</small></p>"), metadata={"caption": name})

    def _shows(self, fields: bool | None) -> bool:
        in_use = self.settings.fields != "parametric" or not self.settings.leaves_out_images
        return STAGES[self.number].shows_fields and in_use if fields is None else fields

    def _fields_label(self) -> str:
        return getattr(self._fields(), "label", "")

    def _hold(self, name: str, content: bytes) -> None:
        self._check_free(name)
        self._pending.pop(name, None)  # they stay in the order in which they were last made
        self._pending[name] = content

    def _check_free(self, name: str) -> None:
        if name in super()._names():
            raise StudyError(f"An earlier notebook has made {name}: choose another name.")

    def _names(self) -> list[str]:
        return [*super()._names(), *self._pending]

    def _open(self, name: str) -> Path | io.BytesIO:
        if name not in self._names():  # a file of that name would be from another time
            raise StudyError(f"Neither this notebook, so far, nor one that it builds on has made {name}.")
        return io.BytesIO(self._pending[name]) if name in self._pending else super()._open(name)
