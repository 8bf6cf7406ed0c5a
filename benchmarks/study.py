"""`make study` here and in another checkout, one after the other: `python benchmarks/study.py FOLDER LABEL`.

Both start from nothing, with this Python. The run made here is left in runs/quick.
"""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from run import record, timed

COMMAND = [sys.executable, "-c", "import sys; from typhoon_utils.cli import main; sys.exit(main())", "run", "quick"]


def study(folder: Path) -> None:
    with TemporaryDirectory() as cache:  # so that compiling is paid for, as on a first run
        environment = os.environ | {"PYTHONPATH": str(folder), "TORCHINDUCTOR_CACHE_DIR": cache}
        subprocess.run(COMMAND, cwd=folder, env=environment, check=True)


if __name__ == "__main__":
    folders, label = [Path(sys.argv[1]).resolve(), Path.cwd()], sys.argv[2]
    if used := [folder for folder in folders if (folder / "runs/quick").exists()]:
        sys.exit(f"Move {used[0] / 'runs/quick'} away first, or the run would resume.")
    (_, baseline_s, _), (_, *cost) = (timed(partial(study, folder)) for folder in folders)
    record("study", [("the profile quick", label, baseline_s, *cost)])
    print(*(pd.read_csv(folder / "runs/quick/tables/leaderboard.csv") for folder in folders), sep="\n")
