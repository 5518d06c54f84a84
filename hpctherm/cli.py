"""The command line. Imports wait until a command needs them, so that --help is quick."""

import contextlib
import functools
import io
import json
import os
import re
import signal
import sys
import time
from collections.abc import Callable, Iterator
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hpctherm.runtime import signals

if TYPE_CHECKING:
    from hpctherm.runtime.team import Ranks

CHECK_FAILED = 3
REPORT = re.compile(rb"file,|\s*<!DOCTYPE html>.*<title>hpctherm", re.DOTALL)  # How our tables and pages begin.
PATH = click.Path(path_type=Path)
overrides = click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change a key of the job.")


@contextlib.contextmanager
def ranks(quiet: bool = False) -> Iterator["Ranks"]:
    """Run a command on however many ranks there are, with one voice and one exit code."""
    from hpctherm.errors import HpcthermError
    from hpctherm.runtime.launcher import world
    from hpctherm.runtime.progress import speaking
    from hpctherm.runtime.team import Ranks

    rank = 0
    try:
        with Ranks(world()).together() as team, speaking(rank := team.rank, quiet):
            yield team
    except HpcthermError as error:
        if rank == 0:
            complain(f"error: {error}")
        sys.exit(error.exit_code)
    except MemoryError:
        complain("error: out of memory; any checkpoint is still good")
        sys.exit(1)
    finally:
        drop_unwritable_errors()


def complain(message: str) -> None:
    with contextlib.suppress(OSError):
        click.echo(f"hpctherm: {message}", err=True)


def drop_unwritable_errors() -> None:
    """Python would try to flush them as it exits, and change the exit code to 120."""
    try:
        if sys.stderr:
            sys.stderr.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def duration(text: str) -> float:
    from hpctherm.job.values import seconds

    with contextlib.suppress(ValueError):
        return float(text)
    return seconds(text)


def once(work: Callable[[], Any]) -> None:
    """Work on rank 0 alone, and let all ranks end alike."""
    with ranks() as team:
        team.at_root(work)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="hpctherm")
