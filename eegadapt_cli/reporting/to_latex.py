"""A document as LaTeX that pdfLaTeX, XeLaTeX and LuaLaTeX compile with standard packages."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from eegadapt_cli.reporting.document import (
    Block,
    Commands,
    Document,
    Figure,
    Items,
    Part,
    Table,
    Value,
    one_line,
)

_PREAMBLE = r"""\documentclass[a4paper]{article}
\usepackage[margin=2cm]{geometry}
\usepackage{amssymb,array,booktabs,graphicx,iftex,longtable}
% pdfLaTeX has no glyphs for most scripts, so it prints the code of such a character.
\ifPDFTeX
  \usepackage[T1]{fontenc}
  \IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}
  \DeclareRobustCommand{\unicodechar}[2]{[U+#1]}
\else
  \DeclareRobustCommand{\unicodechar}[2]{#2}
\fi
\setlength{\parindent}{0pt}
\setlength{\parskip}{1ex}
\setlength{\tabcolsep}{4pt}
\sloppy
"""
_ESCAPES = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    # In braces, these are no argument of a preceding \\ or \item.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\textquotedbl{}",
    "'": r"\textquotesingle{}",
    "`": r"\textasciigrave{}",
    "\N{NO-BREAK SPACE}": "~",
    "−": "$-$",
    "χ": r"$\chi$",
    "★": r"$\bigstar$",
    "▲": r"$\blacktriangle$",
    "▼": r"$\blacktriangledown$",
}
_IN_T1 = re.compile(
    r"[ -~\xa1-\xff“”‘’–—…ĂăĄąĆćČčĎďĐđĘęĚěĞğİıĹĺĽľŁłŃńŇňŐőŒœŔŕŘřŚśŞşŠšŢţŤťŮůŰűŹźŻżŽž]"
)
_INCHES = 9.0  # of panels, side by side, that are scaled to the page's width
_LINE = 110  # characters of a table's row that fit the page


def to_latex(document: Document, files: Mapping[Figure, list[str]]) -> str:
    """Write a document whose figures lie, as PDF, at the relative paths `files`."""
    headline = rf"{{\Large\bfseries\raggedright {_text(document.headline)}\par}}"
    parts = [_PREAMBLE + r"\begin{document}", headline]
    parts += _blocks(document.lead, files)
    for title, blocks in document.sections.items():
        parts += [rf"\section{{{_text(title)}}}", *_blocks(blocks, files)]
    return "\n\n".join([*parts, "\\end{document}\n"])


def _text(text: str) -> str:
    """Escape text, and let a long word such as a hash break across lines."""
    pieces = re.split(r"(?<=\S{24})(?=\S)", unicodedata.normalize("NFC", one_line(text)))
    escaped = r"\allowbreak{}".join("".join(map(_character, piece)) for piece in pieces)
    return re.sub(r"([-,])(?=\1)", r"\1{}", escaped)  # `--` and `,,` are ligatures


def _character(character: str) -> str:
    if character in _ESCAPES:
        return _ESCAPES[character]
    if _IN_T1.match(character):
        return character
    return rf"\unicodechar{{{ord(character):04X}}}{{{character}}}"


def _blocks(blocks: Iterable[Block], files: Mapping[Figure, list[str]]) -> Iterator[str]:
    for block in blocks:
        match block:
            case str():
                yield _text(block)
            case Items():
                items = "".join(f"\\item {_text(line)}\n" for line in block.lines)
                yield f"\\begin{{itemize}}\n{items}\\end{{itemize}}"
            case Commands():
                lines = "".join(f"\\hangindent=2em {_text(line)}\\par\n" for line in block.lines)
                yield f"{{\\footnotesize\\ttfamily\\raggedright\n{lines}}}"
            case Figure():
                yield _figure(block, files[block])
            case Part():
                yield rf"\subsection*{{{_text(block.title)}}}"
                yield from _blocks(block.blocks, files)
            case Table():
                yield _table(block)


def _figure(figure: Figure, files: list[str]) -> str:
    """Set the panels like words of a paragraph, with their tops aligned."""
    panels = ""
    for drawing, file in zip(figure.panels.values(), files, strict=True):
        width = drawing.get_figwidth() / _INCHES
        size = rf"width={width:.3f}\linewidth,height=0.9\textheight,keepaspectratio"
        panels += f"\\raisebox{{-\\height}}{{\\includegraphics[{size}]{{{file}}}}}\n"
    caption = rf"\footnotesize {_text(figure.caption)}\par"
    return f"{{\\raggedright\n{panels}\\par\\nopagebreak\n{caption}}}"


def _table(table: Table) -> str:
    columns, body = table.columns, table.body
    lengths = [
        [
            max(
                len(v.text) * (1.15 if v.bold else 1),
                *(0.85 * len(mark) for mark in v.marks.split(",")),
                *(0.85 * len(line) for line in v.detail.split("\n")),
            )
            for v in row
        ]
        for row in body
    ]
    widths = (
        np.array([*lengths, [max(map(len, c.split())) for c in columns]]).max(0).clip(3, 45) + 4
    )
    shares = widths / max(widths.sum(), _LINE)
    layout = "".join(
        rf">{{\ragged{'left' if column in table.right else 'right'}\arraybackslash}}"
        rf"p{{\dimexpr{share:.3f}\linewidth-2\tabcolsep}}"
        for column, share in zip(columns, np.floor(1000 * shares) / 1000, strict=True)
    )
    return "\n".join(
        [
            rf"{{\scriptsize\begin{{longtable}}[l]{{{layout}}}",
            rf"\toprule {' & '.join(map(_text, columns))} \\ \midrule\endhead",
            *(rf"{' & '.join(map(_value, row))} \\" for row in body),
            r"\bottomrule\end{longtable}\setlength{\parskip}{0pt}",
            *(rf"\textit{{{_text(m)}}}: {_text(n)}\par" for m, n in table.notes.items()),
            "}",
        ]
    )


def _value(value: Value) -> str:
    text = rf"\textbf{{{_text(value.text)}}}" if value.bold else _text(value.text)
    marks = rf"\par{{\tiny\itshape {_text(value.marks)}}}" if value.marks else ""
    details = (rf"\par{{\tiny {_text(line)}}}" for line in value.detail.splitlines())
    return text + marks + "".join(details)
