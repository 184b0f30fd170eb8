"""A table of text cells, written as CSV, Markdown, LaTeX or HTML."""

import textwrap
from dataclasses import dataclass

import pandas as pd
from tabulate import tabulate

from listlab import text
from listlab.report.templates import templates

# In characters of LaTeX's footnote size: a column of a two-column paper, and a line of a header.
_COLUMN_WIDTH, _HEADER_WIDTH = 66, 12


@dataclass(frozen=True)
class Cell:
    value: str
    bold: bool = False
    underlined: bool = False
    # Set as a superscript after the value, and before the spread.
    marks: str = ""
    spread: str = ""


@dataclass(frozen=True)
class Table:
    key: str
    title: str
    header: list[str]
    rows: list[list[Cell]]
    note: str = ""
    # How many of the last rows are set off by a rule.
    footer: int = 0
    # The row to highlight.
    focal: int | None = None
    # Whether the last column is running text, which wraps.
    prose: bool = False


def plain(*values: object) -> list[Cell]:
    return [Cell(str(value)) for value in values]


def _join(value: str, marks: str, spread: str) -> str:
    return f"{value}{marks} {spread}".strip()


def to_frame(table: Table) -> pd.DataFrame:
    rows = [
        [table.title, *(_join(cell.value, cell.marks, cell.spread) for cell in row)]
        for row in table.rows
    ]
    return pd.DataFrame(rows, columns=["Table", *table.header])


def to_markdown(table: Table) -> str:
    """Padded, so that it also reads well in a terminal."""

    def show(cell: Cell) -> str:
        value = text.markdown(cell.value)
        value = f"**{value}**" if cell.bold else f"<u>{value}</u>" if cell.underlined else value
        return _join(value, text.markdown(cell.marks), cell.spread)

    grid = tabulate(
        [[show(cell) for cell in row] for row in table.rows],
        [text.markdown(name) for name in table.header],
        tablefmt="github",
        disable_numparse=True,
    )
    note = f"\n{text.markdown(table.note)}\n" if table.note else ""
    return f"### {text.markdown(table.title)}\n\n{grid}\n{note}"


def to_html(table: Table) -> str:
    return templates().get_template("table.html.j2").render(table=table)


def _header_lines(name: str) -> list[str]:
    return textwrap.wrap(text.one_line(name), _HEADER_WIDTH, break_long_words=False) or [""]


def _needs_both_columns(table: Table) -> bool:
    widths = [
        max([*map(len, _header_lines(name)), *(len(c.value) + 0.8 * len(c.spread) for c in cells)])
        for name, *cells in zip(table.header, *table.rows, strict=True)
    ]
    return table.prose or sum(widths) + 3 * len(widths) > _COLUMN_WIDTH


def _latex_cell(cell: Cell) -> str:
    value = text.latex(cell.value)
    value = rf"\textbf{{{value}}}" if cell.bold else value
    value = rf"\underline{{{value}}}" if cell.underlined else value
    marks = rf"\textsuperscript{{{text.latex(cell.marks)}}}" if cell.marks else ""
    return _join(value, marks, rf"{{\scriptsize {text.latex(cell.spread)}}}" if cell.spread else "")


def to_latex(table: Table) -> str:
    """Needs the packages booktabs and graphicx.

    A wide table spans both columns of a paper, and is scaled down only if it is wider still.
    """
    header = [r" \\ ".join(map(text.latex, _header_lines(name))) for name in table.header]
    rows = [[_latex_cell(cell) for cell in row] for row in table.rows]
    if table.focal is not None:
        rows[table.focal][0] = rf"\textit{{{rows[table.focal][0]}}}"
    header = [rf"\shortstack[l]{{{name}}}" if r" \\ " in name else name for name in header]
    lines = [" & ".join(row) + r" \\" for row in (header, *rows)]
    if table.footer:
        lines.insert(-table.footer, r"\midrule")
    kind = "table*" if _needs_both_columns(table) else "table"
    columns = "l" * (len(header) - 1) + (r"p{0.75\linewidth}" if table.prose else "l")
    return "\n".join(
        [
            rf"\begin{{{kind}}}[tbp]",
            r"\centering",
            rf"\caption{{{text.latex(f'{table.title}. {table.note}'.strip())}}}",
            rf"\label{{tab:{table.key}}}",
            r"\smallskip\footnotesize\setlength{\tabcolsep}{4pt}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            lines[0],
            r"\midrule",
            *lines[1:],
            r"\bottomrule",
            r"\end{tabular}}",
            rf"\end{{{kind}}}",
            "",
        ]
    )
