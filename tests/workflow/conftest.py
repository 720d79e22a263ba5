import pytest
from workspace import Workspace


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The small study, which tests copy."""
    space = Workspace(tmp_path_factory.mktemp("finished"))
    assert space.run()["train"] == ["ENMF_no-DP_seed=0", "ENMF_one-bit=1_seed=0"]
    return space
