"""What holds for every forecaster of the registry."""

import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from storms import SCALES, Flow, storm

import typhoon_utils as tu
from typhoon_utils import StudyError, geo, verify
from typhoon_utils.models import registry
from typhoon_utils.models.cliper import Cliper
from typhoon_utils.models.image_model import OtherRecursion, steps_from
from typhoon_utils.models.persistence import Persistence
from typhoon_utils.models.saved import model_bytes
from typhoon_utils.models.training import weights_of
from typhoon_utils.study.splits import split_by
from typhoon_utils.tracks import samples
from typhoon_utils.tracks.fixes import with_motion

MODELS = [*registry.MODELS, "windows"]
SHORT = {"epochs": 1, "members": 1, "other_storms_per_season": 1, "steps": 3, "polynomial_frames": 40}
SHORT |= {"variables": ["msl"], "training_frames": 12, "sources": ["u10", "z500"]}
SIX_H = pd.Timedelta(hours=6)


class Weather:
    """Stands for real fields: a vortex's pressure, and a flow that changes from day to day."""

    label, variables = "made-up fields", ("msl", "u10", "v10", "z500")

    def sample(self, fixes, lat, lon, variables):
        source = tu.ParametricFields() if "msl" in variables else Flow(lambda time: 1j * time.day / 10 - 3)
        return source.sample(fixes, lat, lon, variables)


def with_everything(tracks):
    """Storms with fields, and with two agencies and a late model, which all foresee the track and miss a little."""
    storms = tu.Storms.from_tracks(tracks, fields=Weather())
    starts = storms.fixes.rename(columns={"time": "init_time"})
    true_km, tables = storms.true_offsets_km(starts), []
    for name, miss_km in {"JMA": [20, 0], "JTWC": [0, 30], "AVNO": [-20, -10]}.items():
        tables.append(tu.table_from_offsets(name, storms.fixes, true_km + miss_km).dropna())
    return replace(storms, guidance=pd.concat(tables, ignore_index=True))


def fit_every_model(storms):
    seasons = {"training": (2012, 2018), "validation": (2019, 2020), "test": (2021, 2022)}
    split = split_by("", samples.season_roles(storms.fixes, **seasons), storms, storms.cases())
    models = {}
    for name, entry in registry.MODELS.items():
        settings = {key: value for key, value in SHORT.items() if key in vars(entry.model_class())}
        model = registry.new_model(name, **settings, **{"base": models[entry.base]} if entry.base else {})
        models[name] = model.fit(split.training, split.validation)
    return models


@pytest.fixture(scope="module")
def study(real_fixes):
    return with_everything(samples.first_storms(real_fixes.query("2012 <= season <= 2022"), 1))


@pytest.fixture(scope="module")
def fitted(study):
    return fit_every_model(study)


@pytest.fixture(scope="module")
def models(fitted, turning_model, turning_frames):
    """Image models get weights that find the marker: without one they would only repeat the last step."""
    models = copy.deepcopy(fitted)
    models["windows"] = copy.deepcopy(fitted["convlstm2"])
    models["windows"].window = 3
    for model in models.values():
        if isinstance(model, tu.Fusion):
            model.library = turning_frames
        if isinstance(model, OtherRecursion):
            model = model.base
        if isinstance(model, tu.ImageModel):
            model.weights, model.scales = weights_of(turning_model.network), SCALES
            model.polynomial = turning_model.polynomial
    return models


@pytest.fixture(scope="module")
def overlapping(real_fixes):
    """In-fa and Cempaka, so that another storm's later fixes are covered too."""
    storms = with_everything(real_fixes[real_fixes["storm_id"].isin(["2021197N17135", "2021198N19117"])])
    return storms, storms.cases().iloc[[6, 13, 20]]


def forecast_at(model, tracks, storm_id, time):
    return model.forecast(with_everything(tracks), pd.DataFrame({"storm_id": [storm_id], "init_time": [time]}))


@pytest.mark.parametrize("name", MODELS)
def test_nothing_from_the_future(models, overlapping, name):
    tu.check_no_future(models[name], *overlapping, starts=2)
    assert len(models[name].forecast(*overlapping).dropna(subset="lat").drop_duplicates("init_time")) == 3


class Ahead:
    """Fields read 24 h later than they are asked for."""

    def __init__(self, fields):
        self.fields, self.label, self.variables = fields, fields.label, fields.variables

    def sample(self, fixes, *rest):
        return self.fields.sample(fixes.assign(time=fixes["time"] + 4 * SIX_H), *rest)


def smoothed(storms):
    lat = storms.fixes.groupby("storm_id")["lat"].transform(lambda lat: lat.rolling(3, 1, center=True).mean())
    return replace(storms, fixes=with_motion(storms.fixes.assign(lat=lat)))


def knowing_its_length(storms):
    length = storms.fixes.groupby("storm_id")["lat"].transform("size")
    return replace(storms, fixes=storms.fixes.assign(wind_kt=storms.fixes["wind_kt"] + length))


def too_soon(storms):
    """The numerical model, taken for an agency, counts from its stamp."""
    return replace(storms, guidance=storms.guidance.replace({"model": {"AVNO": "HKO"}}))


