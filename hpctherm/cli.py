"""The command line. Imports wait until a command needs them, so that --help is quick."""

import contextlib
import json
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
PATH = click.Path(path_type=Path)
overrides = click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change a key of the job.")


@contextlib.contextmanager
def ranks(quiet: bool = False) -> Iterator["Ranks"]:
    """Run a command on however many ranks there are, with one voice and one exit code."""
    from hpctherm.errors import HpcthermError
    from hpctherm.runtime.progress import speaking
    from hpctherm.runtime.team import Ranks, world

    rank = 0
    try:
        with Ranks(world()).together() as team, speaking(rank := team.rank, quiet):
            yield team
    except HpcthermError as error:
        if rank == 0:
            click.echo(f"hpctherm: error: {error}", err=True)
        sys.exit(error.exit_code)


def once(work: Callable[[], Any]) -> None:
    with ranks() as team:
        team.at_root(work)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="hpctherm")
def main() -> None:
    """Parallel tempering and Wang-Landau sampling. Every command also runs under mpiexec or srun."""


@main.command()
@click.argument("name", required=False)
def example(name: str | None) -> None:
    """List the shipped jobs, or write one into this folder."""

    def work() -> None:
        from hpctherm.errors import InputError

        files = sorted((resources.files("hpctherm") / "examples").iterdir(), key=lambda each: each.name)
        jobs = {each.name.removesuffix(".toml"): each for each in files if each.name.endswith(".toml")}
        if name is None:
            click.echo("\n".join(f"{key:16}{job.read_text().splitlines()[0].lstrip('# ')}" for key, job in jobs.items()))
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
    from hpctherm.jobfile import read_job
    from hpctherm.runtime.build import build_method
    from hpctherm.runtime.checkpoints import flatten

    with ranks() as team:
        job = team.everywhere(lambda: read_job(path, overrides))
        method = team.everywhere(lambda: build_method(job, job.seed or 0, team))
        if team.rank == 0:
            plan = method.plan()
            lines = [f"{key} = {json.dumps(value)}" for key, value in flatten(job.resolved()).items()]
            lines += ["", f"model: {method.family.model.describe()}", f"kernel: {plan.kernel}"]
            lines += [f"memory: about {plan.memory / 1e6:,.0f} MB on rank 0, beside the interpreter's 250 MB"]
            lines += [f"ranks: it can use {plan.ranks}", *(f"note: {note}" for note in plan.notes)]
            click.echo("\n".join(lines))


@main.command()
@click.argument("path", metavar="JOB.toml", type=PATH)
@overrides
@click.option("--quiet", is_flag=True, help="Show no progress.")
def run(path: Path, overrides: tuple[str, ...], quiet: bool) -> None:
    """Run a job, or resume it if its output exists."""
    signals.handle(signals.note)
    began = time.monotonic()
    from hpctherm.jobfile import read_job
    from hpctherm.runtime.run import execute
    from hpctherm.storage.result import load

    def judge() -> int:
        failed = [check for check in load(output).checks if not check.passed]
        for check in failed:
            click.echo(f"hpctherm: check failed: {check.name}: {check.message}", err=True)
        return CHECK_FAILED if failed else 0

    with ranks(quiet) as team:
        job = team.everywhere(lambda: read_job(path, overrides))
        output = job.output or path.with_suffix(".h5")
        code = execute(job, output, team, began) or team.at_root(judge)
    leave(code)


def leave(code: int) -> None:
    signals.handle(signal.SIG_IGN)  # SLURM repeats its signals, and a late one must not change the exit code.
    sys.exit(code)


@main.command()
@click.argument("paths", metavar="OUT.h5...", type=PATH, nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of text.")
@click.option("--csv", type=PATH, help="Also write a table to this file.")
@click.option("--table", type=click.Choice(["results", "thermodynamics", "samples"]), default="results", help="Which table --csv writes.")
def report(paths: tuple[Path, ...], as_json: bool, csv: Path | None, table: str) -> None:
    """Show results, checks and progress, of a running job too."""

    def work() -> None:
        from hpctherm.report import tables
        from hpctherm.storage.result import load

        results = [load(path) for path in paths]
        with writing(csv):
            if csv:
                tables.write_csv(results, csv, table)
        click.echo(tables.as_json(results) if as_json else "\n\n\n".join(map(tables.as_text, results)))

    once(work)


@contextlib.contextmanager
def writing(*targets: Path | None) -> Iterator[None]:
    from hpctherm.errors import InputError

    try:
        for target in targets:
            if target and target.is_file():
                with target.open("rb") as file:
                    if file.read(15) == b"hpctherm format":
                        raise InputError(f"{target} holds a run, which this would overwrite")
        yield
    except OSError as error:
        raise InputError(f"cannot write {error.filename or 'the file'}: {error.strerror}") from None
