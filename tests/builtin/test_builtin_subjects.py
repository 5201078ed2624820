import random

import pytest

from eegadapt_cli.datasets.builtin import bcic2a, faced, mdd, physionet
from eegadapt_cli.datasets.builtin.subjects import described
from eegadapt_cli.errors import UsageError


@pytest.mark.parametrize(
    ("loader", "typed", "chosen"),
    [
        (physionet, " 3 - 4, 1,3", "S001 S003 S004"),
        (physionet, "s002–S003", "S002 S003"),
        (faced, "0,sub-007", "000 007"),
        (bcic2a, "A09", "A09"),
        (mdd, "30-31", "H30 MDD30 MDD31"),
        (mdd, "h1-2,MDD 3", "H1 H2 MDD3"),
    ],
)
def test_subjects_as_people_type_them(loader, typed, chosen):
    assert loader.PROTOCOL.choose(typed) == chosen.split()


@pytest.mark.parametrize("typed", ["", "0", "5-3", "1-110", "-1", "1.5", "H1", "1-" + "9" * 5000])
def test_a_wrong_choice_names_the_subjects_there_are(typed):
    with pytest.raises(UsageError, match="S001 to S109"):
        physionet.PROTOCOL.choose(typed)


def test_a_description_of_subjects_chooses_them_again():
    rng = random.Random(0)
    for protocol in [physionet.PROTOCOL, mdd.PROTOCOL] * 50:
        everyone = list(protocol.splits)
        starts = rng.sample(range(len(everyone)), 3)
        rows = {row for start in starts for row in range(start, start + rng.randint(1, 9))}
        subjects = [subject for row, subject in enumerate(everyone) if row in rows]
        assert protocol.choose(described(subjects).replace(" to ", "-")) == subjects


@pytest.mark.parametrize(
    ("loader", "train", "val", "test"),
    [
        (bcic2a, "1-3", "4-6", "7-9"),
        (physionet, "1-70", "71-89", "90-109"),
        (faced, "0-79", "80-99", "100-122"),
        (mdd, "1-2,H10-22,MDD10-21", "H23-25,MDD22-25", "3-9,26-34"),
    ],
)
def test_the_splits_are_the_papers(loader, train, val, test):
    parts = {"train": train, "val": val, "test": test}
    expected = {s: split for split, typed in parts.items() for s in loader.PROTOCOL.choose(typed)}
    assert loader.PROTOCOL.splits == expected
