"""The notebooks in a live kernel, as people use them, on cross-validated fields from files."""

import json
import re

import nbformat
import numpy as np
import pandas as pd
import pytest
from jupyter_client.manager import start_new_kernel
from made_fields import write_era5
from made_guidance import guidance_for

import typhoon_utils as tu
from typhoon_utils.cli import main
from typhoon_utils.study.settings import NOTEBOOKS
from typhoon_utils.study.stages import STAGES
from typhoon_utils.tracks.samples import first_storms

PROFILE = """
profile: smoke
fields: fields
storms_per_season: 6
track_training_seasons: [2017, 2018]
track_validation_seasons: [2019, 2019]
test_seasons: [2020, 2020]
operational_seasons: [2020, 2020]
clstm_training_seasons: [2017, 2018]
clstm_test_seasons: [2019, 2020]
folds: 2
seeds: 2
pretraining_seasons: [2018, 2019]
pretraining_epochs: 1
controls: false
max_variables: 1
recurrent_epochs: 1
clstm_epochs: [1]
steernet_epochs: 1
sweep_weights: [0.5]
tracks: tracks.csv
guidance: guidance.csv
"""
MINE = """
from typhoon_utils.models.persistence import Persistence
class Mine(Persistence): pass
extra_models = [Mine()]
"""


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manager, client = start_new_kernel()

    def execute(code):
        return client.execute_interactive(code, output_hook=lambda _: None, timeout=600)["content"]

    yield execute
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_each_cell_twice_with_a_parameter_changed_in_05(kernel, tmp_path, real_fixes):
    fixes = first_storms(real_fixes.query("2017 <= season <= 2020"), 6)
    strong = (fixes["wind_kt"] >= 34).groupby(fixes["storm_id"]).cummax()
    fixes = fixes[(fixes["season"] < 2020) | strong.groupby(fixes["storm_id"]).cumsum().between(1, 12)]
    fixes.loc[:, :"stage"].to_csv("tracks.csv", index=False)
    write_era5("fields", fixes.query("season == 2020"))
    agencies = (guidance_for(fixes, name, noise_kmh=2, seed=seed) for seed, name in enumerate(["JMA", "CMA"]))
    pd.concat(agencies).to_csv("guidance.csv", index=False)
    (tmp_path / "tiny.yml").write_text(PROFILE)

    def work_through(number, edit):
        kernel("%reset -f")
        for cell in nbformat.read(NOTEBOOKS / f"{STAGES[number].name}.ipynb", as_version=4).cells:
            code = f"{cell.source}\n{edit}" if cell.metadata.get("tags") else cell.source
            for _ in range(2 if cell.cell_type == "code" else 0):
                if (reply := kernel(code))["status"] != "ok":
                    return reply["traceback"]
            if "open_run(" in code:
                opening = code
        for code in re.findall(r"```python\n(.*?)```", cell.source, re.DOTALL):  # the things to try
            if (reply := kernel(code))["status"] != "ok":
                return reply["traceback"]
        return kernel(opening).get("traceback")  # its own variables pass for no setting

    [message] = work_through(2, 'profile = "tiny.yml"')
    assert message.startswith("StudyError: Run 01_data first")
    edits = {1: 'profile = "tiny.yml"', 5: "convlstm_epochs = 1", 8: MINE}
    for number in STAGES:
        assert (traceback := work_through(number, edits.get(number, ""))) is None, "\n".join(traceback)

    assert main(["report", "runs/tiny"]) == 0
    run = tu.load_run("runs/tiny")
    assert json.loads((run.folder / "manifest.json").read_text())["settings"]["convlstm_epochs"] == 1
    assert run.model("convlstm3").base.epochs == len(run.model("convlstm2").history) == 1
    table = run.read("tables/track_error").query("lead_h == 12")
    assert {"convlstm3", "steernet-fields", "mine"} <= set(table["model"]) and table["cases"].nunique() == 1
    assert {"plain mean", "JMA", "convlstm3"} <= set(run.read("tables/operations")["model"])
    second = tu.load_model(run.folder / "models/convlstm3-fold2.npz")
    assert set(second.library.fixes["storm_id"]).isdisjoint(run.folds[1].cases["storm_id"])
    assert second.base.scales == tu.load_model(run.folder / "models/convlstm2-fold2.npz").scales
    assert second.base.scales != run.model("convlstm2").scales
    later = {
        name: tu.load_model(run.folder / f"seeds/1/models/{name}-fold2.npz") for name in ("convlstm2", "convlstm3")
    }
    assert later["convlstm3"].base.seed == 1 and later["convlstm3"].base.scales == second.base.scales
    assert np.array_equal(later["convlstm3"].base.weights["head.bias"], later["convlstm2"].weights["head.bias"])
    assert not np.array_equal(second.base.weights["head.bias"], later["convlstm2"].weights["head.bias"])
    assert run.model("convlstm2-pretrained").parametric and not run.model("convlstm2").parametric
    assert table.set_index("model")["seeds"][["cliper", "convlstm3", "steernet-fields"]].tolist() == [1, 2, 2]
    page = (run.folder / "report/08_multistep_eval.html").read_text()
    assert page.count("The runner-up") == 1 and "ERA5" not in page
    assert page.count("parametric") == page.count("first learnt the marker on parametric") == 1
    rivals = run.read("tables/paired_differences").query("model == 'mine'")["baseline"]
    assert set(rivals) == set(run.models) - {"mine"}
