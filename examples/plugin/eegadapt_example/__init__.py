"""The descriptions. eegadapt imports them for every command, so nothing heavy belongs here."""

from eegadapt_cli.adapters.registry import Adapter
from eegadapt_cli.backbones.description import Backbone, Checkpoint

BANDPOWER = Backbone(
    title="Band power",
    module="eegadapt_example.bandpower",
    sfreq=100,
    scaling="microvolts",
    # No such file is published: use --weights random or --weights PATH.
    checkpoint=Checkpoint("your-lab/bandpower", "model.safetensors", None, "BSD-3-Clause"),
    min_times=25,
)

NEAREST = Adapter("the nearest measured electrode", "eegadapt_example.nearest:nearest")
