"""Whatever changes the meaning of an edge or a variable is understood, or refused with its cause."""

import re
import time
from contextlib import suppress

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dobandit as db


def dot(statements):
    return f"digraph {{ {statements} }}"


def gml(*parts, head="directed 1"):
    return f'graph [ {head} node [ id 0 label "a" ] node [ id 1 label "b" ] {" ".join(parts)} ]'


def edge(attributes=""):
    return f"edge [ source 0 target 1 {attributes} ]"


def tetrad(edges, nodes="a;b"):
    return f"Graph Nodes:\n{nodes}\n\nGraph Edges:\n1. {edges}\n"


# Each text, and the same diagram as plain arrows.
READ = {
    # DOT's edges
    dot("a -> b [dir=both, arrowtail=none, arrowhead=normal]"): "a -> b",
    dot("a -> b [dir=both, arrowtail=vee, arrowhead=none]"): "b -> a",
    dot("a -> b [dir=both, arrowtail=empty, arrowhead=lvee]"): "a <-> b",
    dot("a -> b [arrowtail=normal]; b -> c [arrowhead=tee]"): "a -> b -> c",
    dot("a -> b [dir=back, arrowhead=odot]"): "b -> a",
    dot('edge [dir=both]; a -> b [dir=""]; b -> c [dir=forward]; c -> d'): "a -> b -> c <-> d",
    dot("a -> b [bidirected=True]; b -> c [bidirected=NaN]"): "a <-> b -> c",
    dot('a -> b [style="dashed,invis"]; gap [style=invis]; gap -> a [style=invis]'): "a; b",
    dot("u [style=invis, latent=true]; u -> a"): "u [latent]; u -> a",
    "graph { a -- b [dir=forward] }": "a -> b",
    dot("a -> b; a -> b [dir=both]"): "a -> b; a <-> b",
    dot("a -> b [key=k]; a -> b [key=k, dir=both]"): "a <-> b",
    "strict " + dot("a -> b; a -> b [dir=both]"): "a <-> b",
    "strict " + dot("a -> b; edge [dir=both]; a -> b"): "a -> b",
    "strict graph { a -- b; b -- a [dir=back] }": "b -> a",
    # DOT's defaults and subgraphs
    dot('node [latent=true]; u; a [latent=false]; b [latent=""]; c [observed=yes]'): "u [latent]; a; b; c",
    dot('a; node [hidden=1]; a -> u; b [observed=""]'): "u [latent]; a -> u; b",
    dot("{ node [latent=true]; u } u -> a"): "u [latent]; u -> a",
    dot("subgraph s { a b } x -> subgraph s {}"): "x -> {a b}",
    dot("subgraph s { edge [dir=back] } subgraph s { a -> b } b -> c"): "b -> {a c}",
    dot("subgraph p { subgraph s { a } } x -> subgraph s { b }"): "a; x -> b",
    dot('a [target="_blank", s=0.5, u=red]'): "a",
    "DiGraph /* c */ <t> { NODE [Latent=TRUE]; u; U [latent=F] }": "u [latent]; U",
    dot("u [latent] a <- u -> b"): "u [latent]; a <- u -> b",
    # DOT's names
    dot('"a" + "b" -> y [label="x" + "y"]'): "ab -> y",
    dot("<x> -> y; x [label=<<b>X</b>>]; x:p:n -> z"): "x -> {y z}",
    dot('0 [label="Price"]; n1 [label="Sales"]; 0 -> n1'): "Price -> Sales",
    dot('price [label="List price"]; X1 [label="Sales"]; price -> X1'): "price -> X1",
    dot(r'node [label="\N"]; 0 [name=a]; 2 [label="week \N"]; 0 -> 1 -> 2'): "a -> 1 -> week 2",
    dot(r'0 [label="Ad\nspend\l"]; 1 [label=<<b>R&amp;D</b><br/>cost>]; 0 -> 1'): "Ad spend -> R&D cost",
    dot(r'0 [label="a\\N"]; 1 [shape=record, label="{<p> b}"]; 2 [label=""]'): r'"a\\N"; b; 2',
    # DAGitty and arrow text
    'dag { graph [bb="0,0,1,1"] a -> b }': "a -> b",
    'dag { graph [latent] edge [pos="1,2"] graph -> node }': '"graph" [latent]; "edge"; "graph" -> "node"',
    'strict dag { "a" + "b" -> y }': "ab -> y",
    "dag { u [l] v [u=1] a->b o->b }": "u [latent]; v [latent]; {a o} -> b",
    "dag { x' -> Crohn's } // not a o-> b": '"x\'" -> "Crohn\'s"',
    "ad\N{NO-BREAK SPACE}spend -> süd; su\N{COMBINING DIAERESIS}d -> y": "ad spend -> süd -> y",
    "Vitamin A\nVitamin A → y": "Vitamin A -> y",
    "variable cost → {a b}": "variable cost -> a; variable cost -> b",
    "a E\nb O\n\na b\nb a": "a <-> b",
    "a E\nb O\n\na b\nb a\na b": "a -> b; a <-> b",
    "age 2\nu U\n\nu age": "u [latent]; u -> age",
    "x; A": "{x A}",
    "x, A": "{x A}",
    # GML
    'graph [ directed 1 node [ id 0 name "a" ] node [ id 1 name "b" w Inf ] ' + edge() + " ]": "a -> b",
    'graph [ node [ id "a" name "other" ] node [ id 1 LabelGraphics [ text "b" ] ] ]': "a; b",
    'Creator "a graph tool" Version 1 graph [ # c\n node [ id 0 label "R&amp;D\n cost" ] ]': "R&D cost",
    gml(edge(), edge("bidirected 1")): "a -> b; a <-> b",
    gml("edge [ source 1 target 0 directed 1 ]", head="Creator Gephi"): "b -> a",
    gml(edge('graphics [ targetArrow "standard" ]'), head=""): "a -> b",
    gml(edge('graphics [ sourceArrow "standard" ]')): "b -> a",
    gml(edge('graphics [ sourceArrow "delta" targetArrow "standard" ]')): "a <-> b",
    gml(edge('graphics [ arrow "both" ]')): "a <-> b",
    gml(edge('graphics [ fill "#000000" ]')): "a -> b",
    gml('node [ id 2 label "box" isGroup 1 ] node [ id 3 label "u" gid 2 latent 1 ]'): "a; b; u [latent]",
    # Tetrad
    tetrad("a --> b pd pl"): "a -> b; a <-> b",
    tetrad("a --> b pd nl"): "a -> b",
    tetrad("a --> b [no edge]:0.1000;[a --> b pd pl]:0.9000;[edge]:0.9000"): "a -> b; a <-> b",
    tetrad("a --> b [a --> b dd nl]:0.8;[a --> b pd pl]:0.2;[edge]:1.0 dd nl"): "a -> b",
    tetrad("u --> pl", "(u);pl"): "u [latent]; u -> pl",
    tetrad("a --> su\N{COMBINING DIAERESIS}d", "a;süd"): "a -> süd",
}
REFUSED = {
    dot("a -> b [dir=both, arrowtail=odot]"): "circle arrowtail=odot",
    dot("a -> b [arrowtail=odot]"): "circle",
    dot("a -> b [dir=both, arrowtail=none, arrowhead=none]"): "a -- b is undirected",
    dot("0 [label=a]; 0 -> b [arrowhead=none]"): "a -- b is undirected",
    dot("a -> b [dir=both, arrowtail=inv]"): "a head or a tail",
    dot("a -> b [arrowhead=None]"): 'no arrowhead "None"',
    dot("a -> b [dir=Both]"): 'did you mean "both"',
    dot("a -> b [DIR=both]"): "capitals",
    dot("a -> b [style=INVIS]"): "lower case",
    dot("a -> b [lhead=cluster_c]"): "whole cluster",
    dot("a @-> b"): "undirected",
    "strict " + dot("a -> b [key=0]; a -> b [key=1, dir=both]"): "different keys",
    dot("u [style=invis]; u -> a"): '"u" is invisible',
    dot("0 [label=a]; a -> b"): 'same label, "a"',
    dot("ad-spend -> b"): "double quotes",
    dot("u [latent=maybe]"): '"latent" is "maybe"',
    dot("subgraph { latent=true; u }"): "on a graph",
    dot("edge [hidden=true]; u -> a"): "on edges",
    "u -> a [latent]": "on an edge",
    "dag { a -> b; b [s] }": "selection bias",
    "dag { 'ad spend' -> sales }": "double quotes",
    "'ad spend' -> sales": "double quotes",
    "dag { a + b -> c }": '"+" is not a name',
    "dag { node [shape=box] a -> b }": "only DOT has defaults",
    "dag { subgraph s { a } }": "only DOT has subgraphs",
    "dag { a o-> b }": "undirected in part",
    "a -o b": "undirected in part",
    "1. a --> b\n2. b --> c": "numbered",
    '<?xml version="1.0"?><graphml/>': "XML",
    "ad spend E\ny O\n\nad spend y": "ad%20spend",
    gml(edge(), head=""): 'lacks "directed 1"',
    gml(edge("directed 0")): "a -- b is undirected",
    gml(edge('graphics [ targetArrow "standard" ]'), edge("graphics [ width 2 ]")): "a -- b is undirected",
    gml(edge('graphics [ sourceArrow "transparent_circle" targetArrow "standard" ]')): "transparent_circle",
    gml(edge('graphics [ arrow "end" ]')): 'no arrow "end"',
    gml(edge("graphics [ source_arrow 3 ]")): "source_arrow",
    gml('node [ id 2 label "box" isGroup 1 ] edge [ source 2 target 0 ]'): 'group "box"',
    gml("edge [ source 0 target 7 ]"): 'undeclared id "7"',
    gml("edge [ source 0 ]"): 'no "target"',
    gml(edge("target 0")): '"target" is given twice',
    gml("node [ id 1 ]"): 'the id "1"',
    gml('node [ id 2 label "a" ]'): "same label",
    gml() + gml(): "one graph",
    tetrad("a --> s", "a;[s]"): "selection bias",
    tetrad("a --> b") + tetrad("b --> a"): "once each",
}


