"""One look for every figure."""

import textwrap
from collections.abc import Iterable

import matplotlib.pyplot as plt
import seaborn as sns
from matplotlib.figure import Figure

from typhoon_utils.models.registry import MODELS


def use_style() -> None:
    sns.set_theme(style="whitegrid", rc={"figure.constrained_layout.use": True, "savefig.dpi": 150}, font_scale=0.9)


def colours(models: Iterable[str]) -> dict[str, object]:
    """Each model keeps its colour from figure to figure."""
    names = list(dict.fromkeys(models))
    spare = iter(sns.color_palette("Dark2", len(names)))
    return {name: MODELS[name].colour if name in MODELS else next(spare) for name in names}


def credit(figure: Figure, text: str) -> None:
    # The layout is fixed first, or legends would slide down over the text when the page is trimmed.
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    for legend in figure.legends:
        legend.set_bbox_to_anchor((0, 0, 1, 1), figure.transFigure)
    wrapped = textwrap.fill(text, int(17 * figure.get_figwidth()))
    figure.text(0.01, -0.01, wrapped, fontsize=8, color="#55626f", va="top", parse_math=False)


def finished(figure: Figure) -> Figure:
    """The figure, taken off pyplot's list, from which a notebook would show it a second time."""
    plt.close(figure)
    return figure
