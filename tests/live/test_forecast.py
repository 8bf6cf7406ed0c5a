import io
import subprocess
import sys

import numpy as np
import pandas as pd
import papermill
import pytest
from made_fields import write_era5
from made_guidance import guidance_for
from storms import storm

from typhoon_utils import StudyError
from typhoon_utils.cli import main
from typhoon_utils.live.forecast import forecast_storm
from typhoon_utils.models.persistence import Persistence
from typhoon_utils.models.saved import load_model
from typhoon_utils.storms import Storms, choose_storm
from typhoon_utils.study.settings import NOTEBOOKS
from typhoon_utils.tracks.spreadsheet import csv_text

POSITION = ["lat", "lon", "radius70_km"]
TWO = pd.concat(
    [storm("A", turn=3).assign(name="Alpha"), storm("B", lat=25, fixes=9).assign(name="Beta")], ignore_index=True
)
INFA = """\
name,time,lat,lon,wind_kt,pressure_hpa
In-fa,2021-07-20 00:00,24.3,131.6,50,985
In-fa,2021-07-20 06:00,24.7,130.7,55,980
In-fa,2021-07-20 12:00,24.6,129.9,65,975
In-fa,2021-07-20 18:00,24.3,129.0,70,970
In-fa,2021-07-21 00:00,24.1,128.0,80,960
In-fa,2021-07-21 06:00,24.2,137.2,85,955
"""


def saved(tracks, tmp_path):
    (tmp_path / "storm.csv").write_text(csv_text(tracks))
    return str(tmp_path / "storm.csv")


def test_one_start_every_fix_and_the_study_agree(caplog):
    storms = Storms.from_tracks(TWO)
    cases = storms.fixes.query("history > 1").rename(columns={"time": "init_time"})
    every = forecast_storm(TWO, every_fix=True).table
    np.testing.assert_allclose(every[POSITION], load_model("steernet").forecast(storms, cases)[POSITION], atol=0.11)
    assert "Skipped 2 of 25 fixes" in caplog.text
    one = forecast_storm(TWO, storm="aLPHA", at="2019-08-03 14:00+08:00").table
    same = every[(every["storm_id"] == "A") & (every["init_time"] == "2019-08-03 06:00")]
    np.testing.assert_allclose(one[POSITION], same[POSITION], atol=0.11)
    pd.testing.assert_frame_equal(one, forecast_storm(TWO[:10]).table)


def test_off_hour_and_uneven_fixes_are_read_as_the_same_motion():
    hourly = storm(fixes=80, heading=0, step_km=20).assign(time=pd.date_range("2019-08-01 00:30", periods=80, freq="h"))
    uneven, even = (
        forecast_storm(hourly.iloc[rows]).table for rows in ([0, 9, 23, 24, 40, 57, 70, 77, 79], slice(1, 80, 6))
    )
    np.testing.assert_allclose(uneven[POSITION], even[POSITION], atol=0.11)
    assert uneven["init_time"][0] == hourly["time"][79]


@pytest.mark.parametrize(
    ("tracks", "options", "message"),
    [
        (TWO, {}, r"2 storms[^$]*B Beta[^$]*A Alpha"),
        (TWO, {"storm": "gamma"}, "No storm is called 'gamma'"),
        (storm(), {"at": "2018-01-01"}, "no fix at or before"),
        (storm(), {"at": "07/08/2019"}, "no clear time"),
        (storm(fixes=1), {}, "needs an earlier fix"),
        (storm().iloc[[0, 1, 9]], {}, "needs an earlier fix"),
        (storm().assign(lon=lambda rows: rows["lon"] + 20 * (rows.index == 13)), {}, "jumps"),
        (storm(lat=68, heading=0), {}, "poleward of 70"),
        (storm(), {"model": "convlstm3"}, r"needs the folder of a study run \(`run`\)"),
        (TWO, {"storm": "beta", "at": "2018-01-01"}, "the first is at 2019-08-01"),
        (storm(), {"truth": storm("B", lon=120)}, "No storm of the `truth`"),
    ],
)
def test_clear_refusals(tracks, options, message):
    with pytest.raises(StudyError, match=message):
        forecast_storm(tracks, **options)


