"""Running jobs, each to an outcome, in worker processes that may die."""

import contextlib
import io
import multiprocessing
import shutil
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field, replace

import numpy as np

import hpctherm
from validation import judge_spins, judge_tempering, judge_wang_landau
from validation.compare import Comparison, check_best
from validation.spins import Spins

JUDGES = {"tempering": judge_tempering.judge, "wang_landau": judge_wang_landau.judge}


@dataclass
class Outcome:
    number: int
    passed: bool = False  # Whether the run passed its own checks, or was rightly refused.
    failed_checks: list = field(default_factory=list)
    tallies: dict = field(default_factory=dict)  # By the name of the estimate.
    failures: list = field(default_factory=list)  # Pairs of a name and a message.
    seconds: float = 0.0
    kernel: str = ""
    features: list = field(default_factory=list)  # Of a model of spins.


def judge(job, result, model=None):
    comparison = Comparison(result.passed)
    if model:
        judge_spins.check_export(comparison, model, job.subject.exact, job.stream("export"))
    if result.status == "finished":
        # Curves are also asked for where they must be NaN, and the warnings of that would bury the failures.
        with np.errstate(all="ignore"), contextlib.redirect_stderr(io.StringIO()):
            check_best(comparison, result, job.subject.exact)
            if job.method == "tempering" and isinstance(job.subject.exact, Spins):
                judge_spins.check_description(comparison, result, job)
            JUDGES[job.method](comparison, result, job, job.stream("curves"))
    else:
        comparison.fail("run", f"is {result.status}, not finished")
    failed_checks = [check.name for check in result.checks if not check.passed]
    outcome = Outcome(job.number, result.passed, failed_checks, dict(comparison.tallies), comparison.failures)
    outcome.kernel, outcome.features = result.attributes["kernel"], job.features if model else []
    if "order/kind" in result:
        outcome.features = [*outcome.features, f"order: {result['order/kind']}"]
    return outcome


def attempt(job, folder):
    runnable = job.runnable(folder)
    try:
        if job.first_model:
            runnable.write_text(job.text_with(job.first_model))
            hpctherm.run(runnable, quiet=True)
            job.write(folder)
        result = hpctherm.run(runnable, quiet=True)
    except hpctherm.HpcthermError as error:
        if job.subject.must_be_refused:
            return Outcome(job.number, passed=True)
        return Outcome(job.number, failures=[("refusal", str(error))])
    if job.subject.must_be_refused:
        return Outcome(job.number, failures=[("no refusal", "the energy is NaN in a region, yet the run went on")])
    return judge(job, result, hpctherm.model(runnable) if isinstance(job.subject.exact, Spins) else None)


def run_job(job, scratch):
    job = replace(job)  # What is drawn for it is then freed with the copy.
    folder = scratch / job.name
    started = time.process_time()
    try:
        outcome = attempt(job, folder)
    except Exception:
        outcome = Outcome(job.number, failures=[("crash", traceback.format_exc(limit=-4))])
    shutil.rmtree(folder, ignore_errors=True)
    outcome.seconds = time.process_time() - started
    return outcome


def run_jobs(jobs, scratch, processes):
    """Yield the outcomes in order. If a worker dies, the next job runs alone, to tell whether it was the cause."""
    done = 0
    is_alone = False
    while done < len(jobs):
        batch = jobs[done : done + 1] if is_alone else jobs[done:]
        pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"))
        try:
            for outcome in pool.map(run_job, batch, [scratch] * len(batch)):
                done += 1
                yield outcome
            is_alone = False
        except BrokenProcessPool:
            if is_alone:
                yield Outcome(jobs[done].number, failures=[("crash", "the process died")])
                done += 1
            is_alone = not is_alone
            for job in batch:  # Half an output would be resumed.
                shutil.rmtree(scratch / job.name, ignore_errors=True)
        finally:
            pool.shutdown(cancel_futures=True)
