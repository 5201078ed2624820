"""Where an encoder's starting weights come from. Nothing here imports torch."""

from os import PathLike, fspath
from pathlib import Path
from typing import Literal

from eegadapt_cli.backbones.registry import MODELS
from eegadapt_cli.identity import Frozen
from eegadapt_cli.names import squash


class WeightSource(Frozen):
    """The hub, the untrained control, a file, or `none` for a model without pretraining."""

    kind: Literal["hub", "random", "file", "none"]
    file: str | None = None
    revision: str | None = None  # on the hub; None is the pinned one

    @classmethod
    def parse(
        cls, model: str, typed: str | PathLike[str], revision: str | None = None
    ) -> "WeightSource":
        """Read `hub`, `random` or a path, as `--weights` takes them."""
        if MODELS[model].checkpoint is None:
            return cls(kind="none")
        if squash(fspath(typed)) == "hub":
            return cls(kind="hub", revision=revision)
        if squash(fspath(typed)) == "random":
            return cls(kind="random")
        return cls(kind="file", file=str(Path(typed).expanduser().absolute()))

    def __str__(self) -> str:
        return self.file or self.kind
