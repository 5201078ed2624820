"""What a dataset's id and a recording's cache key cover, and that stored ones stay."""

import json
from pathlib import Path

import pytest
from lab_files import lab, manifest, own, stored

from eegadapt_cli.io.source import Source
from eegadapt_cli.preprocessing.config import Preprocessing
from eegadapt_cli.store.windows import recording_key

FORMAT_1 = Path(__file__).parents[1] / "store/format-1/datasets/lab"


@pytest.mark.parametrize("setting", [{"window": 3.0}, {"band": (0.5, None)}, {"notch": (50.0,)}])
def test_the_id_covers_the_settings_that_a_key_may_leave_out(cli, tmp_path, setting):
    cli(*own(manifest(tmp_path, lab(tmp_path, 1))))
    dataset = stored(cli)[0]
    other = dataset.preprocessing.model_copy(update=setting)
    assert dataset.id == dataset.content_id()
    assert dataset.id != dataset.model_copy(update={"preprocessing": other}).content_id()


def test_keys_are_those_of_format_1():
    """If a default changes, this fails: cached windows would pass for those of the new default."""
    record = json.loads(next(FORMAT_1.glob("*.json")).read_bytes())
    preprocessing = Preprocessing(**record["preprocessing"])
    for recording in record["recordings"]:
        key = recording_key(recording["sha256"], Source(**recording["source"]), preprocessing)
        assert key == recording["key"]


def rewrite_as_format_1(cli, old_id):
    dataset, folder = stored(cli)[0], cli.workspace / "datasets/lab"
    record = dataset.model_dump(mode="json") | {"format": 1, "id": old_id}
    for recording in record["recordings"]:
        subject = recording["source"]["subject"]
        recording["labels"] = [dataset.classes.index(name) for name in recording.pop("targets")]
        recording["path"], recording["subject"] = recording["source"]["path"], subject
        recording["split"] = dataset.split_by_subject[subject]
    (folder / f"{dataset.id}.json").unlink()
    (folder / f"{old_id}.json").write_text(json.dumps(record))
    (folder / "current").write_text(old_id)


@pytest.mark.parametrize("other_version_between", [False, True])
def test_the_same_recordings_keep_their_format_1_id(cli, tmp_path, other_version_between):
    command = own(manifest(tmp_path, lab(tmp_path)))
    first = cli.json(*command)
    rewrite_as_format_1(cli, "0" * 32)
    if other_version_between:
        assert cli.json(*command, "--notch", 50)["id"] not in (first["id"], "0" * 32)
    assert cli.json(*command) == first | {"id": "0" * 32, "cached": True}