@pytest.mark.parametrize(
    ("name", "leak", "message"),
    [
        ("gru", smoothed, "later fixes are changed"),
        ("steernet", knowing_its_length, "taken away"),
        ("steernet-fields", lambda storms: replace(storms, fields=Ahead(storms.fields)), "later fields"),
        ("convlstm2", lambda storms: replace(storms, fields=Ahead(storms.fields)), "later fields"),
        ("blend", too_soon, "guidance that had not arrived"),
        (
            "persistence",
            lambda storms: replace(storms, fixes=storms.fixes.assign(lat=np.random.default_rng().random())),
            "each time",
        ),
    ],
)
def test_a_planted_leak_of_each_kind_is_caught(models, overlapping, name, leak, message):
    honest = tu.load_model(name) if name == "steernet-fields" else models[name]  # a few storms teach it to do nothing

    class Leaking:
        name = "leaking"

        def forecast(self, storms, cases):
            return honest.forecast(leak(storms), cases)

    tu.check_no_future(honest, *overlapping, starts=1)
    with pytest.raises(StudyError, match=message):
        tu.check_no_future(Leaking(), *overlapping, starts=1)


def test_moving_the_test_seasons_changes_no_fitted_model(study, fitted):
    def moved(first_year):
        later = study.fixes["time"].dt.year >= first_year
        return with_everything(study.fixes.assign(lat=study.fixes["lat"] + later * np.sin(study.fixes.index) / 2))

    for name, model in fit_every_model(moved(2021)).items():
        assert model_bytes(model) == model_bytes(fitted[name]), name
    other = moved(2020)
    training, validation = (other.where(other.fixes["season"].between(*span)) for span in [(2012, 2018), (2019, 2020)])
    assert model_bytes(Cliper().fit(training, validation)) != model_bytes(fitted["cliper"])


@pytest.mark.parametrize("name", registry.MODELS)
def test_one_file_holds_all_that_a_model_needs(models, overlapping, name, tmp_path):
    tu.save_model(models[name], tmp_path / "model.npz")
    loaded = tu.load_model(tmp_path / "model.npz")
    assert repr(loaded) == repr(models[name])
    pd.testing.assert_frame_equal(loaded.forecast(*overlapping), models[name].forecast(*overlapping))


def test_images_are_made_for_a_few_storms_at_a_time(models, overlapping, monkeypatch):
    storms, _ = overlapping
    cases, model, sizes = storms.cases().groupby("storm_id").nth([3]), models["convlstm2"], []
    whole, frames = model.forecast(storms, cases), tu.ImageModel.frames
    monkeypatch.setattr("typhoon_utils.models.image_model.FRAMES_AT_ONCE", 6)
    monkeypatch.setattr(tu.ImageModel, "frames", lambda self, part: sizes.append(len(part.fixes)) or frames(self, part))
    np.testing.assert_allclose(model.forecast(storms, cases)[["lat", "lon"]], whole[["lat", "lon"]], atol=0.03)
    assert sizes == [5, 5]


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    "track",
    [storm(fixes=8, lat=30, lon=172.4, heading=80), storm(fixes=8, step_km=0), storm(fixes=8).drop([3, 4])],
    ids=["date line", "stall", "gap"],
)
def test_awkward_storms_get_sensible_forecasts(models, name, track):
    forecast = forecast_at(models[name], track, "A", track["time"][6])
    assert forecast["lon"].between(0, 360).all() and forecast["lat"].between(-90, 90).all()
    assert geo.distance_km(forecast["lat"][0], forecast["lon"][0], track["lat"][7], track["lon"][7]) < 300


@pytest.mark.parametrize("name", sorted({*MODELS} - {"blend"}))  # which rightly remembers its sources' past errors
def test_nothing_is_read_across_a_gap(models, name):
    track = storm(fixes=9, turn=20).drop([3, 4])
    whole, after = (forecast_at(models[name], rows, "A", track["time"][7]) for rows in (track, track.loc[5:]))
    pd.testing.assert_frame_equal(whole, after)


@pytest.mark.parametrize("name", ["persistence", "convlstm1", "convlstm2", "windows"])
def test_the_date_line_is_like_any_other_meridian(models, name):
    tracks = [storm(fixes=8, lat=30, lon=lon, heading=80) for lon in (172.4, 162.4)]
    across, beside = (forecast_at(models[name], track, "A", track["time"][6]) for track in tracks)
    np.testing.assert_allclose(across[["lat", "lon"]] - [0, 10], beside[["lat", "lon"]], atol=0.1)


def test_model_3_really_fuses(models):
    track = storm(turn=20, lat=20)
    assert forecast_at(models["convlstm3"], track, "A", track["time"][4])["fused"].all()


def test_the_literal_models_read_their_raw_predictions_and_share_only_their_first_step(models, overlapping):
    storms, cases = overlapping
    raw, redrawn = (steps_from(models[name], storms, cases[:1], steps=3) for name in ("convlstm2-literal", "convlstm2"))
    assert all(np.array_equal(step.images, step.predicted) for step in raw)
    assert redrawn[0].images.min() == 0 and not np.array_equal(redrawn[0].images, redrawn[0].predicted)
    assert raw[0].lat == redrawn[0].lat and raw[2].lat != redrawn[2].lat


