"""What holds for the notebooks as they are written."""

import ast
import re

import nbformat
import pytest

from typhoon_utils.study.pages import _mathml
from typhoon_utils.study.settings import NOTEBOOKS

PATHS = sorted(NOTEBOOKS.glob("*.ipynb"))


def cells(path, kind):
    return [cell.source for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == kind]


def loops_over_folds_or_seeds(source):
    loops = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.For | ast.comprehension))
    return any(re.search(r"(fold|seed|split)s?(_values)?\b(?!\[0\])", ast.unparse(loop.iter)) for loop in loops)


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_cells_are_short_and_leave_folds_and_seeds_to_the_package(path):
    for source in cells(path, "code"):
        assert len(source.splitlines()) <= 12 and not loops_over_folds_or_seeds(source), source
    assert loops_over_folds_or_seeds("[fit(split) for split in run.image_splits]")


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_links_and_equations_are_sound_and_there_are_things_to_try(path):
    text = "\n".join(cells(path, "markdown"))
    assert all((NOTEBOOKS / link).is_file() and "/" not in link for link in re.findall(r"\]\((.*?)\)", text))
    assert all(_mathml(latex, "block").startswith("<math") for latex in re.findall(r"\$\$(.*?)\$\$", text, re.DOTALL))
    assert cells(path, "markdown")[-1].count("```python") in (2, 3)


def test_a_broken_formula_stays_text():
    assert _mathml(r"<b>x^", "inline") == "<code>&lt;b&gt;x^</code>"
