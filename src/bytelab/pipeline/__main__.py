"""The steps that the workflow's rules call. Each also runs by hand: `python -m bytelab.pipeline --help`."""

import argparse
import logging
import signal
import subprocess
import sys
from pathlib import Path

from bytelab.config.identity import restore
from bytelab.errors import UserError
from bytelab.files import read_json
from bytelab.pipeline.building import Setting, build_all
from bytelab.pipeline.layout import Layout
from bytelab.store import Store
from bytelab.train import STOP_SIGNALS

log = logging.getLogger("bytelab")


def _side_by_side(count: int) -> int:
    """Run this command once for each share. A warning to stop is passed on, so that every run saves."""
    command = [sys.executable, "-P", "-m", "bytelab.pipeline", *sys.argv[1:], "--share"]
    workers = [subprocess.Popen([*command, str(share)]) for share in range(count)]

    def pass_on(number: int, _: object) -> None:
        for worker in workers:
            worker.send_signal(number)

    for number in STOP_SIGNALS:
        signal.signal(number, pass_on)
    codes = {worker.wait() for worker in workers} - {0}
    return 0 if not codes else 2 if codes == {2} else 1


def _build(task_file: Path, share: int | None, log_file: Path | None) -> int:
    task = read_json(task_file)
    if share is None and len(task["shares"]) > 1:
        return _side_by_side(len(task["shares"]))
    specs = restore(task["specs"])
    setting = Setting(Store(Path(task["store"])), task["device"], task["checkpoint_seconds"])
    failures = build_all([specs[spec_id] for spec_id in task["shares"][share or 0]], setting, log_file)
    return 0 if not failures else 2 if all(isinstance(error, UserError) for error in failures) else 1


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bytelab.pipeline")
    parser.add_argument("step", choices=["build", "analyse", "draw", "report", "partial", "restore"])
    parser.add_argument("path", type=Path, help="a task's file for build, and results/NAME for the others")
    parser.add_argument("study", nargs="?")
    parser.add_argument("--log", type=Path, help="also append the messages to this file")
    parser.add_argument("--share", type=int, help="build only the part of the task that this process of it would")
    arguments = parser.parse_args()
    log.setLevel(logging.INFO)
    log.addHandler(logging.StreamHandler())
    if arguments.log:
        log.addHandler(logging.FileHandler(arguments.log, encoding="utf-8"))
    try:
        if arguments.step == "build":
            return _build(arguments.path, arguments.share, arguments.log)
        from bytelab.pipeline import results

        layout = Layout(arguments.path)
        if arguments.step == "analyse":
            results.collect(layout, arguments.study)
            results.analyse(layout, arguments.study)
        elif arguments.step == "draw":
            results.draw(layout, arguments.study)
        elif arguments.step == "restore":
            log.info("%d records are back in the store.", results.restore(layout))
        elif arguments.step == "partial":
            results.partial(layout)
            log.warning(
                "Some jobs failed: `bytelab status` lists them. %s has what there is.", layout.root / "report.html"
            )
        else:
            results.report(layout)
    except UserError as error:
        log.error("%s", error)
        return 2
    except Exception:
        log.exception("%s failed", arguments.step)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
