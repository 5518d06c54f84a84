"""What may change in a job between two of its starts."""

import json
from typing import Any

import numpy as np

from hpctherm.core.entries import Entries
from hpctherm.core.method import Method

LENGTHS = "tempering.sweeps", "wang_landau.steps"
# These show in the results.
REQUESTS = {
    *LENGTHS,
    *("tempering.max_sweeps", "tempering.target_error"),
    *("wang_landau.target_error", "wang_landau.temperatures", "target"),
}
# Files are compared by their content, and samples by their keys.
FREE = REQUESTS | {
    *("output", "checkpoint.every", "checkpoint.wall_time", "checkpoint.pieces"),
    *("model.path", "model.samples", "measure.function"),
}


def flatten(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def is_staged(flat: dict[str, Any]) -> bool:
    return flat.get("tempering.sweeps") == "auto" or "tempering.target_error" in flat


def stored_keys(entries: Entries) -> np.ndarray:
    return entries["model/sample_keys"].values if "model/sample_keys" in entries else np.zeros(0, np.uint64)


def differences(entries: Entries, attributes: dict[str, Any], settings: dict[str, Any], method: Method) -> list[str]:
    """Say why a job cannot go on from an output."""
    old, new = flatten(json.loads(attributes["job"])), flatten(settings)
    for key in flatten({method.name: method.choices()}).keys() - new.keys():
        old.pop(key, None)  # What the first start chose stays.
    free = FREE if is_staged(old) == is_staged(new) else FREE - {"tempering.sweeps", "tempering.target_error"}
    found = [
        f"{key} was {json.dumps(old.get(key, 'not set'))} and is now {json.dumps(new.get(key, 'not set'))}"
        for key in sorted(old.keys() | new.keys())
        if old.get(key) != new.get(key) and key not in free
    ]
    if found:
        return found
    had, keys = stored_keys(entries), method.family.model.sample_keys()
    if len(had) != len(keys) and (obstacle := why_not_grow(len(had), len(keys), new)):
        return [f"it has {max(len(had), 1):,} samples, and the job {max(len(keys), 1):,}: {obstacle}"]
    fingerprint = method.fingerprint()
    if attributes["format_version"] == 1:  # It has only the first part.
        fingerprint = fingerprint.partition("-")[0]
    if attributes["fingerprint"] == fingerprint and np.array_equal(had, keys[: len(had)]):
        return []
    suspect = f"the content of the model ({new.get('model.path', 'its couplings or fields')})"
    if function := new.get("measure.function", old.get("measure.function")):
        suspect += f", or what measure.function ({function}) returns,"
    rule = " (new samples must come after the old ones, and join no further pairs of sites)"
    return [f"{suspect} has changed" + rule * (len(keys) > len(had))]


def why_not_grow(had: int, samples: int, flat: dict[str, Any]) -> str:
    if samples < had:
        return "samples cannot be taken out"
    if had < 2:
        return "a run of one sample keeps other statistics than one of many, and so cannot grow"
    return "saved configurations must hold all samples" if "tempering.save_every" in flat else ""
