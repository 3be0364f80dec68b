import random
from xml.etree import ElementTree

import networkx as nx
import pytest
import truth

import dobandit as db


def test_projection_matches_the_definition():
    rng = random.Random(0)
    for _ in range(1_000):
        diagram = truth.random_diagram(rng, 7, hidden=rng.randrange(5))
        projected = diagram.project()
        found = set(projected.directed), set(map(frozenset, projected.bidirected))
        assert found == truth.projection(diagram, diagram.hidden)


def test_districts_join_what_hidden_causes_join():
    diagram = db.Diagram.parse("u [latent]; u -> {a b}; b <-> c; c -> d")
    assert set(diagram.districts()) == {frozenset("abc"), frozenset("d")}


def test_a_random_diagram_has_the_stated_shape():
    diagram = db.Diagram.random(20, seed=3)
    assert (len(diagram.directed), len(diagram.bidirected)) == (30, 10)
    assert diagram.ancestors(["V19"]) == set(diagram.nodes)
    assert diagram == db.Diagram.random(20, seed=3) != db.Diagram.random(20, seed=4)


def test_networkx_keeps_both_edges_of_a_pair_and_the_marks():
    diagram = db.Diagram.parse("X -> Y; X <-> Y; u [latent]; u -> X; Y [outcome]")
    back = db.Diagram.from_networkx(diagram.to_networkx())
    assert (back, back.outcome) == (diagram, "Y")
    assert db.Diagram.from_networkx(nx.DiGraph([(1, 2)])).directed == (("1", "2"),)
    with pytest.raises(db.DiagramError, match="1 -- 2"):
        db.Diagram.from_networkx(nx.Graph([(1, 2)]))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"directed": [("a", "b"), ("b", "c"), ("c", "a")]}, "a -> b -> c -> a"),
        ({"directed": [("a", "a")]}, "a -> a"),
        ({"directed": ["ab"]}, "pair of names"),
        ({"directed": [("Age", "b")], "hidden": ["age"]}, 'did you mean "Age"'),
        ({"nodes": "abc"}, "list of names"),
        ({"nodes": [str(number) for number in range(5_001)]}, "at most 5,000"),
    ],
)
def test_a_bad_diagram_is_refused(keywords, message):
    with pytest.raises(db.InputError, match=message):
        db.Diagram(**keywords)


def test_the_drawing_shows_every_name_as_text_and_every_edge():
    diagram = db.Diagram([("<script>", "a&b"), ("a&b", "Y"), ("<script>", "Y")], [("a&b", "Y")])
    svg = ElementTree.fromstring(diagram.to_svg())
    assert [text.text for text in svg.findall("{*}text")] == list(diagram.nodes)
    assert len(svg.findall("{*}path")) == 4
