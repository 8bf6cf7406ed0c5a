"""A notebook's handle on its run, without a kernel."""

import json
import shutil
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from made_guidance import guidance_for

import typhoon_utils as tu
from typhoon_utils import StudyError
from typhoon_utils.models.persistence import Persistence
from typhoon_utils.models.user_code import user_model
from typhoon_utils.study import ledger, parameters
from typhoon_utils.study.records import Records
from typhoon_utils.study.results import Results
from typhoon_utils.study.settings import load_settings
from typhoon_utils.study.stages import STAGES

SMOKE = {"profile": "smoke"}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.*") if path.name != "inputs.json"}


def test_opening_a_notebook_and_skipping_a_cell_change_nothing(project):
    before = contents(project)
    for number in STAGES:
        tu.open_run(number, SMOKE | {"device": "cpu"})
    run = tu.open_run(4, SMOKE)
    run.fit(Persistence())
    with pytest.raises(StudyError, match="has not made cliper, lstm, gru"):
        run.finish()
    assert contents(project) == before


def test_settings_are_the_variables_as_they_stand(project):
    variables = SMOKE | {"convlstm_epochs": 7, "sweep_frames": None, "seed": None, "convlstm_batch": ..., "MINE": 1}
    run = tu.open_run(5, variables)
    assert (run.settings.convlstm_epochs, run.settings.sweep_frames, run.settings.seed) == (7, None, 0)
    variables["convlstm_epochs"] = 8
    for step in (run.finish, lambda: run.fit(Persistence())):
        with pytest.raises(StudyError, match="`convlstm_epochs` has changed"):
            step()
    for typo in ({"sead": 1}, {"epochs": 3}, {"run": run, "convlstm_epoch": 3}):
        with pytest.raises(StudyError, match="no setting"):
            tu.open_run(5, SMOKE | typo)
    with pytest.raises(StudyError, match=r"Run 01_data, .* it ran with seed = 0, not 1"):
        tu.open_run(5, SMOKE | {"seed": 1})


def test_a_copied_profile_counts(project):
    Path("notebooks/profiles").mkdir(parents=True)
    Path("notebooks/profiles/smoke.yml").write_text("profile: smoke\nconvlstm_epochs: 9\n")
    stored = json.loads((project / "state/settings.json").read_text())
    assert tu.open_run(5, SMOKE).settings.convlstm_epochs == 9 and stored["profile"] == "smoke"


def test_a_sweep_takes_the_earlier_notebooks_from_another_run(project):
    run = tu.open_run(5, SMOKE | {"out": "runs/longer", "convlstm_epochs": 4})
    assert run.records.record(3)["taken_from"] == "smoke" and not run.records.record(5)
    assert len(list((run.folder / "checkpoints").iterdir())) == len(list((project / "checkpoints").iterdir()))
    for other in ({"seed": 1}, {"builds_on": []}):
        with pytest.raises(StudyError, match="Run 01_data"):
            tu.open_run(5, SMOKE | {"out": "runs/other"} | other)


def test_an_object_is_checked_for_leaks_and_takes_no_name_that_is_in_use(project):
    class Oracle(Persistence):
        def forecast(self, storms, cases):
            return tu.table_from_offsets(self.name, storms.at(cases), storms.true_offsets_km(cases))

    run = tu.open_run(8, SMOKE | {"extra_models": [Persistence(name="again")]})
    with pytest.raises(StudyError, match="oracle sees the future"):
        run.fit(Oracle())
    with pytest.raises(StudyError, match="is taken"):
        run.fit(Oracle(name="gru"))
    run.fit_extra_models()
    assert run.models[-1] == "again" and "oracle" not in run.models
    pd.testing.assert_frame_equal(run.forecasts("again").assign(model="persistence"), run.forecasts("persistence"))


def test_a_notebook_never_reads_what_it_made_the_last_time(project):
    run = tu.open_run(4, SMOKE)
    for stale in (lambda: run.model("gru"), lambda: run.read("tables/clstm_test"), lambda: run.read("tables/skill")):
        with pytest.raises(StudyError, match="Neither this notebook"):
            stale()
    run.fit(Persistence(name="again"))
    assert run.model("again").name == "again"
    with pytest.raises(StudyError, match="An earlier notebook has made figures/group_grades"):
        run.show(plt.figure(), "group_grades", "")


def test_the_evaluation_is_not_stored_without_the_extra_models_or_before_they_are_scored(project):
    run, others = tu.open_run(8, SMOKE | {"extra_models": [Persistence(name="again")]}), STAGES[8].makes.split()
    run.show(pd.DataFrame({"model": ["gru"]}), "track_error", "")
    with pytest.raises(StudyError, match="`extra_models` are not fitted"):
        run.finish(without=others)
    run.fit_extra_models()
    with pytest.raises(StudyError, match="again was fitted after the scoring"):
        run.finish(without=others)
    run.show(pd.DataFrame({"model": ["again"]}), "track_error", "")
    run.finish(without=others)
    assert tu.load_run(project).model("again").name == "again"


