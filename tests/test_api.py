"""The public names, the manual's examples, and the layout of the package."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from storms import storm

import typhoon_utils as tu
from typhoon_utils.models.registry import MODELS

PACKAGE = Path(tu.__file__).parent
API = (PACKAGE.parent / "docs/api.md").read_text()
LAYERS = [
    "StudyError __version__",
    "geo store files owned extras resampling cluster",
    "tracks",
    "fields",
    "storms verify diagnostics scoring scorecard",
    "selection images downloads",
    "models",
    "plots",
    "live study",
    "cli",
]


def test_every_public_name_is_documented_and_every_example_runs(project):
    examples = re.findall(r"```python\n(.*?)```", API, re.DOTALL)
    for name in tu.__all__:
        assert getattr(tu, name) and f"`{name}" in API
        assert name in ("StudyError", "TrackNetwork") or f"tu.{name}" in "".join(examples), name
    plt.close("all")
    exec("\n".join(examples), found := {})
    assert plt.get_fignums() == []  # or a notebook would show each figure twice
    assert Path("recursion.gif").stat().st_size > 10_000
    assert "2021197N17135 from 2021-07-22 00:00 UTC, to 120 h, by steernet" in repr(found["forecast"])
    assert "1 storms" in repr(found["storms"]) and "not reanalysis" in repr(found["storms"])
    assert "epochs=1" in repr(found["model2"]) and "convlstm3" in repr(found["run"])


def test_importing_loads_no_heavy_library():
    code = "import sys, typhoon_utils.cli; print({'torch', 'numpy', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def wrong_imports(part, source):
    """The parts of the package that the source imports, though they do not stand to the left of its own."""
    rank = {name: number for number, layer in enumerate(LAYERS) for name in layer.split()}
    imports = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ImportFrom))
    names = {f"{node.module}.{alias.name}" for node in imports for alias in node.names}
    used = {name.split(".")[1] for name in names if name.startswith("typhoon_utils.")}
    return {other for other in used if rank[other] > rank[part] or {part, other} == {"live", "study"}}


def test_a_folder_imports_only_what_stands_to_its_left():
    assert wrong_imports("live", "def f():\n from typhoon_utils.study.run import Run") == {"study"}
    assert wrong_imports("tracks", "from typhoon_utils import geo, verify") == {"verify"}
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        assert not wrong_imports(path.relative_to(PACKAGE).parts[0].removesuffix(".py"), path.read_text()), path


def test_the_registry_gives_each_model_its_own_name_colour_and_code():
    for part in ("title", "colour", "atcf"):
        assert len({getattr(entry, part) for entry in MODELS.values()}) == len(MODELS)


def test_storms_until_a_time_hold_nothing_later():
    track, now = storm(), pd.Timestamp("2019-08-02")
    issued = [("JMA", now), ("JMA", now + pd.Timedelta(hours=6)), ("AVNO", now), ("AVNO", now - pd.Timedelta(hours=6))]
    guidance = pd.DataFrame(issued, columns=["model", "init_time"]).assign(storm_id="A", lead_h=24, lat=20, lon=140)
    storms = tu.Storms.from_tracks(track, fields=tu.ParametricFields(), guidance=guidance)
    known = storms.until("2019-08-02 08:00+08:00")
    assert known.fixes["time"].max() == now
    assert set(known.guidance[["model", "init_time"]].itertuples(index=False, name=None)) == {issued[0], issued[3]}
    points = np.full((16, 1), 20.0), np.full((16, 1), 140.0)
    assert (
        np.isfinite(known.fields.sample(storms.fixes, *points, ["msl"])).ravel().tolist() == [True] * 5 + [False] * 11
    )


def test_the_score_by_hand_and_on_shared_cases():
    storms = tu.Storms.from_tracks(storm(heading=0, step_km=100))
    starts = storms.at(storms.cases())
    still = tu.table_from_offsets("still", starts, np.zeros((14, 2, 2)))
    slow = tu.table_from_offsets("slow", starts[:5], np.tile([0, 70.0], (5, 1, 1)))
    table = tu.score(pd.concat([still, slow]), storms).set_index(["model", "lead_h"])
    assert table["mae_km"].round().to_dict() == {("slow", 6): 30, ("still", 6): 100, ("still", 12): 200}
    assert table["cases"].tolist() == [5, 5, 13]
    with pytest.raises(tu.StudyError, match=r"offsets \[14 cases, lead, 2\], not \[14, 40\]"):
        tu.table_from_offsets("flat", starts, np.zeros((14, 40)))


def test_the_dataset_is_labelled_and_physical(finished):
    run = tu.load_run(finished)
    data = run.dataset("test").isel(case=3)
    track = run.storms.fixes.set_index(["storm_id", "time"]).loc[data["storm_id"].item()]
    start, later = (track.loc[data["init_time"].values + np.timedelta64(hours, "h")] for hours in (0, 6))
    assert data["history"].sel(before_h=0, quantity="lat") == pytest.approx(start["lat"])
    np.testing.assert_allclose(data["targets"].sel(lead_h=6), later[["east_km", "north_km"]].astype(float), atol=0.01)
    assert data["field"].values.tolist() == run.model("convlstm2").variables
    assert pd.DatetimeIndex(run.dataset("training", patches=False)["init_time"]).year.max() < 2019

    from typhoon_utils.images.dataset import labelled_dataset

    storms = tu.Storms.from_tracks(storm(step_km=0), fields=tu.ParametricFields()).with_variables(["msl", "u10"])
    data = labelled_dataset(storms, storms.cases()).isel(case=0)
    assert float(data["patches"].sel(field="msl").min()) == pytest.approx(97500, abs=100)
    assert data["patches"].sel(field="u10").sel(north_km=100, east_km=0, method="nearest") < -10  # an east wind
    assert data["history"].sel(quantity="lat").notnull().values.tolist() == [False] * 8 + [True] * 2
