"""Reading lines of `i j w` from a file, however it was saved. What they mean is for `instances`."""

import contextlib
import gzip
import io
import json
import logging
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hpctherm.errors import InputError, require_memory
from hpctherm.graphs.files.comments import Comments
from hpctherm.graphs.ising import MAX_COEFFICIENT, MAX_SPINS

log = logging.getLogger("hpctherm")

LONGEST_PASSAGE = 1 << 18  # Characters read at a time, and the longest line.
FIRST_PASSAGE = 16  # Starting small keeps the slow reading of a header to a few lines.
MAX_TITLES = 20  # After so many lines of words, the file is taken to be of another kind.
MAX_HEADERS = 10_000  # An orlib file has one for each problem. More must be lines of data that lack a number.
BYTES_PER_LINE = 200  # At the peak, while a model is built.
NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf(inity)?)", re.IGNORECASE | re.ASCII)
COMMENT = re.compile(r"(#|(^|\s)(%|//)|^c(\s|$)).*")
FAILED_CELL = re.compile(r"#(N/A|NV|NAME\?|[A-Z/0]{3,8}!)(?=$|[\s,;])")  # As a spreadsheet saves a failed formula.
POINT_AFTER_SEMICOLON = re.compile(r'^[^#%\na-z]*;[ "]*(?P<number>[^\s;"#]*\.[^\s;"#]*)', re.MULTILINE)
THOUSANDS = re.compile(r"\D?[1-9]\d{0,2}\.\d{3}")
MATRIX_MARKET = re.compile(r"\W*MatrixMarket\s+matrix", re.IGNORECASE)
UNNAMED_COLUMNS = re.compile(r'"?0"?[,;]"?1"?[,;]"?2"?\n')
WEIGHT_NAME = re.compile(r"(?i:w|weights?|values?|couplings?|bias|coefficients?|[jqw]_?ij)|Q")
SPELLING = str.maketrans({'"': " ", "\N{MINUS SIGN}": "-", "\ufeff": " ", "\u200b": None, "\x1a": " "})


@dataclass
class Header:
    line: int
    counts: list[int]  # Variables, and lines of data if it says.
    first_label: int = 1
    has_empty_cell: bool = False  # Then it may be a line of data that lacks a number.


