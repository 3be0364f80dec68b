"""The bnlearn networks as bandit problems."""

import dobandit as db
from benchmarks.measure import data

SETTINGS = {
    "alarm": {
        "reward": "BP",
        "success": "NORMAL",
        "hidden": ["TPR", "INTUBATION", "VENTALV", "KINKEDTUBE", "PULMEMBOLUS", "HYPOVOLEMIA", "LVFAILURE"],
        "manipulable": ["MINVOLSET", "FIO2", "VENTLUNG", "CATECHOL", "STROKEVOLUME"],
    },
    "child": {
        "reward": "LowerBodyO2",
        "success": "12+",
        "hidden": ["Disease", "CardiacMixing"],
        "manipulable": ["DuctFlow", "LungParench", "HypoxiaInO2"],
    },
}


def network(name: str) -> db.World:
    return db.World.read(data(f"diagrams/bif/{name}.bif"), **SETTINGS[name])
