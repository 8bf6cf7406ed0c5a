"""The `typhoon` command. Tables go to standard output, messages to standard error.

Each command imports what it needs when it runs, so that `--help` is instant.
"""

import argparse
import errno
import logging
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typhoon_utils import StudyError, __version__

if TYPE_CHECKING:
    from pandas import DataFrame

    from typhoon_utils.study.settings import Settings


def _settings(arguments: argparse.Namespace) -> "Settings":
    from typhoon_utils.study.settings import load_settings

    overrides = {name: None if value in ("None", "null") else value for name, value in arguments.parameter}
    if "profile" in overrides:
        raise StudyError("Name the profile first, as in `typhoon run full`.")
    return load_settings(
        arguments.profile, arguments.notebooks, **overrides | ({"out": arguments.out} if arguments.out else {})
    )


def _print_table(table: "DataFrame") -> None:
    from typhoon_utils.tracks.spreadsheet import csv_text

    sys.stdout.buffer.write(csv_text(table).encode())


def _run(arguments: argparse.Namespace) -> None:
    settings = _settings(arguments)

    from typhoon_utils.study.published import likeness
    from typhoon_utils.study.runner import run_study

    print(run_study(settings, notebooks=arguments.notebooks) if arguments.notebooks else run_study(settings))
    if sentence := likeness(settings.folder, settings.profile):
        print(sentence, file=sys.stderr)


def _notebooks(arguments: argparse.Namespace) -> None:
    from typhoon_utils.study.runner import copy_notebooks

    copy_notebooks(arguments.folder)


def _report(arguments: argparse.Namespace) -> None:
    from typhoon_utils.study.report import write_report

    print(write_report(arguments.folder))


def _publish(arguments: argparse.Namespace) -> None:
    from typhoon_utils.store import locate, run_folder
    from typhoon_utils.study.report import publish

    destination = locate("reports") / arguments.folder.resolve().name
    print(publish(run_folder(arguments.folder), destination, tables_only=arguments.tables_only))


def _compare(arguments: argparse.Namespace) -> None:
    from typhoon_utils.study.published import compare

    _print_table(compare(arguments.folders))


def _tracks(arguments: argparse.Namespace) -> None:
    from typhoon_utils.tracks.read import read_tracks

    _print_table(read_tracks(*arguments.paths, read_as=arguments.read_as))


def _fields(arguments: argparse.Namespace) -> None:
    from typhoon_utils.fields.archive import inventory
    from typhoon_utils.fields.era5 import Era5Fields

    _print_table(inventory(Era5Fields(*arguments.paths).layers))


def _forecast(arguments: argparse.Namespace) -> None:
    from typhoon_utils.live.forecast import forecast_storm
    from typhoon_utils.live.inputs import PARAMETERS, with_flags

    if arguments.every_fix and (arguments.out or arguments.place or arguments.truth):
        raise StudyError("--out, --place and --truth are for one forecast: leave out --every-fix.")
    try:
        forecast = forecast_storm(arguments.paths, **{name: getattr(arguments, name) for name in PARAMETERS})
    except StudyError as error:
        raise StudyError(with_flags(str(error))) from None
    if not arguments.every_fix:
        print(forecast.summary(now=arguments.at), file=sys.stderr)
    if arguments.out:
        forecast.save(arguments.out)
    _print_table(forecast.table)


def _verify(arguments: argparse.Namespace) -> None:
    from typhoon_utils.scorecard import scorecard
    from typhoon_utils.tracks.guidance import read_guidance
    from typhoon_utils.tracks.read import read_tracks

    choices = {name: getattr(arguments, name) for name in ("models", "baseline", "shift_late", "each_case")}
    truth = read_tracks(*arguments.truth, read_as=arguments.read_as)
    _print_table(scorecard(read_guidance(*arguments.paths), truth, **choices))


