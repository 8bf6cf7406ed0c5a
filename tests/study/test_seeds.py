"""A run with several seeds, and comparisons between runs."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest

import typhoon_utils as tu
from typhoon_utils import StudyError, verify
from typhoon_utils.cli import main
from typhoon_utils.models.persistence import Persistence
from typhoon_utils.models.recurrent import Recurrent
from typhoon_utils.study.published import compare, likeness
from typhoon_utils.study.runner import run_study
from typhoon_utils.study.settings import load_settings


class Chancy(Persistence):
    def fit(self, training, validation):
        self.north_deg = np.random.random()  # noqa: NPY002 (as a user's code may)

    def forecast(self, storms, cases):
        return super().forecast(storms, cases).eval(f"lat = lat / 2 + {self.north_deg}")


@pytest.mark.parametrize(("given", "seeds"), [({"seeds": "3", "seed": 5}, [5, 6, 7]), ({"seeds": "[4, 0, 4]"}, [4, 0])])
def test_seeds_are_a_number_or_a_list(given, seeds):
    assert load_settings(**given).seed_values == seeds
    for wrong in (0, [], [-1], "many"):
        with pytest.raises(StudyError, match="seeds"):
            load_settings(seeds=wrong)


def test_each_seed_is_trained_scored_and_compared(project, capsys):
    run_study(load_settings("smoke", out="runs/two", seeds=2, notebooks=[7], workers=2))
    one, two = tu.load_run(project), tu.load_run("runs/two")
    for name in ("steernet", "steernet-mean"):  # the first seed is as in a run of one seed and one worker
        assert (two.folder / f"forecasts/{name}.csv").read_bytes() == (project / f"forecasts/{name}.csv").read_bytes()
    second, mean = (tu.load_model(name, run="runs/two/seeds/1") for name in ("steernet", "steernet-mean"))
    assert (second.seed, mean.base.seed, mean.rivals[0].seed) == (1, 1, 1)

    forecasts = two.forecasts("steernet")
    each = [tu.score(rows.drop(columns="seed"), one.storms, one.cases) for _, rows in forecasts.groupby("seed")]
    both = tu.score(forecasts, one.storms, one.cases)
    assert set(both["seeds"]) == {2} and (each[0]["mae_km"] != each[1]["mae_km"]).any()
    np.testing.assert_allclose(both["mae_km"], (each[0]["mae_km"] + each[1]["mae_km"]) / 2, atol=0.011)

    assert main(["compare", "runs/smoke", "runs/two"]) == 0
    gaps = pd.read_csv(io.StringIO(capsys.readouterr().out)).query("model == 'steernet'")
    np.testing.assert_allclose(gaps["difference_km"], both["mae_km"] - each[0]["mae_km"], atol=0.021)
    assert set(gaps["seeds"]) == {2} and set(gaps["baseline_seeds"]) == {1}

    run = tu.open_run(7, {"profile": "smoke", "out": "runs/two", "seeds": 2, "workers": 1})
    run.fit(Persistence(), Chancy(), Recurrent(name="free", epochs=1), Recurrent(name="fixed", epochs=1, seed=9))
    assert verify.seed_counts(run.forecasts()).to_dict() == {"chancy": 2, "fixed": 1, "free": 2, "persistence": 1}
    assert run.forecasts("chancy").groupby("seed")["lat"].mean().nunique() == 2
    run.fit(Recurrent(name="free", epochs=1, seed=9))  # the cell again, changed
    assert "seed" not in run.forecasts("free")


def test_a_published_run_holds_forecasts_that_give_its_table(project):
    assert main(["publish", "runs/smoke", "--tables-only"]) == 0
    assert not (project.parents[1] / "reports/smoke/report").exists()
    run, forecasts = tu.load_run(project), pd.read_parquet("reports/smoke/forecasts.parquet")
    ours = tu.score(forecasts, tu.embedded_tracks(), run.cases.query("sample == 'paper'"))
    table = ours.merge(run.read("tables/track_error"), on=["sample", "model", "lead_h", "cases"])
    assert len(table) == len(ours) and set(table["model"]) == set(run.models)
    np.testing.assert_allclose(table["mae_km_x"], table["mae_km_y"], atol=0.5)
    assert compare(["reports/smoke", "runs/smoke"])[["difference_km", "low_km"]].eq(0).all(axis=None)


def test_a_run_says_how_closely_it_matches_the_published_one(project):
    assert likeness(project, "smoke") is None
    main(["publish", "runs/smoke", "--tables-only"])
    assert "models have the published errors." in likeness(project, "smoke")
    table = pd.read_csv("reports/smoke/tables/track_error.csv")
    table.loc[table["model"] == "gru", "mae_km"] /= 1.02
    table.to_csv("reports/smoke/tables/track_error.csv", index=False)
    assert "at most 2.00% (gru)" in likeness(project, "smoke")
    manifest = project / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"seed": 0', '"seed": 1'))
    assert likeness(project, "smoke") is None


def test_what_cannot_be_compared_is_named(project):
    shutil.copytree(project / "tables", "old/tables")
    for folders, message in [
        ([], "two runs or more"),
        (["old"], "without its forecasts"),
        (["nowhere"], "No notebook"),
    ]:
        with pytest.raises(StudyError, match=message):
            compare(["runs/smoke", *folders])
