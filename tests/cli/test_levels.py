from pathlib import Path

import pytest

from dobandit.cli.app import main


def test_the_levels_taken_from_logs_are_reported_once(cli, capsys):
    Path("d.dag").write_text("age -> {X Y}; X -> Y")
    rows = (f"{20 + row % 37},{'ab'[row % 2]},{row % 3 // 2}\n" for row in range(200))
    Path("old.csv").write_text("age,X,Y\n" + "".join(rows))
    with pytest.raises(SystemExit, match="0"):
        main(["estimate", "d.dag", "--reward", "Y", "--log", "old.csv", "--levels-from-logs"])
    printed = capsys.readouterr()
    assert 'age: numbers (20 to 56); X: "a", "b"; Y: 0, 1.' in printed.err
    assert "Levels from" not in printed.out
