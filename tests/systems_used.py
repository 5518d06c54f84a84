"""General systems for the tests.

Each distinct system costs 5 to 10 s of compiling for each method, so use `bowl` wherever it will do.
"""

from pathlib import Path

from helpers import TESTS

BOWL_FILE = TESTS / "bowl.py"


def bowl(room=0):
    """The energy is |x|^2. The other rooms, which have faults, are named in bowl.py."""
    return {"kind": "python", "path": str(BOWL_FILE), "parameters": {"k": 0.5, "room": room}}


def line_of_bowl(text):
    (number,) = (number for number, line in enumerate(BOWL_FILE.read_text().splitlines(), 1) if text in line)
    return number


def system(source, **parameters):
    Path("system.py").write_text(source)
    return {"kind": "python", "path": "system.py", "parameters": parameters}
