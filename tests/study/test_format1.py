"""A run folder of format 1.

format1.zip is a smoke run of release 0.1.0, thinned to three seasons, one SteerNet member and one start's forecasts.
live.csv in it holds what that release's `forecast --run` gave on the thinned folder.
"""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import typhoon_utils as tu
from typhoon_utils.study.format1 import weights_file
from typhoon_utils.study.report import write_report
from typhoon_utils.study.runner import run_study
from typhoon_utils.study.settings import load_settings


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format1.zip"), tmp_path / "old")
    return tmp_path / "old"


def test_it_opens_unchanged_and_its_models_forecast_as_they_did(old):
    before = {path: path.read_bytes() for path in old.rglob("*.*")}
    run, tracks = tu.load_run(old), tu.embedded_tracks()
    assert run.settings.convlstm_epochs == 2 and len(run.forecasts("gru")) == 20
    assert run.dataset("training")["patches"].shape[1:] == (2, 64, 64)
    assert run.model("steernet-fields").sources == ["u10", "z500"]
    for name, expected in pd.read_csv(old / "live.csv").groupby("model"):
        start = {"storm": expected["storm_id"].iloc[0], "at": expected["init_time"].iloc[0]}
        live = tu.forecast_storm(tracks[tracks["storm_id"] == start["storm"]], **start, run=old, model=name).table
        columns = live.columns.intersection(["lat", "lon", "radius70_km"])
        np.testing.assert_allclose(live[columns], expected[columns], atol=0.05 if "conv" in name else 0.002, rtol=3e-4)
    assert {path: path.read_bytes() for path in old.rglob("*.*")} == before


def test_old_weights_are_never_mixed_with_newer_images(old):
    (old / "manifest.json").unlink()
    assert tu.load_model("convlstm2", run=old)
    os.utime(old / "state/05_convlstm.json", (0, 0))
    with pytest.raises(tu.StudyError, match="partly run again"):
        tu.load_model("convlstm2", run=old)
    write_report(old)
    assert not (old / "report/05_convlstm.html").exists() and (old / "report/04_track_models.html").exists()
    with pytest.raises(tu.StudyError, match="partly run again"):  # the report's manifest does not vouch for them
        tu.load_model("convlstm2", run=old)


def test_another_fold_s_model_opens(old):
    shutil.copy(old / "models/convlstm1-fold1.npz", old / "models/convlstm2-fold2.npz")
    scales = pd.read_csv(old / "tables/colour_scales.csv")
    pd.concat([scales, scales.assign(fold="fold2", low=-1)]).to_csv(old / "tables/colour_scales.csv", index=False)
    model = tu.load_model("convlstm2-fold2", run=old)
    assert model.last_memory_weight is None and {low for low, _ in model.scales.values()} == {-1}


def test_it_is_reported_and_run_again_with_nothing_lost(old):
    (old / "figures/group_grades.png").write_text("touched up")
    assert "steernet" in write_report(old).read_text()
    assert tu.load_model("convlstm2", run=old)
    front = run_study(load_settings("smoke", out=old, notebooks=[2], builds_on=[]))
    assert "Leaderboard" not in front.read_text()  # it was made from the earlier notebooks' old results
    assert (old / "state/format1/figures/group_grades.png").read_text() == "touched up"
    assert (old / "figures/group_grades.png").read_bytes().startswith(b"\x89PNG")
    assert (old / "live.csv").exists() and len(tu.load_run(old).forecasts("cliper")) == 20


def test_old_weights_are_offered_only_to_the_training_that_made_them(old):
    run = tu.load_run(old)

    def offered(settings=run.settings, **changes):
        model = tu.ImageModel(**run.settings.convlstm_recipe | changes)
        return weights_file(run.records.record(5), old, settings, model, "fold1")

    assert (
        offered() == offered(run.settings.model_copy(update={"clstm_box": "sea"})) == old / "models/convlstm2-fold1.npz"
    )
    assert offered(last_memory_weight=None) == old / "models/convlstm1-fold1.npz"
    assert offered(learning_rate=0.1) is offered(seed=3) is offered(run.settings.model_copy(update={"seed": 1})) is None