@pytest.mark.parametrize(("text", "arrows"), READ.items())
def test_a_text_means_what_its_format_says(text, arrows):
    assert db.Diagram.parse(text) == db.Diagram.parse(arrows)


@pytest.mark.parametrize(("text", "cause"), REFUSED.items())
def test_what_is_not_understood_is_refused_with_its_cause(text, cause):
    with pytest.raises(db.DiagramError, match=re.escape(cause)):
        db.Diagram.parse(text)


@pytest.mark.parametrize("mark", ["outcome", "o", "target"])
def test_each_spelling_of_the_outcome_gives_the_reward(mark):
    assert db.Diagram.parse(f"dag {{ y [{mark}] y -> z }}").outcome == "y"


def test_networkx_attributes_are_read_and_missing_values_are_unset():
    graph = nx.DiGraph()
    graph.add_nodes_from([("a", {"hidden": float("nan"), "u": 0.3}), ("b", {"observed": None})])
    graph.add_edge("a", "b", bidirected=float("nan"))
    graph.add_edge("b", "c", dir='"both"')
    graph.add_edge("u", "c")
    graph.latents = {"u"}
    assert db.Diagram.from_networkx(graph) == db.Diagram.parse("u [latent]; a -> b <-> c <- u")
    with pytest.raises(db.DiagramError, match="undirected"):
        db.Diagram.from_networkx(nx.Graph([("a", "b", {"dir": "forward"})]))


