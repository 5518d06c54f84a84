"""Checks on the objects of dimod and networkx, so that none of their numbers is lost on the way in."""

from typing import Any

import numpy as np

from hpctherm.errors import InputError

# Nodes carry many numbers that are no fields, such as `block` and `bipartite`, so only these names are suspect.
FIELD_NAMES = {"field", "fields", "h", "bias", "linear", "weight"}


def as_bqm(model: Any) -> Any:
    """Return a binary quadratic model in doubles. With other types, dimod rounds the offset as it changes vartype."""
    import dimod

    if hasattr(model, "is_directed") and hasattr(model, "vartype"):
        terms = [*model.nodes(data=True), *model.edges(data=True)]
        if not all("bias" in attributes for *_, attributes in terms):
            raise InputError("this graph of dimod's lacks a `bias` on some node or edge; pass the BQM itself")
        model = dimod.from_networkx_graph(model)
    if not isinstance(model, dimod.BinaryQuadraticModel):
        raise InputError(
            f"a {type(model).__name__} is not a binary quadratic model; make a dimod.BQM of it, "
            "as dimod.cqm_to_bqm and dimod.make_quadratic do"
        )
    return model if model.dtype == np.float64 else dimod.BinaryQuadraticModel(model, dtype=np.float64)


def refuse_unread_attributes(graph: Any, coupling: str | None, field: str | None) -> None:
    """A default of J = 1 or h = 0 must not stand in for a number that the graph holds under another name."""
    edges = list(graph.edges(data=True))
    for i, j, attributes in edges:
        if coupling is None or coupling in attributes:
            continue
        for name, value in attributes.items():
            if is_number(value):
                raise InputError(
                    f"the edge {(i, j)!r} has {name!r} but no {coupling!r}; use Ising.from_networkx(graph, "
                    f"coupling={name!r}) if that is J in E = -sum J s s (dimod's sign is the opposite), "
                    "or coupling=None for J = 1"
                )
    nodes = list(graph.nodes(data=True))
    for node, attributes in nodes:
        if field is None or field in attributes:
            continue
        for name, value in attributes.items():
            if str(name).lower() in FIELD_NAMES and is_number(value) and float(value):
                raise InputError(
                    f"the node {node!r} has {name!r} but no {field!r}; use Ising.from_networkx(graph, "
                    f"field={name!r}) if that is h in E = -sum h s, or field=None for h = 0"
                )
    for name, default, kind, holders in (coupling, "weight", "edge", edges), (field, "field", "node", nodes):
        if name not in (None, default) and holders and not any(name in attributes for *_, attributes in holders):
            raise InputError(f"no {kind} of the graph has the attribute {name!r}")


def is_number(value: Any) -> bool:
    """Graphs that were read from text may hold their numbers as strings."""
    try:
        float(value)
    except (TypeError, ValueError):
        return False
    return not isinstance(value, bool)
