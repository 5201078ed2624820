"""Windows that are computed while a model loads."""

from dataclasses import replace
from threading import Event

import numpy as np
import pytest

from eegadapt_cli.cache.rows import Computed
from eegadapt_cli.errors import EegadaptError
from eegadapt_cli.model.prefetch import computed_meanwhile
from eegadapt_cli.montage.standard import standard_cap
from eegadapt_cli.windows import RecordingWindows, Windows

VALUES = np.arange(2 * 40 * 250, dtype=np.float32).reshape(2, 40, 1, 250)  # 1,000 bytes a window


def counted(made, reached, goal):
    def recording(values):
        def compute():
            for block in np.split(values, 4):
                made.append(block)
                if len(made) == goal:
                    reached.set()
                yield block

        return RecordingWindows("a", cap, Computed(values.shape, compute), range(40))

    cap = standard_cap(["Cz"])
    return Windows(tuple(map(recording, VALUES)), 250)


@pytest.mark.parametrize(("budget", "early"), [(5e-6, 1), (55e-6, 6), (1, 8)])
def test_each_pass_gives_all_windows_and_none_is_computed_in_vain(monkeypatch, budget, early):
    monkeypatch.setenv("EEGADAPT_MEMORY_GB", str(budget))
    made, reached = [], Event()
    with computed_meanwhile(counted(made, reached, early)) as windows:
        assert reached.wait(60)
    assert len(made) == early
    for passes in (1, 2):
        found = [np.concatenate(list(each.data.blocks())) for each in windows.recordings]
        np.testing.assert_array_equal(found, VALUES)
        assert len(made) == 8 * passes


def test_an_error_in_reading_is_raised():
    def unreadable():
        raise EegadaptError("it ends early")
        yield

    windows = counted([], Event(), 0)
    broken = replace(windows.recordings[0], data=Computed((40, 1, 250), unreadable))
    with (
        pytest.raises(EegadaptError, match="ends early"),
        computed_meanwhile(windows.with_recordings([broken])),
    ):
        pass
