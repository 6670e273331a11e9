"""Names go on columns only where the two plainly agree."""

import pytest
from oracle import answers, asked, refused, rows

import esquadro as eq

CROPS = '"A";"10";"20";"30";"40"\n"B";"11";"21";"31";"41"\n"C";"12";"22";"32";"45"\n'


@pytest.mark.parametrize(
    ("text", "names", "count"),
    [
        (
            '"Tabela 1"\n"Município";"Ano x Produto"\n"Município";"2019";;"2020"\n'
            f'"Município";"Milho";"Soja";"Milho";"Soja"\n{CROPS}"Fonte: simulação"',
            ["Município", "2019 Milho", "2019 Soja", "2020 Milho", "2020 Soja"],
            3,
        ),
        (
            f"UF;Peso;;Altura;\n;inicial;final;inicial;final\n{CROPS}",
            ["UF", "Peso inicial", "Peso final", "Altura inicial", "Altura final"],
            3,
        ),
        (f"UF;Ano;;;\n;2018;2019;2020;2021\n{CROPS}", ["UF", "2018", "2019", "2020", "2021"], 3),
        ('"Tabela"\n"UF";"Ano"\n"UF";"2021"\n"A";"5"\n"B";"7"', ["UF", "2021"], 2),
        ('"Tabela"\n"UF";"Ano"\n"UF";"2021";""\n"A";"5";"t"\n"B";"7";"t"', None, 2),
        ('"UF";"Mês"\n"UF";"maio 2020";"junho 2020"\n"A";"5";"1"\n"B";"7";"2"', None, 2),
        ('"Mês",""\n"maio 2020","0.1"\n"junho 2020","0.2"', ["Mês", "column2"], 2),
        ("UF;2019;2020\nA;1;2\nB;3;5", ["UF", "2019", "2020"], 2),
        ("site,x,y\nA,NA,NA\nB,1,2\nC,3,4", ["site", "x", "y"], 3),
        ("trat,y\ntrat,NA\ncontrole,2\ntrat,4", ["trat", "y"], 3),
        ("Título,\namostra,Na\nA,1\nB,2", ["amostra", "Na"], 2),
        ("Pesagens, por raça\nid,x,y\nA,1,2\nB,3,4", ["id", "x", "y"], 2),
        ("id;x;y;z\n;kg;;\nA;1;2;3\nB;3;4;5", ["id", "x", "y", "z"], 2),
        ("a  b c\n1\t2\t3\n4\t5\t7", ["a", "b", "c"], 2),
        ("ano\tpeso vivo  idade\n2001\t2\t3\n2002\t5\t7", ["ano", "peso vivo", "idade"], 2),
        ("ano\tx y\tz\n2001\t2\t3\t1\n2002\t5\t7\t1", ["ano", "x", "y", "z"], 2),
        ("\tpeso vivo\tx\n0\t2\t3\n1\t5\t7", ["column1", "peso vivo", "x"], 2),
        (",x,notes\n0,1,\n1,2,", ["column1", "x", "notes"], 2),
        ("     x  y\na  1.5  2\nb  2.5  7", ["column1", "x", "y"], 2),
        ("x,y,\n1,2,\n3,,died\n4,5,", ["x", "y", "column3"], 3),
        ("Data,A,B,\n1/1/21,1,\n2/1/21,2,\n13/1/21,,\n14/1/21,3,4,", ["Data", "A", "B"], 4),
        ('# a, b, c\n# 2020\nx,y\n1,2\n# a remark, "here\n3,4\n# the end', ["x", "y"], 2),
        ("# simulated\n# x y\n1 2\n3 4", ["x", "y"], 2),
        ("#x,y\n1,2\n3,4", ["x", "y"], 2),
        ("#,x\n1,2\n3,4", ["#", "x"], 2),
        ("# of eggs,x\n1,2\n3,4", ["# of eggs", "x"], 2),
        ("#a,b\np,q\nr,s", ["a", "b"], 2),
        ("id,x\n#1,2\n#2,4\n#3,5", ["id", "x"], 3),
        ("x,y\n#N/A,2\n3,4\n5,6", ["x", "y"], 3),
        ('g,y\n"one\n#two",2\nb,4\nc,5', ["g", "y"], 3),
        ("# a comment; with, marks\n" * 15_000 + "x\ty\n1\t2\n3\t4", ["x", "y"], 2),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_headers_that_need_no_question(write, text, names, count):
    table = eq.read(write(text)).to_polars()
    assert table.height == count
    assert names is None or table.columns == names


@pytest.mark.parametrize(
    ("text", "column", "readings"),
    [
        ("a\t\tb\tc\n1\t2\t3\n4\t5\t6", "b", [[2, 5], [3, 6]]),
        ("a;;b;c;\n1;2;3;\n4;5;6;", "b", [[2, 5], [3, 6]]),
        ("\ta\tb\n7\t2\t\n4\t5\t", "a", [[7, 4], [2, 5]]),
        ("a\tb\t\n1\t\t3\n4\t\t6", "b", [[3, 6], [None, None]]),
        ("a,b\np,2,3\nq,5,6", "b", [[3, 6], [2, 5]]),
        ("a b\n7 2 3\n4 5 6", "b", [[3, 6], [2, 5]]),
        ("id\tx y\n1\t2\t3\n2\t5\t6", "id", [[2, 5], [1, 2], [1, 2]]),
        ("x,y\n1,2\n#3,4\n5,6", "y", [[2, 6], None]),
        ("g,y\na,2\n#b,4\nc,6\nd,7", "y", [[2, 6, 7], [2, 4, 6, 7]]),
        ("a,b,c\n1,2,3\n4,5\n7,8,9", "c", [[3, None, 9]]),
    ],
)
def test_headers_that_need_one(write, text, column, readings):
    path = write(text)
    choices = asked(eq.read, path).choices
    assert len(choices) == len(readings)
    for choice, values in zip(choices, readings, strict=True):
        if values:
            assert eq.read(path, **choice.options).to_polars()[column].to_list() == values


def test_a_first_row_of_words_may_be_either(write):
    path = write("site,x,y\nUpstream,ND,BDL\nBridge,1,NA\nMill,3,4")
    assert answers(path) == [
        [("Upstream", None, None), ("Bridge", 1, None), ("Mill", 3, 4)],
        [("Bridge", 1, None), ("Mill", 3, 4)],
    ]


@pytest.mark.parametrize(
    "text", ["A,1999,2005\nB,1950,2001\nC,1960,2020", "Título\n1;;\n2;3;4\n5;6;7"]
)
def test_an_observation_is_never_the_header(write, text):
    assert len(answers(write(text))[0]) == 3


@pytest.mark.parametrize("above", [3, 400])
def test_a_doubled_tab_in_one_row(write, above):
    text = "a\tb\tc\t\n" + "1\t2\t3\t\n" * above + "4\t\t5\t6\n" + "1\t2\t3\t\n"
    with refused(f"line {above + 2}", "doubled"):
        eq.read(write(text))


def test_quotes_beside_spaces_and_text(write):
    assert rows(write('g,y\n"a" ,1\n "b"\t,2\n"5" pipe,3\n"say ""x""\nthen",4')) == [
        ("a", 1),
        ("b", 2),
        ('"5" pipe', 3),
        ('say "x"\nthen', 4),
    ]


def test_a_name_is_found_with_its_hash(write):
    assert eq.ols("y ~ `#x`", write("#x,y\n1,2\n3,4\n4,7")).n == 3
