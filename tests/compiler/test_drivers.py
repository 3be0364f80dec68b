from pathlib import Path

from dobandit.compiler.drivers import fingerprint
from dobandit.experiments.loop import play
from dobandit.policies.thompson import ThompsonState
from dobandit.policies.ucb import UCBState


def test_a_driver_is_renamed_when_a_kernel_that_it_reaches_changes(monkeypatch):
    def edited(name):
        with monkeypatch.context() as patch:
            read = Path.read_bytes
            patch.setattr(Path, "read_bytes", lambda path: read(path) + b"#" * (path.name == name))
            return fingerprint([play, ThompsonState])

    assert edited("kl_ucb.py") == fingerprint([play, ThompsonState]) != fingerprint([play, UCBState])
    assert len({edited(name) for name in ("kl_ucb.py", "thompson.py", "tally.py", "loop.py")}) == 4
