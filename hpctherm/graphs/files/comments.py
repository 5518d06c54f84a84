"""The offset and the scale that an instance file states in its comments."""

import logging
import re
from dataclasses import dataclass, field
from pathlib import Path

from hpctherm.errors import InputError
from hpctherm.graphs.ising import MAX_COEFFICIENT

log = logging.getLogger("hpctherm")

VALUE = r"(?P<value>[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?)"
OFFSET = re.compile(rf"((objective|energy)[ _]?)?(offset|constant([ _]term)?)(\s*[:=,;]\s*|\s+){VALUE}", re.IGNORECASE)
# Elsewhere a scale may be one to divide by, or may leave out the offset, so only bqpjson's spelling is read.
BQPJSON = re.compile(rf"(?P<name>scale|offset) : +{VALUE}", re.IGNORECASE)
NAME = r"(offset|(?<![a-z-])(re)?scal(e|ing)|(^|energy.|objective.)(const(ant)?|shift)|constant.term)"
STATEMENT = re.compile(rf"{NAME}([ _]?(factor|term|value|is|of))*(\s*[:=]|[\s,;]+[+-]?\.?\d)", re.IGNORECASE)
MENTION = re.compile(r"offset|scal(e(?!.free)|ing)|constant|shift|(multiplied|divided) by", re.IGNORECASE)
# Zimpl copies its model into the comments. The numbers in it are in the weights already.
ZIMPL = re.compile(r"(param|set|var|minimize|maximize) .*;")


@dataclass(frozen=True)
class Statement:
    line: int
    value: float
    is_bqpjson: bool


@dataclass
class Comments:
    """The file's objective is `scale * (sum of its terms + offset)`."""

    path: Path
    stated: dict[str, Statement] = field(default_factory=dict)
    has_warned: bool = False

    def error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {cause}")

    def read(self, comment: str, line: int, is_alone: bool) -> bool:
        """Return whether the comment stated a number. One beside a term may be about that term, so it cannot."""
        text = re.sub(r"^([#%/\s]+|c\s+)", "", comment).strip(" \t,;")
        if is_alone and (found := BQPJSON.fullmatch(text)):
            self.state(found["name"].lower(), Statement(line, float(found["value"]), is_bqpjson=True))
            return True
        if is_alone and (found := OFFSET.fullmatch(text)) and not re.search(r"\d,\d", text):
            self.state("offset", Statement(line, float(found["value"]), is_bqpjson=False))
            return True
        if ZIMPL.fullmatch(comment.lstrip("# ")):
            return False
        if STATEMENT.search(text):
            raise self.error(
                line,
                f"{text[:60]!r} seems to state an offset or a scale; for scale * (sum + offset), write "
                "`# offset : 1.5` and `# scale : 2` on lines of their own, or else delete it",
            )
        if MENTION.search(text) and re.search(r"\d", text) and not self.has_warned:
            log.warning(f"{self.path}, line {line}: no offset or scale is taken from {text[:60]!r}")
            self.has_warned = True
        return False

    def state(self, name: str, statement: Statement) -> None:
        if name in self.stated:
            raise self.error(statement.line, f"line {self.stated[name].line} has stated the {name} already")
        lowest = 1 / MAX_COEFFICIENT if name == "scale" else -MAX_COEFFICIENT
        if not lowest <= statement.value <= MAX_COEFFICIENT:
            raise self.error(
                statement.line, f"the {name} must be from {lowest:g} to {MAX_COEFFICIENT:g}, not {statement.value:g}"
            )
        self.stated[name] = statement

    def scale_and_offset(self) -> tuple[float, float]:
        scale = self.stated["scale"].value if "scale" in self.stated else 1.0
        if (offset := self.stated.get("offset")) is None:
            return scale, 0.0
        if scale != 1 and offset.value and not offset.is_bqpjson:
            raise self.error(
                offset.line, "does the scale multiply this offset? For scale * (sum + offset), write `# offset : 1.5`"
            )
        return scale, offset.value