def test_the_command_loads_no_torch_and_prints_the_function_s_table(tmp_path):
    code = "import sys; from typhoon_utils.cli import main; main(sys.argv[1:]); assert 'torch' not in sys.modules"
    printed = subprocess.check_output([sys.executable, "-c", code, "forecast", saved(storm(), tmp_path)], text=True)
    table = pd.read_csv(io.StringIO(printed))
    assert ",".join(table.columns) == "storm_id,model,init_time,lead_h,lat,lon,radius70_km"
    np.testing.assert_allclose(table[POSITION], forecast_storm(tmp_path / "storm.csv").table[POSITION])


def test_a_model_of_one_basin_forecasts_only_there(caplog):
    atlantic = storm("AL", lon=300, fixes=3)
    assert len(forecast_storm(atlantic).table) == 20
    model = Persistence()
    model.basin = "WP"
    with pytest.raises(StudyError, match="learnt only the West Pacific"):
        forecast_storm(atlantic, model=model)
    both = forecast_storm(pd.concat([atlantic, storm(fixes=3)]), model=model, every_fix=True).table
    assert set(both["storm_id"]) == {"A"} and "no forecast from 2 of 4 starts" in caplog.text


def test_the_command_speaks_of_flags_and_the_function_of_parameters(tmp_path, capsys):
    assert main(["forecast", saved(storm(), tmp_path), "--model", "convlstm3"]) == 1
    assert "(--run)" in capsys.readouterr().err
    with pytest.raises(StudyError, match=r"' in `read_as` is n"):
        forecast_storm(saved(storm(), tmp_path), read_as="nonsense")


def test_a_mistyped_last_fix_is_refused_by_name(tmp_path, capsys):
    """In-fa, whose last longitude is typed 137.2 for 127.2: a reversal of 930 km in six hours."""
    (tmp_path / "infa.csv").write_text(INFA)
    assert main(["forecast", str(tmp_path / "infa.csv")]) == 1
    printed = capsys.readouterr()
    assert "2021-07-21 06:00 (24.2, 137.2)" in printed.err and not printed.out
    (tmp_path / "infa.csv").write_text(INFA.replace("137.2", "127.2"))
    assert main(["forecast", str(tmp_path / "infa.csv")]) == 0


def test_an_earlier_mistyped_fix_is_refused_by_name_while_a_model_would_read_it():
    track = storm(fixes=20, lat=10, heading=270)
    track.loc[5, "lon"] += 8
    with pytest.raises(StudyError, match="above all the fix of 2019-08-02 06:00"):
        forecast_storm(track[:10])
    assert len(forecast_storm(track).table) == 20


@pytest.mark.parametrize(
    ("typed", "found"), [("infa", "A"), (" In Fa", "A"), ("in_fa", "A"), ("b-1", "B-1"), ("b1", "B1")]
)
def test_names_are_found_without_their_punctuation(typed, found):
    tracks = pd.concat([storm("A").assign(name="IN-FA"), storm("B-1"), storm("B1")])
    assert set(choose_storm(tracks, typed)["storm_id"]) == {found}


def test_a_time_tells_namesakes_apart_and_an_invest_s_id_still_finds_its_storm():
    tracks = pd.concat([storm("OLD", start="2012-08-01"), storm("NEW").assign(invest_id="WP952019")]).assign(name="Rai")
    assert set(forecast_storm(tracks, storm="rai", at="2019-08-02").table["storm_id"]) == {"NEW"}
    assert set(choose_storm(tracks, "wp952019")["storm_id"]) == {"NEW"}


