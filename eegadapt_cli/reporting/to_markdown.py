"""A document as Markdown, with GitHub's tables."""

import re
from collections.abc import Iterable, Iterator, Mapping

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


def to_markdown(document: Document, files: Mapping[Figure, list[str]]) -> str:
    """Write a document whose figures lie at the relative paths `files`."""
    parts = [f"# {_text(document.headline)}", *_blocks(document.lead, files)]
    for title, blocks in document.sections.items():
        parts += [f"## {_text(title)}", *_blocks(blocks, files)]
    return "\n\n".join(parts) + "\n"


def _text(text: str) -> str:
    text = re.sub(r"[\\`*_\[\]<>|$~&#]", r"\\\g<0>", one_line(text))
    return re.sub(r"^(\d*)([-+.)])(?= )", r"\1\\\2", text)  # or it would start a list


def _blocks(
    blocks: Iterable[Block], files: Mapping[Figure, list[str]], level: int = 3
) -> Iterator[str]:
    for block in blocks:
        match block:
            case str():
                yield _text(block)
            case Items():
                yield "\n".join(f"{'> ' * block.warning}- {_text(line)}" for line in block.lines)
            case Commands():
                yield "\n".join(["```sh", *map(one_line, block.lines), "```"])
            case Figure():
                panels = zip(block.panels, files[block], strict=True)
                yield "\n".join(f"![{_text(f'{block.name}: {n}')}]({file})" for n, file in panels)
                yield _text(block.caption)
            case Part():
                yield f"{'#' * level} {_text(block.title)}"
                yield from _blocks(block.blocks, files, level + 1)
            case Table():
                rules = ["--:" if column in block.right else "---" for column in block.columns]
                rows = [map(_text, block.columns), rules, *(map(_value, r) for r in block.body)]
                yield "\n".join(f"| {' | '.join(row)} |" for row in rows)
                if block.notes:
                    yield "\n".join(
                        f"- {_text(f'[{m}] {note}')}" for m, note in block.notes.items()
                    )


def _value(value: Value) -> str:
    text = f"**{_text(value.text)}**" if value.bold else _text(value.text)
    marks = f" [{value.marks}]" if value.marks else ""
    detail = f" ({'; '.join(value.detail.splitlines())})" if value.detail else ""
    return text + _text(marks + detail)
