from pathlib import Path

import polars as pl
import pytest

LAB = 'diagram = "heat -> y"\nreward = "y"\nlevels = { heat = { low = 60, high = 140 }, y = "float" }'


def test_a_batch_comes_back_with_the_settings_as_they_were_made(cli):
    Path("p.toml").write_text(LAB)
    assert "endless" in cli("arms", "p.toml")
    assert cli("arms", "p.toml", "--json")["sets"] == [{"set": ["heat"], "arms": None}]
    assert "the settings of" in cli("start", "p.toml", "s.db", "--seed", 0)
    cli("next", "s.db", "--count", 10, "--out", "batch.csv")
    batch = pl.read_csv("batch.csv").with_columns(pl.col("heat").round())
    batch = batch.with_columns(y=-((pl.col("heat") - 90) ** 2))
    batch.with_columns(pl.col("heat").reverse()).write_csv("mixed.csv")
    assert "decision 1 was" in cli("record", "s.db", "--file", "mixed.csv", status=2)
    batch.write_csv("filled.csv", separator=";", decimal_comma=True)
    for new in (10, 0):
        assert cli("record", "s.db", "--file", "filled.csv", "--json")["new"] == new
    found = cli("recommend", "s.db", "--baseline", "heat=100", "--json")
    assert found["action"]["heat"] == pytest.approx(90, abs=1)
    assert found["difference_low"] < 100 < found["difference_high"]
    cli("export", "s.db", "out.csv")
    assert pl.read_csv("out.csv")["heat"].equals(batch["heat"])