def test_only_the_background_control_leaves_the_first_step_where_model_2_has_it(models):
    track = storm(turn=20, lat=20)
    names = "convlstm2", "convlstm3-background", "convlstm3"
    plain, background, fused = (forecast_at(models[name], track, "A", track["time"][4]).iloc[0] for name in names)
    assert background["fused"] and plain["lat"] == background["lat"] != fused["lat"]


def test_the_blank_control_sees_the_same_marker_and_nothing_else(models, overlapping):
    blank, full = (models[name].frames(overlapping[0]).images for name in ("convlstm2-blank", "convlstm2"))
    assert np.array_equal(blank.max(axis=2), full.max(axis=2))  # the V channel
    assert (blank == blank[:, :, :1]).all() and not (full == full[:, :, :1]).all()


def test_a_network_pretrained_on_one_variable_predicts_the_same_from_two_copies_of_it(models, study):
    base, storms = copy.deepcopy(models["convlstm2"]), study.where(study.fixes["season"] <= 2013)
    base.parametric = True
    parts = [storms.where(storms.fixes["season"] == season) for season in (2012, 2013)]
    wide = tu.ImageModel(base=base, variables=["u10", "v10"], epochs=0, polynomial_frames=0).fit(*parts)
    assert list(wide.scales) == ["u10", "v10"] and not wide.parametric
    images = torch.rand(1, 3, 64, 64)
    expected = base.network()(images, None)[0].repeat(1, 2, 1, 1)
    torch.testing.assert_close(wide.network()(images.repeat(1, 2, 1, 1), None)[0], expected, atol=1e-4, rtol=0)


def test_few_frames_keep_the_bases_polynomial_and_enough_fit_their_own(models, study, monkeypatch):
    base = copy.deepcopy(models["convlstm2"])
    base.polynomial = replace(base.polynomial, coefficients=np.ones_like(base.polynomial.coefficients))
    parts = [study.where(study.fixes["season"] == season) for season in (2012, 2013)]
    assert (tu.ImageModel(base=base, epochs=0).fit(*parts).polynomial.coefficients == 1).all()
    monkeypatch.setattr("typhoon_utils.models.image_model.FEW_FRAMES", 10)
    assert (tu.ImageModel(base=base, epochs=0).fit(*parts).polynomial.coefficients != 1).all()


def test_a_subclass_of_the_parametric_fields_is_drawn_and_half_the_contrast_doubles_the_range(study):
    class Ramp(tu.ParametricFields):
        def sample(self, fixes, lat, lon, variables):
            return np.broadcast_to(np.repeat(np.float32([10, 20]), 32), (len(fixes), 1, 64, 64))

    storms = tu.Storms(study.fixes, Ramp())
    parts = [storms.where(storms.fixes["season"] == season) for season in (2012, 2013)]
    model = tu.ImageModel(variables=["u10"], contrast=0.5, epochs=0, polynomial_frames=0).fit(*parts)
    assert model.scales == {"u10": (5, 25)}
    top_row = model.frames(parts[0]).images[0, 0, :, 0]
    np.testing.assert_allclose(top_row[:, [0, -1]].T, [[191, 191, 255], [255, 191, 191]], atol=1)


def test_the_mean_is_half_steernet_and_a_quarter_of_each_rival(models, overlapping):
    mean = models["steernet-mean"]
    parts = [model.forecast(*overlapping).query("lead_h == 6")["lat"] for model in (mean, mean.base, *mean.rivals)]
    np.testing.assert_allclose(parts[0], parts[1] / 2 + parts[2] / 4 + parts[3] / 4, atol=0.001)


def test_baselines_match_an_independent_implementation(real_fixes):
    cases = samples.case_table(real_fixes, samples.paper_samples(real_fixes, real_fixes["season"].between(2021, 2022)))
    storms, starts = tu.Storms(real_fixes), cases.query("sample == 'paper'")
    roles = samples.season_roles(real_fixes, training=(1980, 2018), validation=(2019, 2020), test=(2021, 2022))
    split = split_by("", roles, storms, cases)
    models = (model.fit(split.training, split.validation) for model in (Persistence(), Cliper()))
    forecasts = pd.concat(model.forecast(storms, starts) for model in models)
    table = verify.error_table(verify.position_errors(forecasts, real_fixes, cases))
    table = table[table["sample"] == "paper"].set_index(["model", "lead_h"])
    assert table.loc["cliper", "cases"][[6, 48]].tolist() == [1250, 937]
    leads_h = [12, 18, 24, 48, 72]
    np.testing.assert_allclose(
        table.loc["persistence", "mae_km"][leads_h], [102.3, 173.0, 252.9, 637.2, 1063], rtol=0.005
    )
    assert (table.loc["cliper", "mae_km"][leads_h] < 1.03 * np.array([92.6, 151.3, 216.4, 492.7, 775])).all()
