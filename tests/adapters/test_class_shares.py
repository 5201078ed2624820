"""Re-centering where people have their classes in other shares."""

import numpy as np
import pytest
from made_lab import recording
from pyriemann.estimation import Covariances
from pyriemann.geometry.base import invsqrtm
from pyriemann.geometry.mean import mean_riemann

import eegadapt_cli
from eegadapt_cli.adapters.recentring import AMPLITUDE, geometric_mean, whitener
from eegadapt_cli.cache.rows import Computed
from eegadapt_cli.evaluation.class_shares import is_uneven, skewed_subjects
from eegadapt_cli.montage.standard import standard_cap
from eegadapt_cli.store.datasets import load_dataset, save_dataset
from eegadapt_cli.store.workspace import Workspace
from eegadapt_cli.windows import RecordingWindows


def labelled(*people):
    """Each person is their recordings, and each recording the classes of its windows."""
    return [
        RecordingWindows("", None, None, (), str(at), targets=own)
        for at, person in enumerate(people)
        for own in person.split()
    ]


@pytest.mark.parametrize(
    ("people", "skewed", "uneven"),
    [
        (["aa bb", "aa bb", "aaa bbb"], set(), False),
        (["aa", "bbb", "a aa"], set(), False),  # a diagnosis
        (["aaaaaaaaa b", "aa bb"], set(), True),  # recordings count the same
        (["aa bb", "aa", "bb", "aa", "a b"], {"1", "2", "3"}, True),
        (["aaaaa b b b b b", "aa bb"], set(), False),  # windows count, as they are even
        (["a b", "b c", "a c"], set(), False),
        (["abab", "abab", "aaaaaaaaab"], {"2"}, True),
        (["aaaaab", "aaaaab", "aaaaaa"], set(), False),  # rare targets hardly move a mean
    ],
)
def test_whose_mean_would_erase_their_class(people, skewed, uneven):
    assert (skewed_subjects(labelled(*people)), is_uneven(labelled(*people))) == (skewed, uneven)


def test_recordings_count_the_same_as_in_pyriemanns_weighted_mean():
    rng, cap = np.random.default_rng(0), standard_cap(["C3", "Cz", "C4"])
    parts = [rng.normal(size=(3, 3)) @ rng.normal(size=(count, 3, 100)) for count in (12, 3)]
    own = [(RecordingWindows("", cap, Computed.of(x), range(len(x))), np.eye(3)) for x in parts]
    covariances = Covariances("lwf").transform(np.concatenate(parts))
    centre = mean_riemann(covariances, sample_weight=np.repeat([1 / 12, 1 / 3], [12, 3]))
    np.testing.assert_allclose(
        whitener(own, geometric_mean, by_recording=True), AMPLITUDE * invsqrtm(centre), rtol=1e-4
    )


def prepare(cli, rows):
    raws, subjects, labels = map(list, zip(*rows, strict=True))
    eegadapt_cli.prepare(
        "lab", raws, subjects=subjects, labels=labels, window=2, workspace=cli.workspace
    )


def some_with_one_class():
    wanted = [("open", "closed")] * 6 + [("open",), ("closed",)] * 2
    return [
        (recording(at, label), f"p{at}", label) for at, own in enumerate(wanted) for label in own
    ]


def test_people_with_one_class_keep_it(cli, caplog):
    prepare(cli, some_with_one_class())
    rows = eegadapt_cli.train(
        model="tangent", adapter="riemannian", folds=3, workspace=cli.workspace
    )
    assert "p6, p7, p8, p9" in caplog.text
    scores = {name: score for row in rows for name, score in row["subjects"].items()}
    assert len(scores) == 10 and min(scores.values()) == 1
    same = cli.json("eval", "--keep-channels", ",".join(recording(0, "open").ch_names))
    assert [row["confusion"] for row in same] == [row["confusion"] for row in rows]
    fewer = cli.json("eval", "--keep-channels", "O1,O2,C3,C4,Fz")
    assert [row["subjects"] for row in fewer] == [row["subjects"] for row in rows]


def test_re_centering_is_skipped_where_few_people_have_both_classes(cli):
    prepare(
        cli,
        [
            (recording(at, label), f"p{at}", label)
            for at in range(8)
            for label in ("open", "closed")
            if at == 0 or (label == "open") == at % 2
        ],
    )
    said = cli("train", "--model", "tangent", "--adapter", "ssi,riemannian").stderr
    assert "Skipped: lab: 7 of 8 people" in said


def test_a_long_calibration_file_does_not_outweigh_a_short_one(ready):
    ready.train("--model tangent --adapter riemannian")
    closed = recording(9, "closed")
    found = [
        [
            row["probabilities"]["closed"]
            for row in eegadapt_cli.predict(
                "tangent",
                closed,
                calibration=[closed, recording(9, "open", seconds=seconds)],
                workspace=ready.workspace,
            )
        ]
        for seconds in (12, 240)
    ]
    np.testing.assert_allclose(*found, atol=0.03)


def test_an_uneven_dataset_of_an_earlier_version_must_be_prepared_again(cli):
    prepare(cli, some_with_one_class())
    place = Workspace(cli.workspace)
    earlier = load_dataset(place, "lab").model_copy(update={"evened": False})
    save_dataset(place, earlier.model_copy(update={"id": earlier.content_id()}))
    assert "prepare lab" in cli.error(
        "train", "--model", "tangent", "--adapter", "riemannian", code=2
    )
    prepare(cli, some_with_one_class())
    assert load_dataset(place, "lab").id != earlier.content_id()
