"""Leaving out a model's own training people in turn, so that everybody counts in its accuracy."""

import numpy as np

from eegadapt_cli.cache.spool import taken
from eegadapt_cli.conventional.stack import VARIANTS, Variant
from eegadapt_cli.evaluation.task import Classification
from eegadapt_cli.model.portable import PortableModel
from eegadapt_cli.model.stacked import StackedModel
from eegadapt_cli.model.tangent import TangentModel
from eegadapt_cli.training.carried_fit import ridge_head
from eegadapt_cli.training.data import TrainingData
from eegadapt_cli.training.logistic_head import logistic_head
from eegadapt_cli.training.stacking import Stacker, summarised


def held_out(
    data: TrainingData, model: PortableModel
) -> tuple[np.ndarray, dict[Variant, np.ndarray]] | None:
    """Return the fitted rows, and their values by a head like the model's that lacked their person.

    The model is a stack or `tangent`. None if the people are too few for that.
    """
    rows = np.sort(data.fitted)
    places = data.inner_groups(rows, "cross-subject")
    groups = [rows[at] for at in places]
    if isinstance(model, StackedModel):
        stacker = Stacker(model.config, data.windows, summarised(data, model.config))
        head = stacker.fit(data.task, data.weights[rows], rows, groups, rows[:0])
        return head.rows, head.held_out
    assert isinstance(model, TangentModel)
    matrices = [data.adaptation.fixed_matrix(at) for at in range(len(data.windows.recordings))]
    features = taken(model.feature_table(data.windows, matrices), rows)
    if isinstance(data.task, Classification):
        fit = logistic_head(data, rows, features, places)
    else:
        fit = ridge_head(data, rows, features, places)
    if fit is None:
        return None
    return np.concatenate(groups), dict.fromkeys(VARIANTS, data.task.decode(fit.held_out))
