"""Everything but the weights that it takes to rebuild a trained model. Stored with each run."""

from eegadapt_cli.preprocessing.config import Preprocessing
from eegadapt_cli.identity import Frozen
from eegadapt_cli.montage.cap import Cap
from eegadapt_cli.store.records import Run
from eegadapt_cli.store.runs import BLUEPRINT, Runs


class Blueprint(Frozen):
    """A run's model, with every default resolved, so that later defaults cannot change it."""

    model: str
    classes: tuple[str, ...]
    preprocessing: Preprocessing
    sfreq: float
    n_times: int  # the samples from the start of a window that the model takes
    home: tuple[Cap, ...]  # the training caps
    always_bad: tuple[str, ...]  # their channels that no training recording measured
    target: Cap  # what the matrix ends in
    scaling: str
    head: str
    labels_per_subject: bool
    labels_per_file: bool

    @property
    def recorded(self) -> list[Cap]:
        """The training caps as they were measured."""
        return [cap.with_bad(self.always_bad) for cap in self.home]


def read_blueprint(stored: Runs, run: Run) -> Blueprint:
    return Blueprint.model_validate_json(stored.file(run, BLUEPRINT).read_bytes())
