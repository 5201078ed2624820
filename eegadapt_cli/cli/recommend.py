"""`eegadapt recommend`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from eegadapt_cli.cli.options import (
    ChannelsOption,
    DatasetOption,
    Format,
    FormatOption,
    ModelOption,
    MontageOption,
    RegimeOption,
    WorkspaceOption,
)
from eegadapt_cli.cli.output import print_data, print_table, print_text

if TYPE_CHECKING:
    from eegadapt_cli.analysis.guidelines import Guideline
    from eegadapt_cli.analysis.recommendations import Choice


def command(
    model: ModelOption = None,
    regime: RegimeOption = None,
    dataset: DatasetOption = None,
    montage: MontageOption = None,
    channels: ChannelsOption = None,
    format: FormatOption = Format.table,
    workspace: WorkspaceOption = None,
) -> None:
    """Say which adapter and regime to use, and why.

    With runs, the choice is made on validation scores. Without, or for a cap given by --montage
    or --channels, it follows the paper's rules.

    \b
    Examples:
      eegadapt recommend --model cbramod --channels Fp1,Fp2,C3,C4,P7,P8,O1,O2
      eegadapt recommend --dataset mylab
    """
    from eegadapt_cli.api.recommend import recommend

    found = recommend(
        model=model,
        regime=regime,
        dataset=dataset,
        montage=montage,
        channels=channels,
        workspace=workspace,
    )
    if not print_data(format, found):
        for choice in found:
            if choice["source"] == "validation":
                _print_choice(choice)
        if rules := [rule for rule in found if rule["source"] == "paper"]:
            _print_rules(rules)


def _print_choice(choice: "Choice") -> None:
    from eegadapt_cli.analysis.labels import p_text, percent

    where = f"{choice['dataset_label']} / {choice['model_label']}"
    print_text(f"{where}: use {choice['adapter']} with {choice['regime_label']}", "bold")
    run = f" Its best run is {choice['run']}." if choice["run"] else ""
    print_text(f"{choice['reason']} Test: {percent(choice['test'])}%.{run}")
    same = [f"{adapter} gives the same input." for adapter in choice["same_input"]]
    transfer = [
        f"Negative transfer: {entry['regime']} with {entry['adapter']} has "
        f"{percent(entry['validation'])}% on validation, the probe "
        f"{percent(entry['probe_validation'])}%."
        for entry in choice["negative_transfer"]
    ]
    for note in (*same, *transfer, *choice["notes"]):
        print_text(f"- {note}")
    rows = [
        {
            "against": other["adapter"],
            "regime": other["regime"],
            "validation %": percent(other["validation"]),
            "p": p_text(other["p"]),
            "verdict": other["verdict"],
        }
        for other in (*choice["indistinguishable"], *choice["worse"])
    ]
    print_table(rows, right=("validation %", "p"))


def _print_rules(rules: Sequence["Guideline"]) -> None:
    notes = list(dict.fromkeys(note for rule in rules for note in rule["notes"]))
    rows = [
        {
            "model": rule["model"],
            "regime": rule["regime"],
            "adapter": "\nor ".join([rule["adapter"] or "none", *rule["alternatives"]]),
            "why": rule["reason"]
            + "".join(f" [{n}]" for n, note in enumerate(notes, 1) if note in rule["notes"]),
        }
        for rule in rules
    ]
    print_table(
        rows,
        title="By the paper's rules, which runs on your own data would replace",
        notes=[f"[{number}] {note}" for number, note in enumerate(notes, 1)],
    )
