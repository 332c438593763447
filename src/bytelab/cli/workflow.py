"""Commands about configs and their results."""

import json
import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bytelab.cli.output import AsJson, duration, note, print_json, size
from bytelab.errors import UserError

if TYPE_CHECKING:
    from bytelab.pipeline.layout import Layout

SHOWN_FAILURES = 5
Source = Annotated[str, typer.Argument(metavar="[PRESET or FILE]", show_default=False, help="The default is quick.")]


def run(
    words: Annotated[list[str] | None, typer.Argument(metavar="[PRESET or FILE] [-- SNAKEMAKE ARGS]")] = None,
) -> None:
    """Run the workflow in the current folder."""
    from bytelab.cli.display import follow
    from bytelab.config.loading import DEFAULT_PRESET, load_config
    from bytelab.pipeline.launch import launch
    from bytelab.pipeline.project import Project
    from bytelab.pipeline.status import mistakes

    words = words or []
    source = words.pop(0) if words and not words[0].startswith("-") else DEFAULT_PRESET
    project, started = Project(load_config(source)), time.time()
    layout = project.layout
    if code := launch(project, words, partial(follow, project, words)):
        if code > 128:
            note("Stopped. Run the same command again to go on.")
        elif layout.snakemake_log.exists() and layout.snakemake_log.stat().st_mtime >= started:
            if found := mistakes(layout):
                raise UserError("\n".join(found))
            _show_failures(layout)
        raise typer.Exit(code)
    is_a_picture = any(word.startswith(("--dag", "--rulegraph", "--filegraph", "--d3dag")) for word in words)
    if (page := layout.root / "report.html").exists() and not is_a_picture:
        print(page)


def _show_failures(layout: "Layout") -> None:
    from bytelab.pipeline.status import states

    failed = {each.name: each.detail for _, _, notable in states(layout) for each in notable if each.state == "failed"}
    for name, detail in list(failed.items())[:SHOWN_FAILURES]:
        note(f"{name} failed: {detail}")
    if not failed:  # then it was no entry of the store, and only Snakemake knows
        lines = layout.snakemake_log.read_text(errors="replace").splitlines()
        first = next((n for n, line in enumerate(lines) if "Error" in line), len(lines))
        note("\n".join(lines[max(0, first - 10) : first + 10]))
    note(f"Not everything was built. See `bytelab status` and {layout.snakemake_log}, then run the same command again.")


def plan(source: Source = "quick", as_json: AsJson = False) -> None:
    """Show the runs, FLOPs, bytes, disk and time that a config needs."""
    from bytelab.config.loading import load_config
    from bytelab.pipeline.pricing import cost_plan
    from bytelab.pipeline.project import Project
    from bytelab.stats.rounding import counted

    costs = cost_plan(Project(load_config(source)))
    if as_json:
        print_json(costs)
    else:
        for name, each in [*costs["studies"].items(), ("total", costs)]:
            work = f"{each['flops']:.3g} FLOPs, {size(each['bytes'])} read, {size(each['disk_bytes'])} of disk"
            print(f"{name}: {each['runs']:,} runs ({each['done']:,} done), {work}")
            print(f"    about {duration(each['wall_seconds'])} left to do on this machine")
            for row in each.get("grid", []):
                cells = {
                    k: " ".join(f"{x:g}" for x in v) if isinstance(v, list) else v for k, v in row.items() if v != []
                }
                print("   ", "; ".join(f"{k} {v:g}" if isinstance(v, float) else f"{k} {v}" for k, v in cells.items()))
        longest, largest, memory = (costs[key] for key in ("longest_job", "largest_request", "most_memory"))
        if costs["gpu_hours"]:
            print(f"GPU time: about {costs['gpu_hours']:,.1f} hours of an H100")
            gpus, nodes = counted(largest["gpus"], "GPU"), counted(largest["nodes"], "node")
            print(f"largest request: {gpus} on {nodes}, for {largest['name']}")
        print(f"longest job: up to {duration(3600 * longest['hours'])}, for {longest['name']}")
        print(f"most memory on a node: {size(1e6 * memory['memory_mb'])}, for {memory['name']}")
    for warning in costs["warnings"]:
        note(f"warning: {warning}")


