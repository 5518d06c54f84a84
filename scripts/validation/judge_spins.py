"""What a tempering run of spins says of itself."""

from validation.spins import Order


def adopt_choices(result, spins):
    """The natural order, and the points along a path, are hpctherm's to choose."""
    kind = str(result.get("order/kind", spins.order.kind))
    if kind in ("uniform", "overlap"):
        spins.order = Order(kind)
    elif kind == "staggered":
        spins.order = Order(kind, result["order/weights"].real.astype(float))
    spins.wave_vectors = result.get("structure_factor/wave_vector")
