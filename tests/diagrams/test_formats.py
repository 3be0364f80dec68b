import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dobandit as db

BIF = """network n { }
variable a { type discrete [ 2 ] { yes, no }; property note = "x;y"; }
variable b { type discrete [ 2 ] { <5, 5-12 }; }
probability ( a ) { table 0.3, 0.7; }
probability ( b | a ) { (yes) 0.1, 0.9; (no) 0.6, 0.4; }
"""
CASES = {
    "dag { ad -> visit -> sale }": "ad>visit visit>sale",
    "{a b} -> c": "a>c b>c",
    "c <- a <-> b": "a>c a=b",
    "A -> B, B --> C  # why\n\nA ↔ C": "A>B B>C A=C",
    "dag{ {X<->Y} -> {a b} }": "X=Y X>a X>b Y>a Y>b",
    '/* c */ strict digraph "g" {\n rankdir=LR\n node [shape=box]\n // c\n a:p -> b\n}\n': "a>b",
    "digraph { a, b -> c; c -> d [dir=both]; d -> e [dir=back]; a -> d [style=invis] }": "a>c b>c c=d e>d",
    "digraph { subgraph s { edge [dir=both]; a -> b } b -> nodes [label=<<b>x</b>>] }": "a=b b>nodes",
    "Graph Nodes:\r\na;b;c\r\n\r\nGraph Edges:\r\n1. a --> b dd nl\r\n2. b <-> c\r\nGraph Attributes:": "a>b b=c",
    'graph [ directed 1 node [ id 0 label "a" ] node [ id 1 ] edge [ source 0 target 1 ] ]': "a>1",
    "a E @0,1\nb O @1,1\n\na b": "a>b",
    "\ufeffgraph -> dag -> network": "graph>dag dag>network",
    BIF: "a>b",
}


@pytest.mark.parametrize(("text", "edges"), CASES.items())
def test_every_edge_is_read_and_no_variable_invented(text, edges):
    arrows, arcs = ([edge.split(sign) for edge in edges.split() if sign in edge] for sign in ">=")
    assert db.Diagram.parse(text) == db.Diagram(arrows, arcs)


def test_text_from_dagitty_net_gives_hidden_variables_and_the_reward():
    text = 'dag {\nbb="0,0,1,1"\nu [latent,pos="1,2"]\ny [outcome,pos="0,1"]\nu -> y [pos="3,4"]\n}'
    problem = db.Problem(db.Diagram.parse(text))
    assert (problem.diagram.nodes, problem.diagram.hidden, problem.reward) == (("u", "y"), ("u",), "y")


def test_plain_names_are_kept_as_written():
    assert db.Diagram.parse("Blood pressure -> Größe.cm -> p44/42 -> 007 -> x-ray").nodes == (
        "Blood pressure",
        "Größe.cm",
        "p44/42",
        "007",
        "x-ray",
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a -> b -> a", "a -> b -> a"),
        ("pdag { a -- b }", "a -- b"),
        ("graph { a -- b }", "a -- b"),
        ("Graph Nodes:\na;b\nGraph Edges:\n1. a o-> b", "a o-> b"),
        ("mag { a -> b }", "may hide a common cause"),
        ("dag { a [selected] a -> b }", "selection bias"),
        ("a, b -> c", "ambiguous"),
        ("u [latnet]; u -> x", 'did you mean "latent"'),
        ("A o-> B", "undirected in part"),
        ("graph TD\nA --> B", "Mermaid"),
        ("a -> {Heart rate, Health}", "in quotes"),
        ("a -> b\nb => c", "Line 2"),
        ("dag { a -> b", "ends too early"),
        ("  \n", "no variables"),
        ("dag " + "{" * 500 + "a" + "}" * 500, "nested"),
        ("graph [ a " + "[ a " * 5_000 + "1" + "]" * 5_001, "no variables"),
        (BIF.replace("(no) 0.6, 0.4;", ""), 'no row for \\("no"\\)'),
        (BIF.replace("(no)", "(yes)"), "repeated"),
        (BIF.replace("0.6", "0.9"), "sum to 1"),
        (BIF.replace("0.4;", "0.4; table 0.5, 0.5, 0.5, 0.5;"), "would replace"),
        (BIF.replace("(no)", "default 0.5, 0.5; default"), "a default already"),
    ],
    ids=lambda value: value[:20],
)
def test_a_refusal_shows_the_cause(text, message):
    with pytest.raises(db.InputError, match=message):
        db.Diagram.parse(text)


