"""A study of typhoon track forecasting. docs/api.md describes these names; each is imported when it is first used."""

from importlib import import_module
from typing import Any

__version__ = "0.3.0"

_HOMES = {
    "read_tracks": "tracks.read",
    "embedded_tracks": "tracks.table",
    "read_guidance": "tracks.guidance",
    "Era5Fields": "fields.era5",
    "ParametricFields": "fields.parametric",
    "Storms": "storms",
    "score": "scoring",
    "Forecaster": "models.forecaster",
    "table_from_offsets": "models.track_inputs",
    "TrackNetwork": "models.track_network",
    "ImageModel": "models.image_model",
    "Fusion": "models.image_model",
    "check_no_future": "models.leaks",
    "save_model": "models.saved",
    "load_model": "models.saved",
    "plot_storm": "plots.storms",
    "plot_images": "plots.storms",
    "animate_recursion": "plots.storms",
    "forecast_storm": "live.forecast",
    "load_run": "study.results",
    "open_run": "study.run",
}
__all__ = ["StudyError", *_HOMES]


class StudyError(ValueError):
    """A problem that the user can fix; its message says how."""

    def _render_traceback_(self) -> list[str]:
        """What a notebook shows in place of the traceback."""
        return [f"StudyError: {self}"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"typhoon_utils has no {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
