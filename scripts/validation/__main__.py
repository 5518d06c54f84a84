"""The command line."""

import itertools
import secrets
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import replace
from pathlib import Path

import click
from tqdm import tqdm

from validation import false_alarms, summary
from validation.jobs import FAMILIES, METHODS, ONLY_TEMPERED, Job
from validation.running import run_jobs

ROOT = Path(__file__).parents[2]


def whole_numbers(context, parameter, text):
    return text and [click.IntRange(0).convert(part, parameter, context) for part in text.split(",")]


def describe(job, outcome, keep):
    care = "default lengths" if job.is_sensible else "careless"
    lines = [f"FAILURE in job {job.number} ({job.family}, {job.method}, {care})"]
    lines += [f"  {name}: {message}" for name, message in outcome.failures]
    job = replace(job)  # What is drawn for it is then freed with the copy.
    try:
        lines += [f"  Saved as {job.write(keep / job.name)}", textwrap.indent(job.text, "    ")]
    except Exception as error:  # Drawing it may be what crashed.
        lines.append(f"  The job could not be saved: {error}")
    return "\n".join(lines)


def run_long_tests(processes):
    command = [sys.executable, "-m", "pytest", "-m", "long", f"--numprocesses={processes}", "--dist=worksteal"]
    return subprocess.run(command, cwd=ROOT).returncode


@click.command()
@click.option("--seed", type=click.IntRange(0), help="By default one is drawn, and printed.")
@click.option("--systems-seed", type=click.IntRange(0), help="Of the pool of general systems; --seed by default.")
@click.option("--jobs", "count", type=click.IntRange(1), default=2000, show_default=True, help="How many to run.")
@click.option("--processes", type=click.IntRange(1), default=1, show_default=True)
@click.option("--only", metavar="K[,K]", callback=whole_numbers, help="Run just the jobs with these numbers.")
@click.option("--family", "families", type=click.Choice(FAMILIES), multiple=True, help="Skip the other families.")
@click.option("--method", type=click.Choice(list(METHODS)), help="Skip the other method.")
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), help="Where failing jobs are saved.")
@click.option("--sound-runs", type=click.IntRange(1), help="Instead, count the false alarms of this many seeds.")
@click.option("--long", "long_tests", is_flag=True, help="Instead, run the long tests, which scripts/test leaves out.")
def main(seed, systems_seed, count, processes, only, families, method, keep, sound_runs, long_tests):
    """Run random small jobs, and hold every estimate against an exact answer."""
    if long_tests:
        sys.exit(run_long_tests(processes))
    if seed is None:
        seed = secrets.randbelow(10**9)
    if systems_seed is None:
        systems_seed = seed
    if sound_runs:
        sys.exit(not false_alarms.are_rare(range(seed, seed + sound_runs), processes))
    if method == "wang_landau" and families and set(families) <= ONLY_TEMPERED:
        raise click.UsageError("these families are only tempered")
    print(f"--seed {seed} --systems-seed {systems_seed}", flush=True)
    drawn = (Job(seed, systems_seed, number) for number in only or itertools.count())
    matching = (job for job in drawn if job.family in (families or FAMILIES) and method in (None, job.method))
    jobs = list(itertools.islice(matching, count))
    if not jobs:
        raise click.UsageError("none of these jobs matches the filters")

    pairs = []
    with tempfile.TemporaryDirectory(prefix="hpctherm-validation-") as scratch:
        outcomes = tqdm(run_jobs(jobs, Path(scratch), processes), total=len(jobs), unit="job", disable=None)
        for outcome, job in zip(outcomes, jobs, strict=True):
            pairs.append((job, outcome))
            if outcome.failures:
                keep = keep or Path(tempfile.mkdtemp(prefix="hpctherm-failures-"))
                tqdm.write(describe(job, outcome, keep))
                sys.stdout.flush()

    for table in summary.estimate_table, summary.family_table, summary.kernel_table, summary.jobs_table:
        print(table(pairs), end="\n\n")
    objections = summary.objections(pairs)
    verdict = "FAILED: " + "; ".join(objections) if objections else "Passed"
    print(f"{verdict} (--seed {seed} --systems-seed {systems_seed})")
    sys.exit(bool(objections))


if __name__ == "__main__":
    main(prog_name="scripts/validate")
