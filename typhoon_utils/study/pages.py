"""An executed notebook as the body of a report page."""

import re
from collections.abc import Mapping
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import mistune
import nbformat
from latex2mathml.converter import convert
from nbconvert import HTMLExporter

from typhoon_utils.study.tables import TEMPLATES

# Parameters are in the manifest, without this machine's paths.
HIDDEN = {"parameters", "injected-parameters", "notebook-only"}
FUNCTIONS = r"<mi>(sin|cos|arcsin|tanh|ln|arg)</mi>"
FOLDED_CODE = """{% extends "basic/index.html.j2" %}
{% block input_group %}<details class="code"><summary>Code</summary>{{ super() }}</details>{% endblock %}"""


class Body(NamedTuple):
    html: str
    contents: dict[str, str]  # the sections' titles, by their anchors


def notebook_body(path: Path, figures: Mapping[str, str], pages: list[str], *, with_images: bool) -> Body:
    """`figures` are the captions by file name, and `pages` the notebooks that a link may lead to."""
    notebook = nbformat.read(path, as_version=4)
    sections = _sections([cell for cell in notebook.cells if HIDDEN.isdisjoint(_tags(cell))])
    cells = [cell for section in sections if _belongs(section, with_images) for cell in section]
    notebook.cells = _joined([cell for cell in cells if with_images or "images" not in _tags(cell)])
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [_in_report(output, figures) for output in _outputs(cell)]
        else:
            link = r"\[([^]]*)\]\((\w+)\.ipynb\)"
            cell.source = re.sub(link, lambda to: f"[{to[1]}]({to[2]}.html)" if to[2] in pages else to[1], cell.source)
    renderer = _Renderer(escape=False)
    markdown = mistune.create_markdown(renderer=renderer, plugins=["table", "math"])
    options = {"exclude_input_prompt": True, "exclude_output_prompt": True}
    exporter = HTMLExporter(raw_template=FOLDED_CODE, template_name="basic", **options)
    exporter.markdown2html = markdown
    return Body(exporter.from_notebook_node(notebook)[0], renderer.contents)


def figure_html(name: str, figures: Mapping[str, str]) -> str:
    has_pdf = f"figures/{name}.pdf" in figures
    return TEMPLATES.get_template("figure.html").render(name=name, caption=figures[f"figures/{name}.png"], pdf=has_pdf)


class _Renderer(mistune.HTMLRenderer):
    """Equations become MathML, which a browser shows with no script and no network."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.contents: dict[str, str] = {}

    def heading(self, text: str, level: int, **attributes: Any) -> str:
        if level == 2:
            attributes["id"] = f"section-{len(self.contents) + 1}"
            self.contents[attributes["id"]] = text
        return super().heading(text, level, **attributes)

    def block_math(self, text: str) -> str:
        return f'<div class="equation" tabindex="0">{_mathml(text, "block")}</div>'

    def inline_math(self, text: str) -> str:
        return _mathml(text, "inline")


def _mathml(latex: str, display: str) -> str:
    try:
        mathml = convert(latex, display=display)
    except Exception:  # latex2mathml's errors have no common class, and a user's formula must not stop the report
        return f"<code>{escape(latex)}</code>"
    return re.sub(FUNCTIONS, r'<mo lspace="0.17em" rspace="0.17em">\1</mo>', mathml)  # it leaves no space round these


def _sections(cells: list[Any]) -> list[list[Any]]:
    sections: list[list[Any]] = []
    for cell in cells:
        if not sections or (cell.cell_type == "markdown" and cell.source.startswith("## ")):
            sections.append([])
        sections[-1].append(cell)
    return sections


def _joined(cells: list[Any]) -> list[Any]:
    """Code that shows nothing shares the fold of the code after it."""
    joined: list[Any] = []
    for cell in cells:
        if joined and joined[-1].cell_type == cell.cell_type == "code" and not _outputs(joined[-1]):
            cell.source = f"{joined.pop().source}\n\n{cell.source}"
        joined.append(cell)
    return joined


def _belongs(section: list[Any], with_images: bool) -> bool:
    """A heading's tag "images" asks for the image models, and "optional" for a cell that shows something."""
    if "images" in _tags(section[0]) and not with_images:
        return False
    return "optional" not in _tags(section[0]) or any(map(_outputs, section))


def _tags(cell: Any) -> list[str]:
    return cell.metadata.get("tags", [])


def _outputs(cell: Any) -> list[Any]:
    """Without the progress lines, and the captions that a figure brings itself."""
    outputs = cell.get("outputs", [])
    return [each for each in outputs if each.get("name") != "stderr" and "caption" not in each.get("metadata", {})]


def _in_report(output: Any, figures: Mapping[str, str]) -> Any:
    if (name := output.get("metadata", {}).get("figure")) and f"figures/{name}.png" in figures:
        return nbformat.v4.new_output("display_data", {"text/html": figure_html(name, figures)})
    return output