def _fetch(arguments: argparse.Namespace) -> None:
    if arguments.profile == "current":
        import pandas as pd

        from typhoon_utils.downloads.current import fetch_current

        now = pd.Timestamp.now("UTC").tz_localize(None)
        options = {"dry_run": arguments.dry_run, "weather_lab": arguments.weather_lab}
        return _print_table(fetch_current("data/current", now, **options))
    if arguments.weather_lab:
        raise StudyError("--weather-lab is for `typhoon fetch current`: leave it out.")
    from typhoon_utils.study.fetch import fetch

    _print_table(fetch(_settings(arguments), source=arguments.source, also=arguments.also, dry_run=arguments.dry_run))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="typhoon", description="A study of typhoon track forecasting.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    run = commands.add_parser("run", help="execute the notebooks and export the report")
    run.add_argument("profile", nargs="?", default="quick", help="a profile's name or a YAML file (default: quick)")
    run.add_argument(
        "-p", "--parameter", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"), help="change a setting"
    )
    run.add_argument("--out", metavar="DIR", help="the run's folder (default: runs/PROFILE)")
    run.add_argument("--notebooks", type=Path, metavar="DIR", help="execute your edited copies of the notebooks")
    run.set_defaults(command=_run)

    notebooks = commands.add_parser("notebooks", help="copy the notebooks and profiles out, to edit them")
    notebooks.add_argument("folder", nargs="?", type=Path, default=Path("notebooks"), metavar="DIR")
    notebooks.set_defaults(command=_notebooks)

    report = commands.add_parser("report", help="make the report of whatever has run in a folder")
    report.add_argument("folder", type=Path, help="the run's folder")
    report.set_defaults(command=_report)

    publish = commands.add_parser("publish", help="copy a run's report, tables and forecasts to reports/")
    publish.add_argument("folder", type=Path, help="the run's folder")
    publish.add_argument("--tables-only", action="store_true", help="leave out the report and its figures")
    publish.set_defaults(command=_publish)

    compare = commands.add_parser("compare", help="print each model's paired differences between runs")
    compare.add_argument("folders", nargs="+", metavar="RUN", help="runs or published ones; the first is the baseline")
    compare.set_defaults(command=_compare)

    tracks = commands.add_parser("tracks", help="print the track table: every fix read")
    tracks.add_argument("paths", nargs="+", type=Path, metavar="FILE", help="track files, folders or zips")
    tracks.set_defaults(command=_tracks)

    fields = commands.add_parser("fields", help="print the variables, levels, area and times found")
    fields.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="netCDF, GRIB, zarr, folders or zips")
    fields.set_defaults(command=_fields)

    forecast = commands.add_parser("forecast", help="print a storm's forecast table to 120 h")
    forecast.add_argument("paths", nargs="+", type=Path, metavar="FILE", help="track files or folders, or data/current")
    forecast.add_argument("--storm", metavar="S", help="an id or a name, where there are several")
    forecast.add_argument("--at", metavar="TIME", help="use nothing later than this (default: the latest fix)")
    forecast.add_argument("--every-fix", action="store_true", help="forecast from every usable fix")
    several: dict[str, Any] = {"type": Path, "action": "append", "default": []}
    forecast.add_argument("--fields", metavar="PATH", help="ERA5 or ECMWF open data; adds steernet-fields", **several)
    forecast.add_argument("--guidance", metavar="FILE", help="a forecast table or a-deck; adds the blend", **several)
    forecast.add_argument("--place", action="append", help="a city, LAT,LON or NAME=LAT,LON; may be repeated")
    forecast.add_argument("--zone", default="UTC", help="of the clock times shown, such as Asia/Taipei or +8")
    forecast.add_argument("--truth", metavar="FILE", help="draw the track that happened", **several)
    forecast._negative_number_matcher = re.compile(r"-\d")  # or a southern place would be taken for an option
    forecast.add_argument("--run", metavar="DIR", help="use a study run's models, not the shipped weights")
    forecast.add_argument("--model", default="steernet", help="which of them, such as convlstm3 or clstm")
    forecast.add_argument("--code", metavar="FILE", help="the Python file of your model's class, if it has moved")
    forecast.add_argument("--out", type=Path, metavar="DIR", help="also write maps, GeoJSON and an a-deck there")
    forecast.set_defaults(command=_forecast)

    verify = commands.add_parser("verify", help="print the error table of forecasts, on the cases that they share")
    verify.add_argument("paths", nargs="+", type=Path, metavar="FORECASTS", help="files or folders of forecasts")
    verify.add_argument("--truth", metavar="FILE", required=True, help="the tracks that happened", **several)
    verify.add_argument("--models", nargs="+", default=[], metavar="MODEL", help="score exactly these")
    verify.add_argument("--baseline", metavar="MODEL", help="also give each model's skill against this one")
    verify.add_argument(
        "--shift-late", nargs="*", metavar="MODEL", help="score late models, and any named, from when they had arrived"
    )
    verify.add_argument("--each-case", action="store_true", help="print a row for each model, start and lead")
    verify.set_defaults(command=_verify)

    for reader in (tracks, forecast, verify):
        example = 'how to read a typed track file, as in "zone=UTC+8, wind=m/s, lat=Y"'
        reader.add_argument("--read-as", default="", metavar="TEXT", help=example)

    fetch = commands.add_parser("fetch", help="download the tracks and fields that a profile needs")
    fetch.add_argument("profile", help="a profile's name, a YAML file, or `current` for today's storms")
    fetch.add_argument(
        "-p", "--parameter", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"), help="change a setting"
    )
    fetch.add_argument("--source", choices=["cds", "arco"], default="cds", help="of ERA5; arco needs no account")
    fetch.add_argument("--also", nargs="+", default=[], metavar="VARIABLE", help="more variables, such as z500 u850")
    fetch.add_argument("--weather-lab", action="store_true", help="with `current`, also Weather Lab, under its terms")
    fetch.add_argument("--dry-run", action="store_true", help="only print the requests and their size")
    fetch.set_defaults(command=_fetch, out=None, notebooks=None)
    return parser


def main(argv: list[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("typhoon_utils").setLevel(logging.INFO)
    try:
        arguments.command(arguments)
    except BrokenPipeError:  # as after `| head`
        return 141
    except (StudyError, OSError) as error:
        full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        advice = ". Make room, and the same command resumes." if full else ""
        print(f"typhoon: {error}{advice}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("typhoon: interrupted; the same command resumes.", file=sys.stderr)
        return 130
    return 0
