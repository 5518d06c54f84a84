"""The report as one HTML page, which needs no other file."""

import base64
import io
from importlib import resources

import jinja2
from matplotlib.figure import Figure

from hpctherm.report import figures, study, tables
from hpctherm.report.scaling import scaling_of
from hpctherm.storage.result import Result


def as_address(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def as_html(results: list[Result]) -> str:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.globals.update(tables=tables, figures=figures, as_address=as_address, zip=zip)
    template = environment.from_string((resources.files(__package__) / "page.html").read_text(encoding="utf-8"))
    return template.render(
        results=results, studies=[(sizes, scaling_of(sizes)) for sizes in study.size_series(results)]
    )
