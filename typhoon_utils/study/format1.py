"""Records of a run folder in format 1, which held neither the settings nor the checksums of figures and pages."""

import json
import shutil
from pathlib import Path
from typing import Any

from typhoon_utils.owned import OwnedFolder
from typhoon_utils.store import checksum
from typhoon_utils.study.settings import DataSettings, SelectionSettings, Settings


def upgraded(record: dict[str, Any], folder: Path, name: str) -> dict[str, Any]:
    """The record in today's shape. The runner left the settings in the executed notebook, and in the manifest."""
    manifest = _json(folder / "manifest.json")
    parameters = _json(folder / f"notebooks/{name}.ipynb").get("metadata", {}).get("papermill", {}).get("parameters")
    inputs = [[found["file"], found["sha256"]] for found in manifest.get("inputs", [])]
    return record | {
        "settings": parameters or manifest.get("settings", {}),
        "inputs": {"all": inputs},
        "built_on": {},
        "figures": dict.fromkeys(record["figures"], ""),
        "device": manifest.get("device", "unknown"),
        "versions": manifest.get("versions", {}),
    }


def take_over(files: OwnedFolder, records: dict[str, dict[str, Any]]) -> None:
    """Claim the files of such records. One that may have been edited, for all that they show, is first copied aside."""
    known: dict[str, str] = {}
    unchecked = set()
    for name, record in records.items():
        if record.get("format_version") == 1:
            known |= record["results"]
            if "page" in record:
                known[f"notebooks/{name}.ipynb"] = record["page"][1]
            unchecked |= {*record["figures"], f"report/{name}.html", "report/index.html", "manifest.json"}
    for name in unchecked:
        if (path := files.path / name).is_file() and ".." not in name:
            (kept := files.path / "state/format1" / name).parent.mkdir(parents=True, exist_ok=True)
            known[name] = checksum(Path(shutil.copy(path, kept)))
    if known:
        files.claim(known)


def _json(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}


def weights_file(record: dict[str, Any], folder: Path, settings: Settings, model: Any, fold: str) -> Path | None:
    """The weights that notebook 05, whose `record` this is, made for Model 1 or 2 from the same data and recipe."""
    name = f"models/{model.name}-{fold}.npz"
    if record.get("format_version") != 1 or name not in record["results"] or not hasattr(model, "polynomial_frames"):
        return None
    stored = record["settings"]
    old = Settings(**{name: stored[name] for name in stored.keys() & Settings.model_fields.keys()})
    recipe = old.convlstm_recipe | ({"last_memory_weight": None} if model.last_memory_weight is None else {})
    data = DataSettings.model_fields.keys() | SelectionSettings.model_fields.keys()
    same_data = all(getattr(old, name) == getattr(settings, name) for name in data - {"device", "clstm_box"})
    return folder / name if same_data and vars(model) == vars(type(model)(**recipe)) else None
