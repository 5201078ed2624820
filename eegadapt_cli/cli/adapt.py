"""`eegadapt adapt`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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

if TYPE_CHECKING:
    from eegadapt_cli.api.adapt import AdapterDescription, CapRow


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
      eegadapt adapt --dataset simulated --adapter kriging --model bendr --out matrix.npz
    """
    from eegadapt_cli.api.adapt import adapt

    result = adapt(
        dataset or "",
        adapter or "",
        model=model,
        reference=reference,
        out=out,
        workspace=workspace,
    )
    described = {key: value for key, value in result.items() if key != "arrays"}
    if print_data(format, described, result["caps"]):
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


def _row(cap: "CapRow") -> dict[str, object]:
    row: dict[str, object] = {
        "cap": cap["cap"],
        "channels": cap["channels"],
        "recordings": cap["recordings"],
        "rank": cap["rank"],
        "gain": f"{cap['gain']:.2f}",
    }
    sites = {"measured": cap["measured"], "near": cap["interpolated"], "far": cap["far"]}
    if any(sites.values()):
        row |= {status: len(names) for status, names in sites.items()}
    return row


def _notes(result: "AdapterDescription") -> list[str]:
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
