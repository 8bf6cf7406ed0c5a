import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from storms import storm

from typhoon_utils import StudyError
from typhoon_utils.fields import era5
from typhoon_utils.fields.era5 import Era5Fields
from typhoon_utils.fields.grid import covered, patches, pixel_positions
from typhoon_utils.tracks.fixes import six_hourly

FIXES = six_hourly(storm(fixes=4, lat=20, lon=140, heading=90))


def write(path, seed=0):
    axes = {"time": FIXES["time"].to_numpy(), "latitude": np.arange(40.0, 0, -1), "longitude": np.arange(120.0, 165)}
    values = np.random.default_rng(seed).normal(size=[len(axis) for axis in axes.values()])
    dataset = xr.DataArray(values, axes, list(axes)).to_dataset(name="u10")
    dataset.to_netcdf(path.with_suffix(".new"))
    path.with_suffix(".new").replace(path)
    return dataset


def cut(fields, fixes=FIXES):
    return np.concatenate(list(patches(fields, fixes, ["u10"])))


def test_patches_match_xarray(tmp_path):
    dataset, (lat, lon) = write(tmp_path / "a.nc"), pixel_positions(FIXES)
    expected = dataset["u10"][2].interp(latitude=lat[2, :, 0], longitude=lon[2, 0])
    np.testing.assert_allclose(cut(Era5Fields(tmp_path))[2, 0], expected, atol=1e-6)


def test_the_cache_serves_until_a_file_changes_or_it_is_damaged(tmp_path, monkeypatch):
    write(tmp_path / "a.nc")
    first = cut(Era5Fields(tmp_path / "a.nc", cache=tmp_path))
    with monkeypatch.context() as patched:
        patched.setattr(era5, "extract_all", None)
        np.testing.assert_array_equal(cut(Era5Fields(tmp_path / "a.nc", cache=tmp_path)), first)
    next(tmp_path.glob("patches/*")).write_text("damaged")
    np.testing.assert_array_equal(cut(Era5Fields(tmp_path / "a.nc", cache=tmp_path)), first)
    write(tmp_path / "a.nc", seed=1)
    assert np.abs(cut(Era5Fields(tmp_path / "a.nc", cache=tmp_path)) - first).max() > 1


def test_each_kind_of_gap_is_named(tmp_path, caplog):
    dataset = write(tmp_path / "whole.nc")
    dataset["u10"][1] = np.nan
    dataset.isel(time=[0, 1]).to_netcdf(tmp_path / "a.nc")
    dataset.isel(time=[2], latitude=slice(20)).to_netcdf(tmp_path / "b.nc")
    fields = Era5Fields(tmp_path / "a.nc", tmp_path / "b.nc")
    assert covered(fields, FIXES, ["u10"]).tolist() == [True, False, False, False]
    causes = ["the values are NaN", "the files lack the area", "the files lack the time"]
    for message, time, cause in zip(caplog.messages, FIXES["time"][1:], causes, strict=True):
        assert message.startswith("u10 is missing at 1 of 4 fixes") and message.endswith(f"{time}: {cause}.")


def test_a_cluster_gives_the_same_patches_when_a_worker_is_killed_midway(tmp_path, monkeypatch):
    from distributed import LocalCluster, SchedulerPlugin

    write(tmp_path / "a.nc")
    many = pd.concat([FIXES.assign(lat=FIXES["lat"] + shift / 100) for shift in range(60)], ignore_index=True)
    monkeypatch.setattr(era5, "FIXES_PER_TASK", 4)
    workers, finished_by = {}, []

    class KillOne(SchedulerPlugin):
        def transition(self, key, start, finish, *_, worker=None, **__):
            if finish == "memory" and str(key).startswith("extract"):
                finished_by.append(cluster.scheduler.workers[worker].name)
                if len(finished_by) == 10:
                    workers[finished_by[-1]].kill()

    with LocalCluster(n_workers=0, host="127.0.0.1", scheduler_port=0, dashboard_address="127.0.0.1:0") as cluster:
        cluster.scheduler.add_plugin(KillOne())
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--no-nanny"]
        command += ["--no-dashboard", "--host", "127.0.0.1", "--nthreads", "1", "--name"]
        root = Path(era5.__file__).parents[2]
        workers |= {name: subprocess.Popen([*command, name], cwd=root, stderr=subprocess.DEVNULL) for name in "ab"}
        try:
            cluster.wait_for_workers(2, timeout=120)
            found = cut(Era5Fields(tmp_path, scheduler=cluster.scheduler_address), many)
            assert len(cluster.scheduler.workers) == 1
        finally:
            for process in workers.values():
                process.kill()
                process.wait()
    assert len(finished_by) >= 60
    np.testing.assert_array_equal(found, cut(Era5Fields(tmp_path), many))


def test_a_scheduler_that_does_not_answer(tmp_path, monkeypatch):
    write(tmp_path / "a.nc")
    monkeypatch.setattr("typhoon_utils.cluster.TIMEOUT_S", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(StudyError, match="No Dask scheduler answers"):
            cut(Era5Fields(tmp_path, scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}"))
