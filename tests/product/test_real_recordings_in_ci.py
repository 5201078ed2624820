"""Without the real recordings, their tests skip on a laptop and fail in CI."""

import conftest
import pytest

OUTCOMES = pytest.skip.Exception, pytest.fail.Exception


@pytest.mark.parametrize(
    ("ci", "fails"),
    [(None, False), ("", False), ("0", False), ("False", False), ("true", True), ("1", True)],
)
def test_a_missing_folder(monkeypatch, tmp_path, ci, fails):
    monkeypatch.setenv("EEGADAPT_TEST_DATA", str(tmp_path / "absent"))
    monkeypatch.delenv("CI", raising=False)
    if ci is not None:
        monkeypatch.setenv("CI", ci)
    with pytest.raises(OUTCOMES, match="EEGADAPT_TEST_DATA") as outcome:
        conftest.data.__wrapped__()
    assert outcome.type is OUTCOMES[fails]


def test_a_folder_that_is_there_is_used_in_ci(monkeypatch, tmp_path):
    monkeypatch.setenv("EEGADAPT_TEST_DATA", str(tmp_path))
    monkeypatch.setenv("CI", "true")
    assert conftest.data.__wrapped__() == tmp_path.resolve()