def main() -> None:
    """Parallel tempering and Wang-Landau sampling. Every command also runs under mpiexec or srun."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A file's name need not be valid in the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")


@main.command()
@click.argument("name", required=False)
def example(name: str | None) -> None:
    """List the shipped jobs, or write one into this folder."""

    def work() -> None:
        from hpctherm.errors import InputError

        files = sorted((resources.files("hpctherm") / "examples").iterdir(), key=lambda each: each.name)
        jobs = {each.name.removesuffix(".toml"): each for each in files if each.name.endswith(".toml")}
        if name is None:
            click.echo(
                "\n".join(f"{key:18}{job.read_text().splitlines()[0].lstrip('# ')}" for key, job in jobs.items())
            )
            return
        if name not in jobs:
            raise InputError(f"there is no example {name!r}; there are: {', '.join(jobs)}")
        wanted = {Path(each.name): each.read_bytes() for each in files if Path(each.name).stem == name}
        with writing():
            for path, content in wanted.items():
                if path.exists() and path.read_bytes() != content:
                    raise InputError(f"{path} exists, and differs from the example; move it away first")
            for path, content in wanted.items():
                path.write_bytes(content)
                click.echo(path)

    once(work)


@main.command()
@click.argument("path", metavar="JOB.toml", type=PATH)
@overrides
def check(path: Path, overrides: tuple[str, ...]) -> None:
    """Validate a job, and say what it needs."""
    from hpctherm.job.reading import read_jobs
    from hpctherm.runtime.build import build_method
    from hpctherm.runtime.changes import flatten
    from hpctherm.runtime.memory import require_room_for_all

    with ranks() as team:
        for job in team.everywhere(lambda: read_jobs(path, overrides)):
            method = team.everywhere(functools.partial(build_method, job, job.seed or 0, team))
            require_room_for_all(method, team)
            plan = method.plan()
            lines = [f"{key} = {json.dumps(value)}" for key, value in flatten(job.resolved()).items()]
            lines += ["", f"model: {method.family.model.describe()}", f"kernel: {plan.kernel}"]
            lines += [f"memory: about {plan.memory / 1e6:,.0f} MB on rank 0, beside the interpreter's 250 MB"]
            lines += [f"ranks: it can use {plan.ranks}", *(f"note: {note}" for note in plan.notes), ""]
            if team.rank == 0:
                click.echo("\n".join(lines))


@main.command()
@click.argument("path", metavar="JOB.toml", type=PATH)
@overrides
@click.option("--quiet", is_flag=True, help="Show no progress.")
def run(path: Path, overrides: tuple[str, ...], quiet: bool) -> None:
    """Run a job, or resume it if its output exists."""
    signals.handle(signals.note)
    began = time.monotonic()
    from hpctherm.job.reading import read_jobs
    from hpctherm.runtime.run import agreed_jobs, execute
    from hpctherm.storage.result import load

    def judge() -> int:
        failed = [(output, check) for output in outputs for check in load(output).checks if not check.passed]
        for output, check in failed:
            complain(f"{output} failed a check: {check.name}: {check.message}")
        return CHECK_FAILED if failed else 0

    with ranks(quiet) as team:
        code, outputs = execute(agreed_jobs(lambda: read_jobs(path, overrides), team), team, began)
        code = code or team.at_root(judge)
    leave(code)


@main.command()
@click.argument("path", metavar="FILE", type=PATH)
@click.option("--format", help="maxcut, ising-plus, ising-minus, qubo, qubo-symmetric or orlib. There is no default.")
@click.option("--maximize", is_flag=True, help="Maximise an objective that the format minimises.")
@click.option("--problem", type=int, help="Which problem of an orlib file, counting from 1.")
@click.option("--target", type=float, help="Stop at this value, in the file's own terms.")
@click.option(
    "--time-limit", type=duration, metavar="TIME", help="Stop after so many seconds, or 10m or 2h; 60 by default."
)
@click.option("--seed", type=int)
@click.option("--output", type=PATH, help="Save to this HDF5 file, and go on from it next time.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of text.")
@click.option("--quiet", is_flag=True, help="Show no progress.")
def solve(
    path: Path,
    format: str | None,
    maximize: bool,
    problem: int | None,
    target: float | None,
    time_limit: float | None,
    seed: int | None,
    output: Path | None,
    as_json: bool,
    quiet: bool,
) -> None:
    """Find the best state of an instance."""
    from hpctherm.runtime.solve import find, read_problem

    with ranks(quiet) as team:
        model = team.everywhere(lambda: read_problem(path, format, maximize, problem))
        signals.handle(signals.note)
        found, code = find(model, target, time_limit, seed, output, team)
        if team.rank == 0 and as_json:
            click.echo(json.dumps(vars(found)))
        elif team.rank == 0:
            verdict = {None: "", True: ", which reaches the target", False: f", which misses the target of {target}"}
            value = f"{found.name} {found.objective:.15g}{verdict[found.reached_target]}"
            click.echo(f"# {value}; {found.seconds:.3g} s, seed {found.seed}")
            click.echo("\n".join(f"{label} {value}" for label, value in found.assignment.items()))
            if sys.stdout.isatty():  # The first line has scrolled away.
                click.echo(f"# {value}")
    leave(code or (CHECK_FAILED if found.reached_target is False else 0))


def leave(code: int) -> None:
    signals.handle(signal.SIG_IGN)  # SLURM repeats its signals, and a late one must not change the exit code.
    sys.exit(code)


@main.command()
@click.argument("paths", metavar="OUT.h5...", type=PATH, nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of text.")
@click.option("--csv", type=PATH, help="Also write a table to this file.")
@click.option(
    "--table",
    type=click.Choice(["results", "thermodynamics", "samples"]),
    help="Which table --csv writes; results by default.",
)
@click.option("--html", type=PATH, help="Also write a page with figures to this file.")
@click.option("--merge", is_flag=True, help="Pool the tempering runs that differ only in their seeds.")
def report(
    paths: tuple[Path, ...], as_json: bool, csv: Path | None, table: str | None, html: Path | None, merge: bool
) -> None:
    """Show results, checks and progress, of a running job too."""
    if table and not csv:
        complain("--table chooses what --csv writes, and does nothing without it")

    def work() -> None:
        from hpctherm.errors import InputError
        from hpctherm.report import merging, tables
        from hpctherm.storage.result import load

        if csv and html and csv.resolve() == html.resolve():
            raise InputError(f"--csv and --html both name {csv}")
        results = [load(path) for path in paths]
        results = merging.merge(results) if merge else results
        with writing(csv, html):
            if csv:
                tables.write_csv(results, csv, table or "results")
            if html:
                from hpctherm.report.page import as_html

                html.write_text(as_html(results), encoding="utf-8", errors="backslashreplace")
        click.echo(tables.as_json(results) if as_json else tables.all_as_text(results))

    once(work)


@main.command()
@click.argument("path", metavar="JOB.toml", type=PATH)
@click.option("--sample", type=click.IntRange(0), help="Which sample, counting from 0; the job's first by default.")
@overrides
def export(path: Path, sample: int | None, overrides: tuple[str, ...]) -> None:
    """Print an Ising model's couplings and fields, in the format ising-minus."""

    def work() -> None:
        from hpctherm.graphs.files.instances import instance_lines
        from hpctherm.job.reading import read_jobs
        from hpctherm.runtime.run import model

        jobs, place = read_jobs(path, overrides), sample or 0
        if sample is not None and getattr(jobs[0].model, "sample", None) is not None:  # It runs only one of them.
            jobs, place = read_jobs(path, [*overrides, f"model.sample={sample}"]), 0
        sys.stdout.writelines(instance_lines(model(jobs), place))

    once(work)


@contextlib.contextmanager
def writing(*targets: Path | None) -> Iterator[None]:
    """Refuse to overwrite anything but a report, and turn a failure to write into one message."""
    from hpctherm.errors import InputError

    try:
        for target in targets:
            if target and target.is_file() and target.stat().st_size:
                with target.open("rb") as file:
                    if not REPORT.match(file.read(1000)):
                        raise InputError(f"{target} exists and is not a report, so it is not overwritten")
        yield
    except OSError as error:
        raise InputError(f"cannot write {error.filename or 'the file'}: {error.strerror}") from None
