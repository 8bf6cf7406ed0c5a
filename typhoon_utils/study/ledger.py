"""Whether a folder's results are those of today's settings, inputs and code."""

import ast
import json
import logging
import shutil
import sys
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from typhoon_utils import StudyError
from typhoon_utils.store import FORMAT_VERSION, checksum, fingerprint, write_text
from typhoon_utils.study.inputs import input_files, model_file
from typhoon_utils.study.records import Record, Records
from typhoon_utils.study.settings import PACKAGE, Settings, locate
from typhoon_utils.study.stages import STAGES, needs

log = logging.getLogger(__name__)
CHANGE_NO_RESULT = {"device", "notebooks"}
CODE_WITHOUT_RESULTS = {"cli.py", "live", "downloads", "fetch.py", "runner.py", "report.py", "pages.py", "published.py"}


class Ledger(Records):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings.folder)
        self.settings = settings

    def needs(self, number: int) -> list[int]:
        return needs(number, self.settings)

    def depends_on(self, number: int) -> dict[str, Any]:
        """The settings of this notebook and of those before it. Files count by their content, not by their path."""
        values = self.settings.model_dump(mode="json")
        values |= {name: [digest for _, digest in files] for name, files in self.inputs.items()}
        values["extra_models"] += [model_file(name)[1] for name in self.settings.extra_models]
        names = [name for each in (*self.needs(number), number) for name in STAGES[each].settings.model_fields]
        return {name: values[name] for name in names if name not in CHANGE_NO_RESULT}

    def built_on(self, number: int) -> dict[str, str]:
        return {str(earlier): self.digest(earlier) for earlier in self.needs(number)}

    def outdated(self, number: int) -> str | None:
        """Why the notebook must run again, if it must."""
        return self._differs(number, self.record(number)) or self.stale(number)

    def require(self, number: int) -> None:
        """Check that the notebooks before this one have run."""
        for earlier in self.needs(number):
            self.adopt(earlier)
        if reasons := {earlier: why for earlier in self.needs(number) if (why := self.outdated(earlier))}:
            names, first = ", ".join(STAGES[earlier].name for earlier in reasons), min(reasons)
            raise StudyError(f"Run {names} first, for {self.folder}. {STAGES[first].name}: {reasons[first]}.")

    def adopt(self, number: int) -> None:
        """If the notebook has not run here, copy its results from a run that made them in the same way."""
        for base in map(Records, self.settings.base_folders):
            record = base.record(number)
            if self.record(number) or self._differs(number, record) or base.stale(number):
                continue
            names = [*base.names(number), f"notebooks/{STAGES[number].name}.ipynb"]
            contents = {name: (base.folder / name).read_bytes() for name in names if (base.folder / name).is_file()}
            self.commit(number, record | {"taken_from": base.folder.name}, contents)
            log.info(
                "%s is taken from %s; the setting builds_on = [] would run it afresh", STAGES[number].name, base.folder
            )

    def borrow_checkpoints(self) -> None:
        """A checkpoint is used only by the very training that wrote it, so any may be copied."""
        for path in (path for base in self.settings.base_folders for path in base.glob("checkpoints/[!.]*.npz")):
            if not (target := self.folder / "checkpoints" / path.name).exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, target)

    def new_record(self, number: int) -> Record:
        """All that a notebook is about to read."""
        depends_on = self.depends_on(number)
        return {
            "format_version": FORMAT_VERSION,
            "settings": self.settings.model_dump(mode="json"),
            "depends_on": depends_on,
            "inputs": {name: files for name, files in self.inputs.items() if name in depends_on},
            "built_on": self.built_on(number),
            "code": code_fingerprint(),
        }

    @cached_property
    def inputs(self) -> dict[str, list[list[str]]]:
        """The name and checksum of each file, by the setting that names it. Only a touched file is hashed again."""
        memo_path = self.folder / "state/inputs.json"
        memo = json.loads(memo_path.read_bytes()) if memo_path.exists() else {}
        found: dict[str, list[list[str]]] = {}
        for name, paths in input_files(self.settings).items():
            found[name] = []
            for path in paths:
                status = path.stat()
                stamp = fingerprint(path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
                memo[stamp] = memo.get(stamp) or checksum(path)
                found[name].append([path.name, memo[stamp]])
        write_text(memo_path, json.dumps(memo))
        return found

    def _differs(self, number: int, record: Record) -> str | None:
        if "depends_on" not in record:
            return "an earlier release made its results" if record else "it has not run"
        for name, value in self.depends_on(number).items():
            before = record["depends_on"].get(name, Settings.model_fields[name].default)  # for a newer setting
            if before != value and name in self.inputs:
                return f"the setting {name}, or a file that it names, has changed"
            if before != value:
                return f"it ran with {name} = {before}, not {value}"
        built_on = self.built_on(number)
        for earlier in sorted(built_on.keys() | record["built_on"].keys()):
            if built_on.get(earlier) != record["built_on"].get(earlier):
                return f"it ran on other results of {STAGES[int(earlier)].name}"
        return None


def imported_from_project() -> dict[str, str]:
    """The checksums of the user's own Python files that this process has imported, by their path in the project."""
    project, not_theirs = locate(".").resolve(), {PACKAGE, Path(sys.prefix).resolve(), Path(sys.base_prefix).resolve()}
    files = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    paths = {Path(file).resolve() for file in files if file and "site-packages" not in file}
    return {
        str(path.relative_to(project)): checksum(path)
        for path in sorted(paths)
        if project in path.parents and not_theirs.isdisjoint(path.parents) and path.is_file()
    }


@cache
def code_fingerprint() -> str:
    """Of the code that results depend on, without its comments and layout."""
    paths = [
        path
        for path in sorted(PACKAGE.rglob("*.py"))
        if CODE_WITHOUT_RESULTS.isdisjoint(path.relative_to(PACKAGE).parts)
    ]
    return fingerprint(*(ast.unparse(ast.parse(path.read_bytes())) for path in paths))
