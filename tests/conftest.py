import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from textsom.cli.app import main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def state_directory(tmp_path_factory):
    """Keep the records of output files out of the user's state directory."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def data():
    """The directory of public data sets."""
    directory = os.environ.get("TEXTSOM_DATA")
    if not directory:
        pytest.skip("needs the public data: set TEXTSOM_DATA (see corpora/README.md)")
    return Path(directory)


@pytest.fixture(scope="session")
def full():
    """Whether long tests run in their full form (TEXTSOM_FULL=1)."""
    return os.environ.get("TEXTSOM_FULL") == "1"


@dataclass
class Run:
    status: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Run `textsom` in this process and assert exit code `status`, unless that is None."""

    def run(*arguments, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        result = Run(stop.value.code or 0, *capsys.readouterr())
        assert status in (None, result.status), result.err
        return result

    return run