def test_a_fetched_folder_s_fields_are_found_and_named(tmp_path, caplog):
    track = storm(fixes=4)
    for name in ("tracks", "fields", "guidance"):
        (tmp_path / name).mkdir()
    saved(track, tmp_path / "tracks")
    assert set(forecast_storm(tmp_path).table["model"]) == {"steernet"}
    (tmp_path / "fields/cut.nc").write_bytes(b"\x89HDF and no more")
    assert set(forecast_storm(tmp_path).table["model"]) == {"steernet"} and "fields are left out" in caplog.text
    (tmp_path / "fields/cut.nc").unlink()
    write_era5(tmp_path / "fields", track)
    forecast = forecast_storm(tmp_path)
    assert forecast.best["fields_used"].all()
    assert (
        forecast.source
        == f"the user's own tracks; {Storms.from_tracks(track, fields=tmp_path / 'fields').fields.label}"
    )


@pytest.mark.parametrize(
    ("now", "age"),
    [("2019-08-01 21:00", "is 3 h old. "), ("2019-08-02 18:00", "24 h old, so"), ("2019-08-01", "in the future")],
)
def test_the_fix_s_age_is_stated(now, age):
    assert age in forecast_storm(storm(fixes=4)).summary(now)


def test_the_notebook(tmp_path):
    assert "place" in papermill.inspect_notebook(NOTEBOOKS / "forecast.ipynb")  # an = in its comment would hide it

    def execute(**parameters):
        return papermill.execute_notebook(NOTEBOOKS / "forecast.ipynb", None, parameters, progress_bar=False)

    outputs = [output for cell in execute(storm="rai", out=str(tmp_path)).cells for output in cell.get("outputs", [])]
    assert set(pd.read_csv(tmp_path / "forecast.csv")["storm_id"]) == {"2021346N05145"}
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 2
    assert "Lionrock" in outputs[0]["data"]["text/plain"]
    with pytest.raises(papermill.PapermillExecutionError, match="no setting 'strom'"):
        execute(strom="beta")


def test_real_fields_are_used(samples):
    options = {"storm": "meranti", "at": "2016091300", "fields": samples / "era5-2016"}
    table = forecast_storm(samples / "tracks/cma/CH2016BST.txt", **options).table
    assert table.groupby("model")["fields_used"].all().to_dict() == {"steernet": False, "steernet-fields": True}


def test_a_bare_table_in_local_time_and_a_blank_wind_change_nothing():
    expected = forecast_storm(storm()).table
    bare = storm()[["storm_id", "time", "lat", "lon", "wind_kt", "pressure_hpa"]][::-1]
    bare = bare.assign(
        time=bare["time"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"), wind_kt=bare["wind_kt"].drop(15)
    )
    pd.testing.assert_frame_equal(forecast_storm(bare).table, expected)


def test_ibtracs_interpolated_rows_start_no_forecast(samples):
    table = forecast_storm(samples / "tracks/ibtracs/IBTrACS.last3years.v04r01.nc", storm="in-fa", every_fix=True).table
    assert set(table["init_time"].dt.hour) == {0, 6, 12, 18}


def test_every_fix_does_not_read_another_storm_s_gap_before_the_fix_that_ends_it():
    own, other = storm("A", fixes=12), storm("B", fixes=12, lat=30, lon=160)
    guidance = pd.concat(
        guidance_for(pd.concat([own, other], ignore_index=True), name, noise_kmh=3, seed=seed)
        for seed, name in enumerate(["JMA", "CMA", "JTWC"])
    )

    def blend(north_deg):
        gappy = other.assign(lat=other["lat"] + north_deg * (other.index >= 10)).drop([7, 8, 9])
        table = forecast_storm(pd.concat([own, gappy]), guidance=guidance, every_fix=True).best
        return table[table["storm_id"] == "A"].set_index("init_time")["lat"]

    moved = (blend(0) != blend(1.5)).groupby("init_time").any()
    assert moved.index[moved].min() == own["time"][10]