def test_a_file_that_cannot_be_read_is_named(tmp_path):
    with pytest.raises(db.InputError, match=r"absent\.dag"):
        db.Diagram.read(tmp_path / "absent.dag")
    (tmp_path / "old.dag").write_bytes("é -> b".encode("cp1252"))
    with pytest.raises(db.InputError, match=r"old\.dag is not UTF-8"):
        db.Diagram.read(tmp_path / "old.dag")


@given(
    st.lists(
        st.text(st.characters(exclude_characters="\r"), min_size=1).filter(str.strip),
        min_size=3,
        max_size=3,
        unique=True,
    )
)
def test_any_names_survive_writing_and_reading(names):
    diagram = db.Diagram([names[:2], names[1:]], [names[1:]], hidden=names[:1], outcome=names[2])
    for text in (diagram.to_dagitty(), diagram.to_dot()):
        back = db.Diagram.parse(text)
        assert (back, back.outcome) == (diagram, diagram.outcome)


@settings(max_examples=700)
@given(st.sampled_from(list(CASES)), st.data())
def test_damaged_text_is_read_or_refused(text, data):
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(text)))
        end = start + data.draw(st.integers(0, 6))
        text = text[:start] + data.draw(st.text('{}[]()<>-;,="\\\n 01a@#/|', max_size=3)) + text[end:]
    with suppress(db.InputError):
        diagram = db.Diagram.parse(text)
        assert db.Diagram.parse(diagram.to_dagitty()) == diagram


def test_every_real_file_is_read_with_all_its_edges_or_refused(data):
    refusals = {
        "doc_pdag": "a -- i",
        "Network1_amp_cyclic": "X1 -> X2 -> X1",
        "Network5_cont_cyclic": "X3 -> X4 -> X3",
    }
    counted = {"alarm": 46, "andes": 338, "asia": 8, "child": 25, "sachs.bif": 17, "doc_group_chain": 9}
    counted |= {
        "doc_group_source": 4,
        "doc_nested_edge_group": 9,
        "old_format_polzer_matrix": 69,
        "old_format_thoemmes": 14,
    }
    for path in sorted((data / "diagrams").glob("*/*")):
        if path.stem in refusals:
            with pytest.raises(db.DiagramError, match=refusals[path.stem]):
                db.Diagram.read(path)
            continue
        diagram = db.Diagram.read(path)
        written = len(re.findall(r"<->|->|<-|\bedge\s*\[", path.read_text()))
        assert len(diagram.directed) + len(diagram.bidirected) == counted.get(
            path.stem, counted.get(path.name, written)
        ), path


@pytest.mark.parametrize(
    ("old", "new"), [("old_format_thoemmes", "Thoemmes_2013"), ("old_format_polzer_matrix", "Polzer_2012")]
)
def test_the_old_format_gives_the_same_study(data, old, new):
    folder = data / "diagrams" / "dagitty"
    assert db.Diagram.read(folder / f"{old}.txt") == db.Diagram.read(folder / f"{new}.txt")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_dot_agrees_with_pydot(data):
    import pydot

    for path in (data / "diagrams" / "dot").iterdir():
        diagram = db.Diagram.read(path)
        for text in (path.read_text(), diagram.to_dot()):
            edges = pydot.graph_from_dot_data(text)[0].get_edges()
            assert {(e.get_source().strip('"'), e.get_destination().strip('"')) for e in edges} == set(
                diagram.directed
            )


def test_a_name_that_a_group_would_split_is_refused():
    with pytest.raises(db.DiagramError, match='Put "Blood fat" in quotes'):
        db.Diagram.parse("Diet -> Blood fat -> Health; Gene -> {Diet Blood fat}")
    both = db.Diagram.parse('{Blood fat} -> Health; Gene -> {"Blood sugar" Blood}; sugar -> Blood sugar')
    assert set(both.nodes) == {"Blood", "fat", "sugar", "Blood sugar", "Health", "Gene"}
