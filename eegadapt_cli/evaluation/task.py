"""What a model predicts: its outputs, its loss, and the score by which it is chosen.

The loss takes tensors, yet importing this module does not import torch.
"""

from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field

from eegadapt_cli.errors import UsageError
from eegadapt_cli.evaluation.metrics import mean_recall
from eegadapt_cli.identity import Frozen

if TYPE_CHECKING:
    import pandas as pd
    from torch import Tensor


class Classification(Frozen):
    """One logit per class, trained by cross-entropy and chosen by balanced accuracy."""

    kind: Literal["classification"] = "classification"
    classes: tuple[str, ...]

    @property
    def n_outputs(self) -> int:
        return len(self.classes)

    def encode(self, targets: "pd.Series") -> np.ndarray:
        """Return each window's class index."""
        return targets.cat.set_categories(self.classes).cat.codes.to_numpy(np.int64, copy=True)

    def weights(self, encoded: np.ndarray, train: np.ndarray, balanced: bool) -> np.ndarray:
        """Return each window's weight in the loss."""
        if not balanced:
            return np.ones(len(encoded))
        counts = np.bincount(encoded[train], minlength=self.n_outputs)
        return (counts.mean() / counts)[encoded]

    def losses(self, outputs: "Tensor", encoded: "Tensor") -> "Tensor":
        """Return each window's loss, for outputs (..., windows, classes)."""
        return -outputs.log_softmax(-1).gather(-1, encoded[..., None])[..., 0]

    def score(self, outputs: np.ndarray, encoded: np.ndarray) -> np.ndarray:
        """Return the mean recall over the classes present, for outputs (..., windows, classes)."""
        members = np.eye(self.n_outputs)[encoded]
        return mean_recall((outputs.argmax(-1) == encoded) @ members, members.sum(0))

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        """Return probabilities."""
        from scipy.special import softmax

        return softmax(outputs, -1)


class Regression(Frozen):
    """One standardised number, trained and chosen by its squared error."""

    kind: Literal["regression"] = "regression"
    mean: float  # of the training targets
    std: float

    @property
    def n_outputs(self) -> int:
        return 1

    def encode(self, targets: "pd.Series") -> np.ndarray:
        """Return the standardised targets."""
        return ((targets.to_numpy(float) - self.mean) / self.std).astype(np.float32)

    def weights(self, encoded: np.ndarray, train: np.ndarray, balanced: bool) -> np.ndarray:
        """Return each window's weight in the loss."""
        return np.ones(len(encoded))

    def losses(self, outputs: "Tensor", encoded: "Tensor") -> "Tensor":
        """Return each window's loss, for outputs (..., windows, 1)."""
        return (outputs[..., 0] - encoded).square()

    def score(self, outputs: np.ndarray, encoded: np.ndarray) -> np.ndarray:
        """Return 1 - MSE / the training variance, which unlike R² exists for one held-out value."""
        return 1 - np.square(outputs[..., 0] - encoded).mean(-1, dtype=float)

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        """Return numbers in the targets' unit."""
        return outputs.astype(float) * self.std + self.mean


Task = Annotated[Classification | Regression, Field(discriminator="kind")]


def task_for(targets: "pd.Series") -> Task:
    """Return the task for these training targets, which are categories or numbers."""
    if targets.dtype == "category":
        return Classification(classes=tuple(targets.cat.categories))
    values = targets.to_numpy(float)
    if values.min() == values.max():
        raise UsageError(
            f"Every training window has the target {values[0]:g}, so there is nothing to learn. "
            "Add windows, or people, with other values."
        )
    return Regression(mean=values.mean(), std=values.std())
