"""Keep users' text as text in CSV, Markdown and LaTeX."""

import re

import pandas as pd

_NUMBER = r"[+-]?\d+(?:\.\d+)?%?"
# What a spreadsheet would run as a formula. A plain signed number is harmless, and stays as it is.
_FORMULA = re.compile(rf"(?!{_NUMBER}\Z)(?:[\t\r]|\s*[=+\-@])")
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "†": r"$\dagger$",
    "‡": r"$\ddagger$",
    "✓": r"$\surd$",
}


def _inert(value: object) -> object:
    value = "|".join(value) if isinstance(value, list) else value
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def remove_formula_guard(cell: str) -> str:
    """`cell` without the apostrophe that `to_csv` puts before a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def to_csv(frame: pd.DataFrame) -> str:
    """A list is joined by bars. A cell that a spreadsheet would run gets a leading apostrophe."""
    safe = frame.apply(
        lambda column: column if pd.api.types.is_numeric_dtype(column) else column.map(_inert)
    )
    return str(safe.rename(columns=_inert).to_csv(index=False, lineterminator="\n"))


def one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", text)


def shortened(value: object, length: int) -> str:
    text = one_line(str(value))
    return text if len(text) <= length else f"{text[: length - 3]}..."


def markdown(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&~$]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9]))", r"\\\1", one_line(text))


def latex(text: str) -> str:
    """pdfLaTeX stops at a character that its fonts lack, so those beyond Latin-1 become code
    points.
    """
    return "".join(
        _LATEX.get(
            character, character if ord(character) < 256 else f"{{[}}U+{ord(character):04X}{{]}}"
        )
        for character in one_line(text)
    )
