"""A storm, its images and a model's recursion, each in one call."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.animation import FuncAnimation
from matplotlib.figure import Figure

from typhoon_utils import StudyError
from typhoon_utils.fields.parametric import ParametricFields
from typhoon_utils.images.render import fit_scales, render
from typhoon_utils.plots.maps import lines_map
from typhoon_utils.plots.pictures import image_grid
from typhoon_utils.plots.style import credit, finished, use_style
from typhoon_utils.storms import Storms, choose_storm
from typhoon_utils.tracks.fixes import STEP_H
from typhoon_utils.tracks.times import parse_time

MOST_VARIABLES = 4
IMAGES_SHOWN = 6


def plot_storm(storms: Storms, storm: str | None = None) -> Figure:
    """The track of the storm with that id or name, dated at each 00 UTC."""
    use_style()
    fixes = choose_storm(storms.fixes, storm)
    figure = lines_map({"track": fixes}, f"{_name(fixes)}, {fixes['time'].iloc[0]:%B %Y}")
    points = np.asarray(figure.axes[0].lines[-1].get_xydata())
    for time, point in zip(fixes["time"], points, strict=True):
        if time.hour == 0:
            figure.axes[0].annotate(f"{time:%d}", point, (4, 4), textcoords="offset points", fontsize=8)
    credit(figure, "Numbers are days of the month, at 00 UTC.")
    return finished(figure)


def plot_images(storms: Storms, storm: str | None = None, *, at: str | pd.Timestamp | None = None) -> Figure:
    """The six images up to `at`, in the fields' first four variables, with colours scaled to this storm."""
    if not storms.fields:
        raise StudyError("These storms have no fields: give `Storms.from_tracks` some, such as ParametricFields().")
    use_style()
    fixes, variables = _up_to(storms, storm, at).tail(IMAGES_SHOWN), storms.fields.variables[:MOST_VARIABLES]
    images = render(storms.fields, fixes, fit_scales(storms.fields, fixes, variables))
    figure = image_grid(
        dict(zip(fixes["time"].dt.strftime("%d %b %H UTC"), images, strict=True)), variables, _name(fixes)
    )
    credit(figure, f"Data: {storms.fields.label}")
    return finished(figure)


class Playable(FuncAnimation):
    """An animation that a notebook shows with its controls. `save("name.gif")` writes it."""

    def _repr_html_(self) -> str:
        return self.to_jshtml()


def animate_recursion(
    model: Any, storms: Storms, storm: str | None = None, *, at: str | pd.Timestamp, steps: int = 8
) -> Playable:
    """An image model's forecast from `at`, step by step: what it predicts, and what it then reads."""
    from typhoon_utils.models.image_model import steps_from

    if not hasattr(model, "recursion"):
        raise StudyError(f"{model.name} is no image model, so it has no recursion to show.")
    use_style()
    start = _up_to(storms, storm, at).tail(1)
    found = steps_from(model, storms, start.rename(columns={"time": "init_time"}), steps=steps)
    figure = image_grid({"predicted": found[0].predicted[0], "read next": found[0].images[0]}, model.variables, " \n ")
    is_parametric = (model.base or model).parametric
    drawn_from = storms.fields.label if storms.fields and not is_parametric else ParametricFields.label
    title = f"{model.name}: {_name(start)} from {start['time'].item():%Y-%m-%d %H} UTC"

    def show(number: int) -> None:
        step = found[number]
        pairs = np.stack([step.predicted[0], step.images[0]], axis=1)
        for axes, image in zip(figure.axes, pairs.reshape(-1, *pairs.shape[2:]), strict=True):
            axes.images[0].set_data(np.moveaxis(image, 0, -1))
        place = f"{STEP_H * (number + 1)} h: latitude {step.lat[0]:.1f}, longitude {step.lon[0]:.1f}"
        figure.suptitle(f"{title}\n{place}", parse_math=False)

    figure.legends[0].set_title(f"1300 km square, north up; {drawn_from}")
    figure.legends[0].get_title().set_fontsize(8)
    animation = Playable(figure, show, frames=len(found), interval=700)  # type: ignore[arg-type]
    plt.close(figure)
    return animation


def _up_to(storms: Storms, storm: str | None, at: str | pd.Timestamp | None) -> pd.DataFrame:
    fixes = choose_storm(storms.fixes, storm)
    if at is not None and (fixes := fixes[fixes["time"] <= parse_time(str(at))]).empty:
        raise StudyError(f"The storm has no fix at or before {at}.")
    return fixes


def _name(fixes: pd.DataFrame) -> str:
    first = fixes.iloc[0]
    return first["storm_id"] if pd.isna(first["name"]) else f"{first['name']} ({first['storm_id']})"
