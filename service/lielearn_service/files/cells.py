"""Numbers as tables spell them."""

import math
import re

_MISSING = {"", "-", "?", "na", "n/a", "#n/a", "nan", "-nan", "null", "none"}
_SWAP_MARKS = str.maketrans(".,", ",.")
_TO_ASCII = str.maketrans("−－．，", "--.,")
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([,'\s]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([.'\s]\d{3})+(,\d*)?"),
}


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING


def to_number(cell: str, decimal: str) -> float | None:
    """The value of a cell with that decimal mark: NaN if it is missing, None if it is text."""
    try:
        return float(cell if decimal == "." else cell.translate(_SWAP_MARKS))
    except ValueError:
        if is_missing(cell):
            return math.nan
    plain = cell.strip().translate(_TO_ASCII)
    if plain[0] + plain[-1] == "()" and plain[1].isdecimal():
        plain = "-" + plain[1:-1]
    elif plain[-1] == "-" and plain[0] != "-":
        plain = "-" + plain[:-1]
    if _GROUPED[decimal].fullmatch(plain):
        plain = re.sub(rf"[^\d{decimal}-]", "", plain)
    return None if plain == cell else to_number(plain, decimal)


def to_numbers(cells: list[str], decimal: str) -> list[float]:
    """The values of the cells before the first that is text or infinite."""
    try:
        if decimal == "." and math.isfinite(sum(numbers := list(map(float, cells)))):
            return numbers
    except ValueError:
        pass  # some cell needs a closer look
    numbers = []
    for cell in cells:
        if (number := to_number(cell, decimal)) is None or math.isinf(number):
            break
        numbers.append(number)
    return numbers


def is_number(cell: str) -> bool:
    """Whether a cell holds a number, with either decimal mark."""
    if is_missing(cell) or "_" in cell:
        return False
    return to_number(cell, ".") is not None or to_number(cell, ",") is not None


def is_text(cell: str) -> bool:
    return not is_missing(cell) and not is_number(cell)


def with_decimal_point(cell: str) -> str:
    """Respell a number that has a decimal comma; leave any other cell alone."""
    has_comma = "," in cell and to_number(cell, ",") is not None
    return cell.replace(".", "").replace(",", ".") if has_comma else cell


def as_plain_text(cell: str) -> str:
    """Keep a spreadsheet from evaluating a cell as a formula."""
    risky = cell.lstrip()[:1] in {"=", "+", "-", "@"} or cell[:1] in {"\t", "\r"}
    return f"'{cell}" if risky and is_text(cell) else cell
