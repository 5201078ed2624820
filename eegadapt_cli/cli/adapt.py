"""`eegadapt adapt`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from eegadapt_cli.cli.options import (
    AdapterOption,
    DatasetOption,
    Format,
    FormatOption,
    ModelOption,
    ReferenceOption,
    WorkspaceOption,
)
from eegadapt_cli.cli.output import print_data, print_table, print_text
from eegadapt_cli.errors import listed


def command(
    dataset: DatasetOption,
    adapter: AdapterOption,
    model: ModelOption = None,
    reference: ReferenceOption = None,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="FILE.npz", help="Save the matrices.")
    ] = None,
    format: FormatOption = Format.table,
    workspace: WorkspaceOption = None,
) -> None:
    """Build and describe the matrices from a cap to a model.

    The target is the 10-20 set unless --model names another. Join steps with +, as in
    kriging+riemannian.

    \b
    Example:
      eegadapt adapt --dataset simulated --adapter ssi --model bendr --out ssi.npz
    """
    from eegadapt_cli.api.adapt import adapt

    result = adapt(
        dataset or "",
        adapter or "",
        model=model,
        reference=reference or "average",
        out=out,
        workspace=workspace,
    )
    del result["arrays"]
    if print_data(format, result, result["caps"]):
        return
    owner = f" for {result['model']}" if result["model"] else ""
    title = (
        f"{result['adapter']} on {result['dataset']}{owner}: {len(result['source'])} channels to "
        f"{len(result['target'])}, {result['reference']} reference"
    )
    rows = [_row(cap) for cap in result["caps"]]
    print_table(rows, title=title, right=["gain"], notes=_notes(result))
    if out:
        print_text(f"Wrote {out}: a matrix of {' × '.join(map(str, result['shape']))}.")


def _row(cap: dict[str, Any]) -> dict[str, Any]:
    row = {key: cap[key] for key in ("cap", "channels", "recordings", "rank")}
    row["gain"] = f"{cap['gain']:.2f}"
    counts = {status: len(cap[status]) for status in ("measured", "interpolated", "far")}
    if any(counts.values()):
        row |= {
            "measured": counts["measured"],
            "near": counts["interpolated"],
            "far": counts["far"],
        }
    return row


def _notes(result: dict[str, Any]) -> list[str]:
    notes = ["gain: the most that independent noise on the channels grows at any target."]
    if any("near" in _row(cap) for cap in result["caps"]):
        notes.append("measured, near, far: the targets, by where they lie relative to the cap.")
    for cap in result["caps"]:
        if cap["bad"]:
            notes.append(f"Cap {cap['cap']} lacks the bad channels {listed(cap['bad'])}.")
        if cap["far"]:
            notes.append(f"Far outside cap {cap['cap']}: {listed(cap['far'], 22)}.")
    if result["per_subject"]:
        count = sum(cap["matrices"] for cap in result["caps"])
        notes.append(f"{count} matrices, each fitted on one person's own windows, without labels.")
    if result["learned"]:
        notes.append("This is where the learned layer starts, before its random part is added.")
    return notes