@dataclass
class Listing:
    path: Path
    comments: Comments
    headers: list[Header] = field(default_factory=list)
    parts: list[np.ndarray] = field(default_factory=list)  # [term][i, j, w, line], for each passage of the text.
    vartype: tuple[int, str] | None = None
    titles: int = 0
    names_weight: bool = False  # Whether a title calls the third column a weight.
    has_numbered_columns: bool = False  # Whether the first line is 0,1,2.
    has_decimal_point: bool = False  # Whether some point after a semicolon cannot be marking thousands.
    maybe_thousands: tuple[int, str] | None = None  # The first that can, with its line.

    def error(self, line: float, cause: str) -> InputError:
        return InputError(f"{self.path}, line {line:.0f}: {cause}")

    def header_error(self, header: Header, line: float, cause: str) -> InputError:
        """Blame a disagreement with the header on a missing weight, where the header may be a line of data."""
        if header.has_empty_cell:
            return self.error(header.line, f"a weight or a label is empty; or if this is a header, {cause}")
        if line == header.line and len(header.counts) == 2:
            return self.error(line, f"{cause}; if this is a line of data, its weight is missing")
        return self.error(line, cause)

    def terms(self) -> np.ndarray:
        if self.maybe_thousands and not self.has_decimal_point:
            first_line, number = self.maybe_thousands
            raise self.error(
                first_line,
                f"the point in {number} may mark thousands; drop it if so, or else separate columns by spaces",
            )
        terms = np.concatenate([np.zeros((0, 4)), *self.parts])
        for i, j, weight, line in terms[~(np.abs(terms[:, 2]) <= MAX_COEFFICIENT)][:1]:
            raise self.error(line, f"the weight of {i:.0f} {j:.0f} is {weight}; it must be finite, and below 1e100")
        labels = terms[:, :2]
        for i, j, _, line in terms[~np.all((labels == np.floor(labels)) & (np.abs(labels) < 2**53), axis=1)][:1]:
            raise self.error(line, f"labels must be whole numbers below 2^53, not {i:g} and {j:g}")
        return terms

    def note_points(self, text: str, first_line: int) -> None:
        """Spreadsheets save semicolons in the countries where 1.500 is fifteen hundred."""
        for found in POINT_AFTER_SEMICOLON.finditer(text):
            if not THOUSANDS.fullmatch(found["number"]):
                self.has_decimal_point = True
                return
            if not self.maybe_thousands:
                self.maybe_thousands = first_line + text.count("\n", 0, found.start()), found["number"]

    def read_passage(self, text: str, first_line: int) -> None:
        if ";" in text and not self.has_decimal_point:
            self.note_points(text, first_line)
        if (terms := plain_terms(text)) is not None:
            self.parts.append(np.column_stack([terms, first_line + np.arange(len(terms))]))
            return
        found: list[list[float]] = []
        for line, content in enumerate(text.split("\n"), first_line):
            if term := self.read_line(content, line, started=bool(found or self.parts)):
                found.append([*term, line])
        if found:
            self.parts.append(np.array(found))

    def read_line(self, text: str, line: int, started: bool) -> list[float] | None:
        """Return a line of data, or take note of any other line."""
        if declared := re.search(r"vartype\s*[=:]\s*(SPIN|BINARY)", text):
            self.vartype = line, declared[1]
        if MATRIX_MARKET.match(text):
            raise self.error(line, "Matrix Market is not read; use scipy.io.mmread and Ising.from_matrix")
        has_empty_cell = len(re.findall(r"[,;\t]", text)) > 1
        text = self.without_comment(text.translate(SPELLING).strip(), line)
        words = re.findall(r"[^\s,;]+", text)
        numeric = [bool(NUMBER.fullmatch(word)) for word in words]
        shown = repr(text[:60])
        if not words:
            return None
        if all(numeric):
            if re.search(r"\d,\d", text) and (re.search(r"\d(\s*;\s*|\s+)[\d+-]", text) or len(words) == 4):
                raise self.error(line, f"{shown} seems to have a decimal comma; write numbers like 1234.5")
            if len(words) == 3:
                return [float(word) for word in words]
            if len(words) < 3:
                self.read_header(Header(line, self.whole(words, line), has_empty_cell=has_empty_cell))
                return None
        elif words[:2] == ["p", "qubo"] and len(words) == 6:
            size, diagonal, off_diagonal = self.whole(words[3:], line)
            self.read_header(Header(line, [size, diagonal + off_diagonal], first_label=0))
            return None
        elif not started and numeric[:2] != [True, True] and 2 * sum(numeric) <= len(words):
            self.read_title(text, words, line)
            return None
        raise self.error(line, f"expected three numbers, `i j weight`, not {shown}")

    def without_comment(self, text: str, line: int) -> str:
        if not (comment := COMMENT.search(text)):
            return text
        if failed := FAILED_CELL.match(comment[0]):
            raise self.error(line, f"a cell holds {failed[0]} in place of a number; expected `i j weight`")
        before = text[: comment.start()].strip()
        self.comments.read(comment[0].strip(), line, is_alone=not before.strip(",;"))
        return before

    def read_title(self, text: str, words: list[str], line: int) -> None:
        shown = repr(text[:60])
        if self.comments.read(text, line, is_alone=True):
            return
        if len(words) == 3 and names_weight_early(words):
            raise self.error(line, f"the columns are {shown}, but the weight must come last")
        self.titles += 1
        if self.titles > MAX_TITLES:
            raise self.error(line, f"still no data: expected `i j weight` with whole-number labels, not {shown}")
        if len(words) == 3 and (WEIGHT_NAME.fullmatch(words[2]) or words[2] == "J"):
            self.names_weight = True
        log.warning(f"{self.path}, line {line}: taken as a title: {shown}")

    def whole(self, words: list[str], line: int) -> list[int]:
        if not all(NUMBER.fullmatch(word) and float(word).is_integer() and float(word) >= 0 for word in words):
            raise self.error(line, f"expected `i j weight`, or a header of counts, not {' '.join(words)!r}")
        return [int(float(word)) for word in words]

    def read_header(self, header: Header) -> None:
        if header.counts[0] > MAX_SPINS:
            raise self.error(
                header.line, f"the header claims {header.counts[0]:,} vertices; the limit is {MAX_SPINS:,}"
            )
        self.headers.append(header)
        if len(self.headers) > MAX_HEADERS:
            raise self.error(self.headers[1].line, "expected three numbers, `i j weight`")


def names_weight_early(names: list[str]) -> bool:
    """J is a coupling beside i and j, and a label beside I."""
    return any(WEIGHT_NAME.fullmatch(name) or (name == "J" and "j" in names) for name in names[:2])


def plain_terms(text: str) -> np.ndarray | None:
    """Read a passage at C speed if each of its lines is three numbers and nothing else."""
    if text.isspace():
        return None
    for separator in None, ",", ";":
        with contextlib.suppress(ValueError):
            terms = np.loadtxt(io.StringIO(text), delimiter=separator, comments=None, ndmin=2)
            if terms.shape == (text.count("\n") + (not text.endswith("\n")), 3):
                return terms
    return None


def passages_of(path: Path) -> Iterator[str]:
    """Yield the text some whole lines at a time."""
    with path.open("rb") as raw:
        stream = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
        encoding = json.detect_encoding(stream.peek(4)[:4])
        with io.TextIOWrapper(stream, encoding, errors="replace") as text:
            size = FIRST_PASSAGE
            while passage := text.read(size):
                rest = text.readline(LONGEST_PASSAGE)
                if len(rest) == LONGEST_PASSAGE:
                    raise InputError(
                        f"{path} has a line of over {len(rest):,} characters; expected lines of `i j weight`"
                    )
                yield passage + rest
                size = min(32 * size, LONGEST_PASSAGE)


def read_listing(path: Path) -> Listing:
    listing, line = Listing(path, Comments(path)), 1
    try:
        for passage in passages_of(path):
            listing.has_numbered_columns |= line == 1 and bool(UNNAMED_COLUMNS.match(passage))
            listing.read_passage(passage, line)
            line += passage.count("\n")
            require_memory(line * BYTES_PER_LINE, f"{path}, with over {line:,} lines,")
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    return listing