def test_a_model_that_would_forecast_otherwise_once_opened_is_not_saved(project, monkeypatch):
    Path("hidden.py").write_text(
        "from typhoon_utils.models.persistence import Persistence\nLEARNT = []\n"
        "class Hidden(Persistence):\n"
        "    def fit(self, training, validation): LEARNT.append(1.0)\n"
        "    def forecast(self, *given): return super().forecast(*given).eval(f'lon = lon + {sum(LEARNT)}')\n"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    run = tu.open_run(8, SMOKE)
    run.fit(import_module("hidden").Hidden())
    assert "hidden" in run.models
    with pytest.raises(StudyError, match=r"has made models/hidden\.npz"):
        run.model("hidden")


def test_fusion_on_a_user_s_network_is_the_user_s_and_is_saved(project):
    Path("still.py").write_text(
        "import torch, typhoon_utils as tu\n"
        "class Still(tu.ImageModel):\n"
        "    epochs, steps, training_frames, polynomial_frames = 1, 1, 4, 0\n"
        "    def build(self): return torch.nn.Conv2d(self.channels, self.channels, 1)\n"
    )
    run = tu.open_run(6, SMOKE)
    base = run.trial(user_model(Path("still.py"), "Still"))
    with pytest.raises(StudyError, match="'convlstm3' is taken"):
        run.fit(tu.Fusion(base=base))
    run.fit(tu.Fusion(name="fused", base=base))
    assert run.model("fused").base.name == "still"
    with pytest.raises(StudyError, match="not the run's convlstm2"):
        run.trial(
            tu.Fusion(base=run.trial(tu.ImageModel(epochs=0, polynomial_frames=0))), run.split._replace(name="fold2")
        )


def test_the_run_s_storms_have_its_guidance(project):
    run = tu.load_run(project)
    guidance_for(run.fixes.query("season == 2021"), "JMA").to_csv("jma.csv", index=False)
    guided = Results(run.records, run.settings.model_copy(update={"guidance": ["jma.csv"]}), run.numbers)
    assert set(guided.storms.guidance["model"]) == {"JMA"} and guided.split.training.guidance.empty


def test_a_result_that_has_moved_to_an_earlier_notebook_is_not_removed(tmp_path):
    def commit(number, contents):
        Records(tmp_path).commit(number, {"format_version": 2, "results": dict.fromkeys(contents)}, contents)

    commit(8, {"mine.csv": b"1", "old.csv": b"1"})
    commit(4, {"mine.csv": b"2"})
    commit(8, {})
    assert [path.name for path in tmp_path.glob("*.csv")] == ["mine.csv"]


def test_a_moved_or_copied_project_reads_its_own_profile(tmp_path, monkeypatch):
    (tmp_path / "first/notebooks/profiles").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "first")
    Path("mine.yml").write_text("convlstm_epochs: 5")
    for profile in ("mine.yml", "smoke"):
        parameters.remember(load_settings(profile))
    monkeypatch.chdir(shutil.copytree(tmp_path / "first", tmp_path / "second") / "notebooks")
    Path("../mine.yml").write_text("convlstm_epochs: 6")
    Path("profiles/smoke.yml").write_text("convlstm_epochs: 7")
    for out, epochs in {"runs/mine": 6, "runs/smoke": 7}.items():
        for number in (1, 5):  # without a profile, notebook 01 too continues the folder's run
            assert parameters.notebook_settings(number, {"out": out}).convlstm_epochs == epochs


def test_a_user_s_own_settings_file_is_kept(tmp_path):
    (tmp_path / "state").mkdir()
    (tmp_path / "state/settings.json").write_text('{"theme": "dark"}')
    with pytest.raises(StudyError, match=r"settings\.json is yours"):
        parameters.remember(load_settings("smoke", out=tmp_path))


def test_a_run_is_found_from_the_notebooks_folder(project, monkeypatch):
    Path("notebooks").mkdir()
    monkeypatch.chdir("notebooks")
    assert tu.load_model("gru", run="runs/smoke").name == tu.load_run("runs/smoke").model("gru").name == "gru"


def test_only_code_that_results_depend_on_outdates_them(tmp_path, monkeypatch):
    monkeypatch.setattr(ledger, "PACKAGE", tmp_path)

    def fingerprint(**files):
        for name, text in files.items():
            (tmp_path / f"{name}.py").write_text(text)
        return ledger.code_fingerprint.__wrapped__()

    first = fingerprint(geo="radius = 6371", cli="x = 1")
    assert fingerprint(geo="# km\nradius =  6371", cli="x = 2") == first != fingerprint(geo="radius = 6378")


def test_an_error_shows_its_sentence_alone():
    assert StudyError("Do this.")._render_traceback_() == ["StudyError: Do this."]
