"""Drawing job number K of a seed, and writing its files."""

import json
import tomllib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from validation import draw_ensembles, draw_lattices, draw_sets, draw_settings, draw_spins
from validation.draw_measure import add_measure
from validation.draw_systems import POOL, pooled

METHODS = {"tempering": draw_settings.tempering, "wang_landau": draw_settings.wang_landau}
# Each family's way of drawing a model, and its share of all jobs. General systems have the rest.
SPIN_FAMILIES = {
    "graph": (draw_spins.draw_graph, 0.15),
    "decades": (draw_spins.draw_decades, 0.1),
    "lattice": (draw_lattices.draw_lattice, 0.24),
    "samples": (draw_lattices.draw_samples, 0.11),
    "network": (draw_ensembles.draw_network, 0.07),
    "set": (draw_sets.draw_set, 0.07),
    "large": (draw_spins.draw_large, 0.03),
    "dense": (draw_sets.draw_dense, 0.01),
}
ONLY_TEMPERED = {"samples", "dense"}
FAMILIES = [*SPIN_FAMILIES, *POOL]
SENSIBLE_SHARE = 0.7
TEMPERING_SHARE = 0.55
AUTOMATIC_SHARE = 0.25  # Of the tempering jobs.
GROWN_SHARE = 0.2  # Of those that can grow.
WALL_TIME = "10m"  # A job that hangs then becomes a failure.


def family_shares():
    spins = np.array([share for _, share in SPIN_FAMILIES.values()])
    members = np.array([count for _, count in POOL.values()])
    return np.concatenate([spins, (1 - spins.sum()) * members / members.sum()])


def toml(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {toml(each)}" for key, each in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(value)


@dataclass
class Job:
    """Each part is drawn from a stream of its own, and only when it is asked for."""

    seed: int
    systems_seed: int
    number: int

    def stream(self, purpose):
        return np.random.default_rng([self.seed, self.number, *purpose.encode()])

    @property
    def name(self):
        return f"job-{self.number}"

    @cached_property
    def family(self):
        return FAMILIES[self.stream("family").choice(len(FAMILIES), p=family_shares())]

    @cached_property
    def method(self):
        is_tempering = self.family in ONLY_TEMPERED or self.stream("method").random() < TEMPERING_SHARE
        return "tempering" if is_tempering else "wang_landau"

    @cached_property
    def is_sensible(self):
        return bool(self.stream("care").random() < SENSIBLE_SHARE)

    @cached_property
    def subject(self):
        rng = self.stream("model")
        if self.family in SPIN_FAMILIES:
            subject = SPIN_FAMILIES[self.family][0](rng, self.name, may_be_many=self.method == "tempering")
            if self.method == "tempering":
                add_measure(self.stream("measure"), subject, self.name)
            return subject
        return pooled(self.systems_seed, self.family, int(rng.integers(POOL[self.family][1])))

    @cached_property
    def settings(self):
        # Only a sensible job is sure to reach what it must refuse.
        is_sensible = self.is_sensible or self.subject.must_be_refused
        settings = METHODS[self.method](self.stream("settings"), self.subject, is_sensible)
        rng = self.stream("length")
        if self.method == "tempering" and not self.subject.must_be_refused and rng.random() < AUTOMATIC_SHARE:
            return draw_settings.automatic_length(rng, self.subject, settings)
        return settings

    @cached_property
    def first_model(self):
        """The [model] with fewer samples, if the job is run with those first and then grown."""
        rng, table = self.stream("growth"), self.subject.table
        is_listed = isinstance(table.get("path"), list)
        count = len(table["path"]) if is_listed else table.get("samples", 1)
        if count < 3 or "sample" in table or self.subject.in_python or rng.random() >= GROWN_SHARE:
            return None
        first = int(rng.integers(2, count))
        return table | ({"path": table["path"][:first]} if is_listed else {"samples": first})

    @property
    def features(self):
        features = self.subject.features + ["run: grown"] * bool(self.first_model)
        if self.settings.get("sweeps") == "auto":
            features.append("run: target error" if "target_error" in self.settings else "run: automatic length")
        return features

    @property
    def text(self):
        growth = f"# It is first run with model = {toml(self.first_model)}\n" if self.first_model else ""
        return growth + self.text_with(self.subject.table)

    def text_with(self, model):
        lines = [f"seed = {self.stream('run').integers(1 << 31)}", f'checkpoint = {{ wall_time = "{WALL_TIME}" }}']
        for name, table in (
            ("model", model),
            ("measure", self.subject.measure),
            (self.method, self.settings),
        ):
            if table:
                lines += ["", f"[{name}]", *(f"{key} = {toml(value)}" for key, value in table.items())]
        return "\n".join(lines) + "\n"

    def write(self, folder):
        """Write the job file and the files that it names. Return the job file's path."""
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in self.subject.files.items():
            (folder / name).write_text(text)
        path = folder / f"{self.name}.toml"
        path.write_text(self.text)
        return path

    def runnable(self, folder):
        """Return what hpctherm is given: the job file, or for some models the same job as a dictionary."""
        path = self.write(folder)
        if self.subject.in_python is None:
            return path
        job = tomllib.loads(self.text) | {"model": self.subject.in_python}
        if "function" in self.subject.measure:
            job["measure"]["function"] = self.subject.exact.observables
        return job
