import pytest


@pytest.fixture(params=["memory", "sqlite", "postgresql"])
def anywhere(request, tmp_path):
    """What to give as `store=`."""
    if request.param == "postgresql":
        return request.getfixturevalue("postgres")()
    return None if request.param == "memory" else str(tmp_path / "study.db")
