"""Options that several commands share, declared once."""

from collections.abc import Callable, Iterable
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"


def completer(*registries: str) -> Callable[[str], Iterable[str]]:
    """Complete the last item of a comma list from registries given as `module:NAME`."""

    def complete(incomplete: str) -> Iterable[str]:
        head, comma, tail = incomplete.rpartition(",")
        for registry in registries:
            module, _, attribute = registry.partition(":")
            names = getattr(import_module(f"eegadapt_cli.{module}"), attribute)
            yield from (head + comma + name for name in names if name.startswith(tail.lower()))

    return complete


MODELS = "backbones.registry:MODELS"
ADAPTERS = "adapters.registry:ADAPTERS"
DATASETS = "datasets.registry:DATASETS"
REGIMES = "training.regimes:REGIMES"

WorkspaceOption = Annotated[
    Path | None,
    typer.Option(
        "--workspace",
        metavar="DIR",
        help="Where datasets, cache and runs are kept. "
        "Default: $EEGADAPT_WORKSPACE, else ./eegadapt-workspace.",
    ),
]
FormatOption = Annotated[
    Format, typer.Option("--format", case_sensitive=False, help="How to print results.")
]
DatasetOption = Annotated[
    str | None,
    typer.Option("--dataset", metavar="NAME", help="Dataset.", autocompletion=completer(DATASETS)),
]
ModelOption = Annotated[
    str | None,
    typer.Option("--model", metavar="NAME", help="Model.", autocompletion=completer(MODELS)),
]
AdapterOption = Annotated[
    str | None,
    typer.Option("--adapter", metavar="NAME", help="Adapter.", autocompletion=completer(ADAPTERS)),
]
RegimeOption = Annotated[
    str | None,
    typer.Option("--regime", metavar="NAME", help="Regime.", autocompletion=completer(REGIMES)),
]
ReferenceOption = Annotated[
    str | None,
    typer.Option(
        "--reference",
        metavar="average|recorded",
        help="Re-reference to the average (default) or leave the reference as recorded.",
    ),
]
MontageOption = Annotated[
    str | None,
    typer.Option(
        "--montage", metavar="NAME_OR_FILE", help="Positions: an MNE montage or a position file."
    ),
]
ChannelsOption = Annotated[
    str | None, typer.Option("--channels", metavar="A,B,...", help="Use only these channels.")
]
UnitOption = Annotated[
    str | None,
    typer.Option(
        "--unit", metavar="V|mV|uV|nV", help="The unit of the stored numbers, if the file is wrong."
    ),
]
DeviceOption = Annotated[
    str, typer.Option("--device", metavar="NAME", help="auto, cpu, cuda or cuda:N.")
]
RunArgument = Annotated[
    str,
    typer.Argument(
        metavar="RUN",
        help="A run id, or a cell as dataset/model/adapter/regime: its best seed by validation.",
    ),
]