def status(
    verify: Annotated[bool, typer.Option("--verify", help="Read every stored file, to find decay.")] = False,
) -> None:
    """Show done, running and failed runs, with progress and each failure's log."""
    from bytelab.pipeline.status import layouts, states

    if not layouts():
        print("Nothing has been run in this folder. Start with `bytelab run`.")
    for layout in layouts():
        print(layout.root)
        for study, counts, notable in states(layout, verify):
            print(f"  {study}: {', '.join(f'{count} {state}' for state, count in sorted(counts.items())) or 'no runs'}")
            for each in notable:
                print("   ", *filter(None, [each.state, each.name, each.detail]))


def report(folder: Annotated[Path, typer.Argument(help="Such as results/reference.")]) -> None:
    """Rebuild a results folder's tables, figures and page from its records, without the corpus."""
    from bytelab.pipeline.layout import Layout
    from bytelab.pipeline.results import rebuild

    if not Layout(folder).config.is_file():
        raise UserError(f"{folder} has no config.json, so it is not a results folder. Give one like results/quick.")
    rebuild(Layout(folder))
    print(folder / "report.html")


def clean(delete: Annotated[bool, typer.Option("--delete", help="Delete what is listed.")] = False) -> None:
    """List what this project has built, and no longer names."""
    from bytelab.pipeline import cleaning

    folders = cleaning.unused()
    total = sum(file.stat().st_size for folder in folders for file in folder.rglob("*") if file.is_file())
    for folder in folders:
        print(folder)
    if delete:
        cleaning.delete(folders)
    hint = " `bytelab clean --delete` deletes them." if folders and not delete else ""
    note(f"{len(folders)} folders, {size(total)}, {'deleted' if delete else 'unused'}.{hint}")


def check(
    file: Annotated[str, typer.Argument(metavar="FILE.py", help="Or the name of a built-in one.")],
    options: Annotated[str, typer.Option(help='As JSON, like {"rate": 0.2}.')] = "{}",
) -> None:
    """Try an intervention or a model family: shapes, gradients, leaks and resuming."""
    try:
        given = dict(json.loads(options))
    except (ValueError, TypeError, RecursionError):
        raise UserError('--options must be a JSON object, like {"rate": 0.2}.') from None
    from bytelab.train.checking import findings, spec_to_check

    _print_findings(file, findings(spec_to_check(file, given)))


def _print_findings(subject: str, findings: Iterable[tuple[str, bool, str]]) -> None:
    failed = []
    for name, passed, finding in findings:
        print(f"{'ok' if passed else 'FAILED':6} {name}: {finding}", flush=True)
        failed += [] if passed else [name]
    if failed:
        raise UserError(f"{subject} failed on {' and '.join(failed)}.")


def doctor(
    words: Annotated[list[str] | None, typer.Argument(metavar="[PRESET or FILE] [-- --profile PROFILE]")] = None,
) -> None:
    """Check that this machine, or with a profile a node of the cluster, can train. The default config is gpu."""
    from bytelab.config.loading import load_config
    from bytelab.files import read_json
    from bytelab.pipeline.launch import launch
    from bytelab.pipeline.project import Project

    words = words or []
    config = load_config(words.pop(0) if words and not words[0].startswith("-") else "gpu")
    if words:
        layout = (project := Project(config)).layout
        (answer := layout.root / "doctor.json").unlink(missing_ok=True)
        if launch(project, ["doctor", *words], lambda _: note("Waiting for the job.")) or not answer.exists():
            raise UserError(f"The job did not end. See {layout.snakemake_log} and {layout.root}/logs/doctor.log.")
        found = read_json(answer)
    else:
        from bytelab.pipeline.doctor import findings

        found = findings(config.training.device, config.training.compile, config.cluster.gpu_memory_gb)
    _print_findings("The check", found)


def schema() -> None:
    """Print the JSON Schema of a config file, for editors."""
    from bytelab.config.loading import file_schema

    print_json(file_schema())
