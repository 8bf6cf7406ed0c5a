"""Cuts values at points out of grids, as Dask tasks: on this machine's threads, or on a cluster."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.interpolate import RegularGridInterpolator

from typhoon_utils.cluster import connected
from typhoon_utils.fields.layers import Grid
from typhoon_utils.fields.variables import CIRCULAR


class Read(NamedTuple):
    """The field at `position` of a grid, for one of a task's fixes and one of its variables."""

    fix: int
    variable: int
    grid: Grid
    position: int


@dataclass(frozen=True, eq=False)
class Task:
    """Points [fix, ...] and what to read for them, the best first."""

    lat: np.ndarray
    lon: np.ndarray
    variables: int
    reads: list[Read]


def extract_all(tasks: Sequence[Task], scheduler: str | None) -> Sequence[np.ndarray]:
    if scheduler is None and len(tasks) == 1:  # a live forecast, which would spend longer importing Dask
        return [extract(tasks[0])]
    import dask

    jobs = [dask.delayed(extract)(dask.delayed(task, traverse=False)) for task in tasks]
    if dask.config.get("scheduler", None) == "synchronous":  # within a task, which must not wait for other workers
        return dask.compute(*jobs)
    if scheduler is None:
        return dask.compute(*jobs, scheduler="threads")
    with connected(scheduler) as client:
        return dask.compute(*jobs, scheduler=client)


def extract(task: Task) -> np.ndarray:
    """Values [fix, variable, ...]. Where files each hold a region, later ones fill what earlier ones leave."""
    lat, lon = np.broadcast_arrays(task.lat, task.lon)
    values = np.full((len(lat), task.variables, *lat.shape[1:]), np.nan, np.float32)
    for fix, variable, grid, position in task.reads:
        empty = np.isnan(values[fix, variable])
        values[fix, variable, empty] = _interpolate(grid, position, lat[fix][empty], lon[fix][empty])
    return values


def inside(grid: Grid, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    edges, _ = grid.eastward
    return (grid.lat.min() <= lat) & (lat <= grid.lat.max()) & (edges[0] + (lon - edges[0]) % 360 <= edges[-1])


def _interpolate(grid: Grid, position: int, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """Bilinear, reading only the window around the points."""
    values, within = np.full(lat.shape, np.nan), inside(grid, lat, lon)
    if not within.any() or min(grid.lat.size, grid.lon.size) < 2:
        return values
    rows = np.argsort(grid.lat)
    grid_lon, columns = grid.eastward
    points = lat[within], grid_lon[0] + (lon[within] - grid_lon[0]) % 360
    near_lat, near_lon = _around(grid.lat[rows], points[0]), _around(grid_lon, points[1])
    rows, columns = rows[near_lat], columns[near_lon]
    window = grid.window(position, slice(rows.min(), rows.max() + 1), slice(columns.min(), columns.max() + 1))
    window = window[np.ix_(rows - rows.min(), columns - columns.min())]
    circular = grid.name in CIRCULAR
    if circular:
        window = np.exp(1j * np.radians(window))
    found = RegularGridInterpolator((grid.lat[rows], grid_lon[near_lon]), window, bounds_error=False)(points)
    values[within] = np.angle(found, deg=True) % 360 if circular else found
    return values


def _around(axis: np.ndarray, points: np.ndarray) -> slice:
    first, last = np.searchsorted(axis, [points.min(), points.max()], side="right")
    return slice(max(first - 2, 0), last + 1)
