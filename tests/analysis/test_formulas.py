"""The formulas that turn means of rows into estimates, against their definitions."""

import numpy as np
import pytest

from hpctherm.analysis.formulas import DERIVED_ROWS, formulas

BETA, SITES = 0.7, 5


def estimate(name, series, in_field):
    def values(row):
        if row in series:
            return series[row]
        sources, function = DERIVED_ROWS[row]
        return function(*map(values, sources))

    formula = formulas(series, "wave vector", in_field)[name]
    return formula.evaluate(BETA, SITES, *(values(row).mean() for row in formula.rows))


@pytest.mark.parametrize("in_field", [False, True])
def test_a_complex_order_is_connected_only_in_a_field(in_field):
    x, y = np.random.default_rng(1).exponential(size=(2, 100))
    total = x + 1j * (x - 3 * y)
    size = np.abs(total - in_field * total.mean())
    expected = {
        "order2": np.mean(size**2) / SITES**2,
        "order_binder": 1 - np.mean(size**4) / (3 * np.mean(size**2) ** 2),
        "order_susceptibility": BETA * (np.mean(size**2) if in_field else size.var()),
    }
    for name, value in expected.items():
        assert estimate(name, {"order_real": total.real, "order_imaginary": total.imag}, in_field) == pytest.approx(
            value
        )


def test_each_wave_has_its_own_mean_taken_out():
    real, imaginary = np.random.default_rng(1).exponential(size=(2, 3, 100))
    series = {"wave": np.mean(real**2 + imaginary**2, axis=0)}
    for wave in range(3):
        series |= {f"wave_real_{wave}": real[wave], f"wave_imaginary_{wave}": imaginary[wave]}
    assert estimate("wave_power", series, in_field=True) == pytest.approx(np.mean(real.var(1) + imaginary.var(1)))
