"""The real notebooks, under the smoke profile."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import papermill
import psutil
import pytest
from filelock import FileLock

import typhoon_utils as tu
from typhoon_utils import StudyError
from typhoon_utils.cli import main
from typhoon_utils.live.forecast import forecast_storm
from typhoon_utils.models.registry import MODELS
from typhoon_utils.study.ledger import Ledger
from typhoon_utils.study.report import publish
from typhoon_utils.study.runner import _other_code, copy_notebooks, run_study
from typhoon_utils.study.settings import NOTEBOOKS, load_settings
from typhoon_utils.study.stages import STAGES


def holding(**changes):
    ledger = Ledger(load_settings("smoke", **changes))
    return [number for number in STAGES if not ledger.outdated(number)]


def results(folder):
    paths = (path for part in ("tables", "forecasts", "models") for path in (folder / part).iterdir())
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def test_every_model_is_scored_on_the_same_cases(finished):
    table = pd.read_csv(finished / "tables/track_error.csv")
    assert ",".join(table.columns) == "sample,model,lead_h,cases,storms,seeds,mae_km,rmse_km,mae_low_km,mae_high_km"
    expected = {"persistence", "cliper", "lstm", "gru", "clstm", "convlstm1", "convlstm2", "convlstm3", "steernet"}
    assert set(table.query("sample == 'paper' and lead_h == 48")["model"]) >= expected
    assert (table.groupby(["sample", "lead_h"])["cases"].nunique() == 1).all()


def test_the_published_report_is_whole_offline_and_names_its_data(finished, tmp_path):
    pages = sorted(publish(finished, tmp_path).parent.glob("*.html"))
    assert len(pages) == 9
    with pytest.raises(StudyError, match="published copy"):
        publish(tmp_path, tmp_path)
    for page in pages:
        html = page.read_text()
        assert "IBTrACS" in html and "<script" not in html
        assert str(finished) not in html and str(NOTEBOOKS.parent) not in html
        assert "not reanalysis" in html or page.stem in ("04_track_models", "07_steernet")
        for link in re.findall(r'(?:href|src)="(?!data:|#|https://doi.org)([^"]+)"', html):
            assert (page.parent / link).is_file(), link
    assert len(json.loads((tmp_path / "manifest.json").read_text())["inputs"][0]["sha256"]) == 64


def test_publishing_keeps_the_user_s_files(project, tmp_path):
    publish(project, tmp_path / "site")
    (tmp_path / "site/tables/notes.csv").write_text("mine")
    (project / "state/08_multistep_eval.json").unlink()
    publish(project, tmp_path / "site")
    assert (tmp_path / "site/tables/notes.csv").exists() and not (tmp_path / "site/tables/skill.csv").exists()
    (tmp_path / "site/tables/samples.csv").write_text("edited")
    with pytest.raises(StudyError, match=r"samples\.csv is yours"):
        publish(project, tmp_path / "site")
    (tmp_path / "site/.written.json").unlink()
    with pytest.raises(StudyError, match="move it away"):
        publish(project, tmp_path / "site")


@pytest.mark.parametrize("name", ["notebooks/01_data.ipynb", "manifest.json", "tables/samples.csv"])
def test_a_run_in_the_user_s_own_folder_overwrites_nothing(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    assert main(["run", "smoke", "--out", "."]) == 1
    assert f"{name} is yours" in capsys.readouterr().err and (tmp_path / name).read_text() == "mine"
    assert not (tmp_path / "work").exists()


def test_a_change_outdates_exactly_what_follows_from_it(project):
    assert holding() == holding(device="cpu") == [1, 2, 3, 4, 5, 6, 7, 8]
    assert holding(convlstm_epochs=3) == [1, 2, 3, 4, 7]
    assert holding(seed=1) == []
    (project / "forecasts/convlstm3.csv").write_text("damaged")
    assert holding() == [1, 2, 3, 4, 5, 7]


def test_running_one_notebook_keeps_the_others_and_mixes_nothing(finished, project):
    run_study(load_settings("smoke", notebooks=[1], device="cpu"))
    assert results(project) == results(finished) and holding() == [1, 2, 3, 4, 5, 6, 7, 8]
    front = run_study(load_settings("smoke", notebooks=[2], pinned_variables=["tp", "sst"])).read_text()
    assert "tp, sst" in front and "Leaderboard" not in front
    old, new = tu.load_run(finished), tu.load_run(project)
    before, after = (run.model("convlstm2").forecast(run.storms, run.cases[:1]) for run in (old, new))
    pd.testing.assert_frame_equal(after, before)


def test_the_manual_s_models_and_a_table_join_and_only_notebook_08_runs_again(project, tmp_path):
    examples = re.findall(r"```python\n(.*?)```", (NOTEBOOKS.parent / "docs/adding-a-model.md").read_text(), re.DOTALL)
    (tmp_path / "mine.py").write_text("\n".join(["import helper", *examples]))
    (tmp_path / "helper.py").touch()
    table = pd.read_csv(project / "forecasts/persistence.csv").assign(model="table")
    table[table["init_time"] != table["init_time"][0]].to_csv("table.csv", index=False)
    extras = {"extra_models": ["mine.py:Mine", "mine.py:Dense", "mine.py:Pictures"], "extra_forecasts": "table.csv"}
    before = pd.read_csv(project / "tables/track_error.csv")
    run_study(load_settings("smoke", out="runs/mine", **extras))

    run, yours = tu.load_run("runs/mine"), {"mine", "dense", "pictures", "table"}
    assert len(json.loads((run.folder / "manifest.json").read_text())["taken_from"]) == 7
    after = run.read("tables/track_error")
    pd.testing.assert_frame_equal(after[~after["model"].isin(yours)].reset_index(drop=True), before)
    assert run.read("tables/missing_cases").groupby("model")["missing"].max().to_dict() == {"table": 1}
    rivals = run.read("tables/paired_differences").groupby("model")["baseline"].agg(set)
    assert all(rivals[name] == set(after["model"]) - {name} for name in yours)
    for name in ("mine", "dense", "pictures"):
        assert_forecasts_live_as_in_the_study(run, name)
    (tmp_path / "unrelated.py").touch()
    assert holding(out="runs/mine", **extras)[-1] == 8
    for changed in ("table.csv", "helper.py"):
        with (tmp_path / changed).open("a") as file:
            file.write("\n")
        assert holding(out="runs/mine", **extras)[-1] == 7
        table[table["init_time"] != table["init_time"][0]].to_csv("table.csv", index=False)


def test_plain_papermill_runs_one_notebook_and_the_report_follows(project, tmp_path):
    def execute(**parameters):
        papermill.execute_notebook(NOTEBOOKS / "03_images.ipynb", None, parameters, progress_bar=False)

    execute(profile="smoke")
    assert holding() == [1, 2, 3, 4, 5, 6, 7, 8] and main(["report", str(project)]) == 0
    page = (project / "report/03_images.html").read_text()
    assert "the marker is found" in page and "../figures/image_series.png" in page
    (project / "notebooks/08_multistep_eval.ipynb").unlink()
    assert main(["report", str(project)]) == 0
    page = (project / "report/08_multistep_eval.html").read_text()
    assert 'href="../tables/track_error.csv"' in page and "The first 60" not in page and ">24 h</th>" in page
    with pytest.raises(papermill.PapermillExecutionError, match="did you mean 'out'"):
        execute(outt=str(project))


def test_a_notebook_runs_again_when_a_file_that_it_imports_has_changed(project, tmp_path):
    (tmp_path / "my_loss.py").write_text("POWER = 2")
    copy_notebooks(tmp_path / "mine")
    path = tmp_path / "mine/01_data.ipynb"
    path.write_text(path.read_text().replace("import typhoon_utils as tu", "import my_loss, typhoon_utils as tu"))
    settings = load_settings("smoke", notebooks=[1])
    run_study(settings, notebooks=path.parent)
    assert list(Ledger(settings).record(1)["imported"]) == ["my_loss.py"]
    assert _other_code(Ledger(settings), 1, path) is None
    (tmp_path / "my_loss.py").write_text("POWER = 1")
    assert _other_code(Ledger(settings), 1, path) == "my_loss.py, which it imports, has changed"


def test_two_runs_cannot_share_a_folder(project):
    with FileLock(project / ".lock"), pytest.raises(StudyError, match="Another run"):
        run_study(load_settings("smoke"))


@pytest.mark.skipif(not os.environ.get("TYPHOON_LONG_TESTS"), reason="minutes long; set TYPHOON_LONG_TESTS")
def test_the_notebooks_run_on_real_era5(samples, tmp_path):
    short = dict.fromkeys(
        ["convlstm_epochs", "recurrent_epochs", "clstm_epochs", "steernet_epochs", "max_variables"], 1
    )
    short |= {"seeds": 1, "pretraining_epochs": 1, "pretraining_seasons": [2014, 2015]}
    settings = load_settings("era5-2016", out=tmp_path, storms_per_season=8, folds=2, sweep_weights=[0.5], **short)
    front = run_study(settings).read_text()
    assert "ERA5 reanalysis" in front and "not reanalysis" not in front and "Not wholly a fresh test" in front
    table = pd.read_csv(tmp_path / "tables/track_error.csv").query("lead_h == 24")
    assert set(table["sample"]) == {"era5-2016"} and table["cases"].nunique() == 1
    assert "convlstm3" in set(table["model"])


def test_real_fields_for_other_seasons_are_an_error(samples, tmp_path):
    with pytest.raises(StudyError, match="storm has fields"):
        run_study(load_settings("smoke", out=str(tmp_path), fields=str(samples / "era5-2016")))
    assert not (tmp_path / "report/index.html").exists()


def assert_forecasts_live_as_in_the_study(run, model):
    stored = run.forecasts(model)
    start = stored.drop_duplicates("init_time").iloc[6]
    track = run.storms.fixes[run.storms.fixes["storm_id"] == start["storm_id"]].loc[:, :"stage"]
    live = forecast_storm(track, at=start["init_time"], run=run.folder, model=model).table
    expected = stored.merge(live[["storm_id", "init_time"]].drop_duplicates())
    np.testing.assert_allclose(live[["lat", "lon"]], expected[["lat", "lon"]], atol=0.05)


@pytest.mark.parametrize("model", [name for name, entry in MODELS.items() if entry.notebook])
def test_a_run_s_models_forecast_a_live_storm_as_they_did_in_the_study(finished, model):
    assert_forecasts_live_as_in_the_study(tu.load_run(finished), model)


def test_a_run_killed_in_training_keeps_its_results_and_resumes_to_the_same(finished, project):
    for path in [project / "state/07_steernet.json", *project.glob("checkpoints/steernet*")]:
        path.unlink()
    command = [sys.executable, "-c", "from typhoon_utils.cli import main; main()", "run", "smoke"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("steernet-pretraining: epoch 1") for line in process.stderr)
        for victim in [*psutil.Process(process.pid).children(recursive=True), process]:
            victim.kill()
    assert results(project) == results(finished) and holding() == [1, 2, 3, 4, 5, 6]
    run_study(load_settings("smoke"))
    assert results(project) == results(finished) and holding() == [1, 2, 3, 4, 5, 6, 7, 8]


def test_a_damaged_checkpoint_is_named_and_finished_work_is_kept(project):
    (project / "state/07_steernet.json").unlink()
    damaged = next(project.glob("checkpoints/steernet-pretraining*"))
    damaged.write_bytes(damaged.read_bytes()[:999])
    with pytest.raises(StudyError, match=f"{damaged.name} is damaged: delete it"):
        run_study(load_settings("smoke"))
    assert holding() == [1, 2, 3, 4, 5, 6]


def test_a_full_disk_leaves_no_half_written_table(finished, project):
    (project / "state/08_multistep_eval.json").unlink()
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))"  # no file can grow past it
    code = f"{limit}; import sys; from typhoon_utils.cli import main; sys.exit(main())"
    stopped = subprocess.run([sys.executable, "-c", code, "run", "smoke"], capture_output=True, text=True)
    assert stopped.returncode == 1 and "Make room" in stopped.stderr
    assert holding() == [1, 2, 3, 4, 5, 6, 7] and results(project) == results(finished)


def test_a_copy_runs_in_this_python_and_one_that_fails_is_named(finished, project, tmp_path, monkeypatch):
    (tmp_path / "kernels/python3").mkdir(parents=True)
    (tmp_path / "kernels/python3/kernel.json").write_text('{"argv": ["no-such-python"], "language": "python"}')
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    copy_notebooks(tmp_path / "mine")
    path = tmp_path / "mine/08_multistep_eval.ipynb"
    path.write_text(path.read_text().replace("import pandas", "import pandaz").replace('"python3"', '"conda-env-py"'))
    copy_notebooks(tmp_path / "mine")
    with pytest.raises(StudyError, match=r"08_multistep_eval stopped.*pandaz"):
        run_study(load_settings("smoke"), notebooks=tmp_path / "mine")
    assert results(project) == results(finished)