def test_a_diagram_survives_networkx_and_its_gml():
    diagram = db.Diagram.parse('u [latent]; y [outcome]; u -> "Größe & \\"x\\"" -> y; u -> y; u <-> y')
    graph = diagram.to_networkx()
    for back in (db.Diagram.from_networkx(graph), db.Diagram.parse("\n".join(nx.generate_gml(graph)))):
        assert (back, back.outcome) == (diagram, "y")


@pytest.mark.parametrize("name", ["graph", "node", "edge", "subgraph", "strict", "o", "0", "n1", "'a'", "+"])
def test_a_name_that_a_format_treats_specially_survives_writing(name):
    diagram = db.Diagram([("a", name), (name, "b")], [(name, "b")], hidden=[name])
    for text in (diagram.to_dagitty(), diagram.to_dot()):
        assert db.Diagram.parse(text) == diagram


@settings(max_examples=700)
@given(st.sampled_from([*READ, *REFUSED]), st.sampled_from([*READ, *REFUSED]), st.data())
def test_spliced_text_is_read_or_refused(text, other, data):
    start, source = data.draw(st.integers(0, len(text))), data.draw(st.integers(0, len(other)))
    piece = other[source : source + data.draw(st.integers(0, 20))]
    with suppress(db.InputError):
        diagram = db.Diagram.parse(text[:start] + piece + text[start + data.draw(st.integers(0, 8)) :])
        assert db.Diagram.parse(diagram.to_dot()) == db.Diagram.parse(diagram.to_dagitty()) == diagram


@pytest.mark.parametrize(
    "text",
    [
        'a -> "' + '\\"' * 100_000,
        "creator a " * 20_000,
        tetrad("a --> b" + " dd" * 100_000 + " c"),
        dot("subgraph s {" + " ".join(map(str, range(4_000))) + "}" + "subgraph s {} [latent=true] " * 4_000),
    ],
    ids=["quotes", "headers", "properties", "subgraphs"],
)
def test_repetition_does_not_stall_a_reader(text):
    start = time.process_time()
    with suppress(db.InputError):
        db.Diagram.parse(text)
    assert time.process_time() - start < 10
