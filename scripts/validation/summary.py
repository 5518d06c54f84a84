"""The tables and the verdict on many outcomes."""

import math
from collections import Counter, defaultdict

from tabulate import tabulate

from validation.compare import FAR, WRONG, Tally

MOST_FAR = 0.002  # Of all estimates.
FEWEST_PASSING = 0.9  # Of the jobs with default lengths, so that failing a check is no way out.
TALLY_COLUMNS = ["estimates", "NaN", "RMS z", f"over {FAR}", f"over {WRONG}", "infinite"]
# Words in a run's own name for its kernel, and the column that they stand for. The first that is found counts.
SWEEPS = {"a bit": "bits", "local fields": "dense", "own graph": "own graphs"}
SWEEPS |= {dtype: dtype for dtype in ("int8", "int16", "int32", "float32", "float64")}
MOVES = ["Wolff", "Houdayer"]
EXAMPLES = 12  # Job numbers shown for each kind of failure.


def share(part, whole, digits=0):
    return f"{part / whole:.{digits}%}" if whole else "-"


def tally_cells(tally):
    near = tally.compared - tally.wrong
    rms = f"{math.sqrt(tally.squares / near):.2f}" if near else "-"
    return [tally.compared, tally.nan, rms, share(tally.far, tally.compared, 3), tally.wrong, tally.infinite]


def total(pairs):
    return sum((tally for _, outcome in pairs for tally in outcome.tallies.values()), Tally())


def family_table(pairs):
    groups = defaultdict(list)
    for job, outcome in pairs:
        groups[f"{job.family} {job.method}"].append((job, outcome))
    rows = []
    for name, members in [*sorted(groups.items()), ("all", pairs)]:
        sensible = [outcome for job, outcome in members if job.is_sensible]
        checks = Counter(check for outcome in sensible for check in outcome.failed_checks)
        rows.append(
            [
                name,
                len(members),
                round(sum(outcome.seconds for _, outcome in members)),
                share(sum(outcome.passed for _, outcome in members), len(members)),
                share(sum(outcome.passed for outcome in sensible), len(sensible)),
                *tally_cells(total(members)),
                ", ".join(f"{check} {count}" for check, count in checks.most_common()),
            ]
        )
    headers = ["family", "jobs", "seconds", "pass", "default pass", *TALLY_COLUMNS, "checks failed at default lengths"]
    return tabulate(rows, headers, disable_numparse=True)


def estimate_table(pairs):
    tallies = defaultdict(Tally)
    for job, outcome in pairs:
        for name, tally in outcome.tallies.items():
            tallies[job.method, name] += tally
    rows = [[*key, *tally_cells(tally)] for key, tally in sorted(tallies.items())]
    return tabulate(rows, ["method", "estimate", *TALLY_COLUMNS], disable_numparse=True)


def kernel_columns(job, outcome):
    """Return the columns in which a run counts: that of its sweep, and that of any cluster move."""
    if job.method == "wang_landau":
        return ["Wang-Landau"]
    return [next(column for words, column in SWEEPS.items() if words in outcome.kernel)] + [
        move for move in MOVES if move in outcome.kernel
    ]


def kernel_table(pairs):
    """Count the runs of spins that passed their checks and were found right, so that an untried pair shows."""
    counts = defaultdict(Counter)
    for job, outcome in pairs:
        for feature in outcome.features:
            counts[feature].update(kernel_columns(job, outcome) if outcome.passed and not outcome.failures else [])
    columns = [*SWEEPS.values(), *MOVES, "Wang-Landau"]
    rows = [[feature, *(found[column] or "." for column in columns)] for feature, found in sorted(counts.items())]
    return tabulate(rows, ["passing runs", *columns], disable_numparse=True)


def jobs_table(pairs):
    """List the jobs to look at: those with a failure, and those with default lengths that failed a check."""
    numbers = defaultdict(list)
    for job, outcome in pairs:
        for name in dict(outcome.failures):
            numbers[job.method, name].append(job.number)
        for name in outcome.failed_checks if job.is_sensible else ():
            numbers[job.method, f"(check) {name}"].append(job.number)
    rows = [[*key, len(each), ",".join(map(str, each[:EXAMPLES]))] for key, each in sorted(numbers.items())]
    return tabulate(rows, ["method", "failure", "jobs", "the first of them"], disable_numparse=True)


def objections(pairs):
    """Return why the validation fails, if it does."""
    tally = total(pairs)
    sensible = [outcome.passed for job, outcome in pairs if job.is_sensible]
    found = []
    if failing := sum(bool(outcome.failures) for _, outcome in pairs):
        found.append(f"{failing} of {len(pairs)} jobs have failures")
    if tally.far and tally.far >= MOST_FAR * tally.compared:
        found.append(f"{share(tally.far, tally.compared, 2)} of the estimates are {FAR} errors off")
    if sum(sensible) < FEWEST_PASSING * len(sensible):
        found.append(f"only {share(sum(sensible), len(sensible), 1)} of the jobs with default lengths pass")
    return found
