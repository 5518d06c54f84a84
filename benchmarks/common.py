"""What the benchmarks share."""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# Every code gets one core.
os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"], "1"))

from tabulate import tabulate

import hpctherm

BIN = Path(sys.executable).parent


def heading(title):
    info = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    fields = [re.search(rf"^{key}\s*: (.*)", info, re.MULTILINE) for key in ("model name", "cpu family")]
    name = ", family ".join(field[1] for field in fields if field) or platform.processor()
    print(f"# {title}\n\n{name}; code for {os.environ.get('NUMBA_CPU_NAME', 'this processor')}\n", flush=True)


def main(title, *parts):
    """Run the parts that the command line names, or all."""
    parser, by_name = argparse.ArgumentParser(), {part.__name__: part for part in parts}
    parser.add_argument("part", nargs="?", choices=by_name)
    chosen = parser.parse_args().part
    heading(title)
    for part in [by_name[chosen]] if chosen else parts:
        part()


def show(rows, *headers, text=False):
    print(tabulate(rows, headers, tablefmt="github", floatfmt=".3g", disable_numparse=text), end="\n\n", flush=True)


def timed(work, *arguments, **options):
    began = time.perf_counter()
    value = work(*arguments, **options)
    return time.perf_counter() - began, value


def lattice(*shape, couplings="ferro", **more):
    return {"kind": "lattice", "shape": shape, "couplings": couplings, **more}


def run(model, seed=1, **sections):
    return hpctherm.run({"seed": seed, "model": model, **sections}, quiet=True)


def data_file(name):
    if "HPCTHERM_DATA" not in os.environ:
        sys.exit("skipped: HPCTHERM_DATA does not name the folder of public instances")
    return Path(os.environ["HPCTHERM_DATA"]) / name


def on_ranks(ranks, job):
    """Return the seconds that `run` takes under mpiexec, after a short run has loaded the kernels, and its result."""
    with tempfile.TemporaryDirectory() as folder:
        job = {"seed": 1, "output": f"{folder}/run.h5"} | job
        command = [BIN / "mpiexec", "-n", str(ranks), sys.executable, __file__, json.dumps(job)]
        seconds = subprocess.run(
            command, check=True, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL, text=True
        ).stdout
        return float(seconds.split()[0]), hpctherm.load(job["output"])


def shortened(job):
    short = {"tempering": {"sweeps": 20, "warmup": 400}, "wang_landau": {"steps": 1e6}}
    return {key: value | short[key] if key in short else value for key, value in job.items() if key != "output"}


if __name__ == "__main__":
    job = json.loads(sys.argv[1])
    hpctherm.run(shortened(job), quiet=True)
    sys.stdout.write(f"{timed(hpctherm.run, job, quiet=True)[0]}\n")  # One write, as ranks share the pipe.
