"""The HTML report: a front page and one page a notebook, with no scripts and nothing to download."""

import io
import json
import logging
from pathlib import Path
from typing import Any

from PIL import Image
from pygments.formatters import HtmlFormatter

from typhoon_utils import StudyError
from typhoon_utils.owned import OwnedFolder
from typhoon_utils.store import FORMAT_VERSION, checksum, run_folder
from typhoon_utils.study.pages import figure_html, notebook_body
from typhoon_utils.study.published import FORECASTS, packed_forecasts
from typhoon_utils.study.records import Records
from typhoon_utils.study.settings import Settings
from typhoon_utils.study.stages import STAGES
from typhoon_utils.study.tables import TEMPLATES, table_html
from typhoon_utils.tracks.stored import read_stored

log = logging.getLogger(__name__)
PRIVATE_SETTINGS = {"out", "dask_scheduler", "profile_file", "builds_on"}  # a report gets shared
# These are shown without their folders.
FILE_SETTINGS = {"tracks", "fields", "real_time_fixes", "guidance", "extra_forecasts", "extra_models"}
MOST_ROWS = 60
TUNED_SEASON = 2016  # the pretraining was designed on this season's ERA5 fields, in the West Pacific


def write_report(folder: str | Path) -> Path:
    """The report of the notebooks that have finished in the folder, by any means, and are not outdated."""
    records = Records(run_folder(folder))
    pages = _pages(records, _current(records))
    records.files().replace(pages, obsolete=[f"report/{stage.name}.html" for stage in STAGES.values()])
    return records.folder / "report/index.html"


def publish(folder: Path, destination: Path, *, tables_only: bool = False) -> Path:
    """Copy a run's tables, forecasts, manifest, report and figures, in place of those that were published there."""
    if folder.resolve() == destination.resolve():
        raise StudyError(f"{folder} is the published copy: name the run's folder, such as runs/{folder.name}.")
    records, published = Records(folder), OwnedFolder(destination)
    if not published.written and (destination / "manifest.json").exists():
        raise StudyError(
            f"{destination} has no record of which files in it are yours: move it away, and publish again."
        )
    numbers = _current(records)
    names = [name for number in numbers for name in records.names(number)]
    contents = {name: (folder / name).read_bytes() for name in names if name.startswith(("tables/", "figures/"))}
    contents |= {name: _in_256_colours(content) for name, content in contents.items() if name.endswith(".png")}
    contents |= _pages(records, numbers)
    if tables_only:
        contents = {name: content for name, content in contents.items() if not name.startswith(("report/", "figures/"))}
    if models := [Path(name).stem for name in names if name.startswith("forecasts/")]:
        contents[FORECASTS] = packed_forecasts(folder, models)
    published.replace(contents, obsolete=published.written)
    return destination / ("tables" if tables_only else "report/index.html")


def scores_tuned_season(settings: Settings) -> bool:
    """Whether the run scores pretrained ConvLSTMs on the season that chose their recipe."""
    first, last = settings.test_seasons
    return settings.pretrains and settings.basin == "WP" and first <= TUNED_SEASON <= last


def _in_256_colours(png: bytes) -> bytes:
    """A third of the size, for a folder that is kept in git. The PDFs keep every colour."""
    Image.open(io.BytesIO(png)).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(
        file := io.BytesIO(), "png"
    )
    return file.getvalue()


def _current(records: Records) -> list[int]:
    reasons = {number: records.stale(number) for number in STAGES if records.record(number)}
    for number, why in reasons.items():
        if why:
            log.warning("%s is left out of the report: %s.", STAGES[number].name, why)
    if all(reasons.values()):
        raise StudyError(f"{records.folder} holds no finished notebook: run the study first.")
    return [number for number, why in reasons.items() if not why]


def _pages(records: Records, numbers: list[int]) -> dict[str, bytes]:
    folder, manifest = records.folder, _manifest(records, numbers)
    finished = [(STAGES[number], records.record(number)) for number in numbers]
    stages = [stage for stage, _ in finished]
    captions = {name: caption for _, record in finished for name, caption in record["captions"].items()}

    figures = {name: caption for _, record in finished for name, caption in record["figures"].items()}
    stored = {name for number in numbers for name in records.names(number)}
    needs_caveat = 5 in numbers and scores_tuned_season(records.settings_of(numbers))  # 05 fits the ConvLSTMs

    def table(name: str) -> str:
        files = {"CSV": f"tables/{name}.csv", "LaTeX": f"tables/{name}.tex"}
        links = {label: f"../{file}" for label, file in files.items() if file in stored or label == "CSV"}
        return table_html(read_stored(folder / files["CSV"]), captions[name], rows=MOST_ROWS, links=links)

    def rendered(template: str, **values: Any) -> bytes:
        shared = {"stages": stages, "profile": manifest["settings"]["profile"], "table": table}
        shared["figure"] = lambda name: figure_html(name, figures)
        shared["scores_tuned_season"] = needs_caveat
        code_css = HtmlFormatter().get_style_defs(".highlight")
        return TEMPLATES.get_template(template).render(shared, code_css=code_css, **values).encode()

    pages = {"manifest.json": json.dumps(manifest, indent=1).encode() + b"\n"}
    for stage, record in finished:
        executed, name = folder / f"notebooks/{stage.name}.ipynb", f"report/{stage.name}.html"
        if "page" in record and executed.is_file() and checksum(executed) == record["page"][1]:
            with_images = not records.settings_of([max(numbers)]).leaves_out_images
            body = notebook_body(executed, figures, [other.name for other in stages], with_images=with_images)
            pages[name] = rendered("page.html", current=stage, body=body)
        else:  # the executed notebook is elsewhere, or no longer as it ran
            lengths = {table: len(read_stored(folder / f"tables/{table}.csv")) for table in record["captions"]}
            linked = [table for table, rows in lengths.items() if not 0 < rows <= MOST_ROWS]
            pages[name] = rendered("results.html", current=stage, record=record, linked=linked)
    front = rendered("index.html", pages=finished, captions=captions, manifest=manifest)
    return pages | {"report/index.html": front}


def _manifest(records: Records, numbers: list[int]) -> dict[str, Any]:
    finished = {STAGES[number].name: records.record(number) for number in numbers}
    settings: dict[str, Any] = records.settings_of(numbers).model_dump(mode="json", exclude=PRIVATE_SETTINGS) | {
        "notebooks": numbers
    }
    for name in settings.keys() & FILE_SETTINGS:
        paths = settings[name]
        settings[name] = Path(paths).name if isinstance(paths, str) else [Path(path).name for path in paths]
    inputs = {
        tuple(file): None for record in finished.values() for files in record["inputs"].values() for file in files
    }
    return {
        "format_version": FORMAT_VERSION,
        "settings": settings,
        "device": max(record["device"] for record in finished.values()),  # cuda, if any notebook used it
        "versions": records.record(numbers[-1])["versions"],
        "inputs": [{"file": file, "sha256": digest} for file, digest in inputs],
        "seconds": {name: record["seconds"] for name, record in finished.items()},
        "workers": max(record.get("workers", 1) for record in finished.values()),
        "taken_from": {name: record["taken_from"] for name, record in finished.items() if "taken_from" in record},
    }
