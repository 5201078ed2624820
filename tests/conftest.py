import json
import os
from pathlib import Path

import pytest
from typer.testing import CliRunner

from eegadapt_cli.cli.app import app

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings, which are not part of this repository."""
    folder = Path(os.environ.get("EEGADAPT_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no real recordings in {folder}; set EEGADAPT_TEST_DATA")
    return folder.resolve()


class Cli:
    """Runs commands in one workspace and checks their exit code."""

    def __init__(self, workspace):
        self.workspace = workspace

    def __call__(self, *args, code=0):
        args = [*map(str, args), "--workspace", str(self.workspace)]
        result = CliRunner().invoke(app, args + ["--debug"] * (code == 0), catch_exceptions=False)
        assert result.exit_code == code, result.output
        assert "This is unexpected" not in result.stderr
        return result

    def json(self, *args, code=0):
        return json.loads(self(*args, "--format", "json", code=code).stdout)

    def error(self, *args, code=1):
        return self(*args, code=code).stderr


@pytest.fixture
def cli(tmp_path):
    return Cli(tmp_path / "workspace")
