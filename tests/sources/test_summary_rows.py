"""A row with figures leaves only when it is named as a summary and is one."""

import pickle
import statistics

import numpy as np
import pytest
from oracle import answers, asked, refused, rows

import esquadro as eq

FOUR = "id;x;y\na;1;2\nb;2;5\nc;3;5\nd;4;9\n"
FARMS = "f;x;y\nA;1;2\nA;2;5\nA;4;5\n{a}\nB;4;9\nB;5;9\nB;7;15\n{b}\n"


@pytest.mark.parametrize(
    ("text", "count"),
    [
        (FOUR + "TOTAL:;10;21", 4),
        (FOUR + "Soma (kg);10;", 4),
        (FOUR + "Total;;", 4),
        (FOUR + "Média;2,5;5,25\nMediana;2,5;5\nMín.;1;2\nMáx;4;9\nCV (%);51,6;54,7\nn;4;4", 4),
        (FOUR + "Variância;1,67;8,25\nErro padrão;0,65;1,44", 4),
        (FOUR + "\nTotal;10;21\nFonte: simulação", 4),
        ("x;y;id\n1;2;a\n2;5;b\n3;5;c\n6;12;Total", 3),
        (",id,x\n0,a,4\n1,b,5\n2,c,9\n3,Total,18", 3),
        ("g,share\na,33.3\nb,33.3\nc,33.3\nTotal,100.0", 3),
        ("g;share\na;12,5%\nb;37,5%\nc;50%\nTotal;100%", 3),
        ("g;v;w\na;1.200;1,5\nb;950;2\nc;2.000;1\nTotal;4.150;4,5", 3),
        (FARMS.format(a="Subtotal;7;12", b="Subtotal;16;33\nTotal;23;45"), 6),
        (FARMS.format(a="Total;7;12", b="Total;16;33\nTotal;23;45"), 6),
        (FARMS.format(a="A Total;7;12", b="B Total;16;33\nGrand Total;23;45"), 6),
        (FARMS.format(a="Total A;7;12", b="Total de B;16;33\nTotal geral;23;45"), 6),
        (FARMS.format(a="Média;2,33;4\nDP;1,53;1,73", b="Média;5,33;11\nDP;1,53;3,46"), 6),
        ("r;u;y\nN;a;1\nN;b;2\nN;Total;3\nS;c;4\nS;d;8\nS;Total;12\nTotal;;15", 4),
        ("sexo;uf;y\nTotal;SP;1\nTotal;RJ;2\nTotal;MG;4\nTotal;Total;7", 3),
        (FOUR + "Total mixed ration;5;7\nTotal;15;28", 5),
        (FOUR + "SE;5;7\nTotal;15;28", 5),
        (FOUR + "Std 1;5;7\nStd 2;6;7", 6),
        (FOUR + "Mean Machine;5;7\nSum of All Fears;6;7\nMax;1;1", 7),
        (FOUR + "SD;5;7\nSE;6;7", 6),
        (FOUR + "Obs 12;5;7\nSource A;6;7\n*Mimosa;1;2", 7),
        ("v;y\nN;0\nY;1\nY;3\nN;2", 4),
        ("g;y\n" + "Alta;3\nBaixa;1\nMédia;2\nAlta;4\nBaixa;1\nMédia;1\n" * 2, 12),
        ("g;y\nTotal;3\nTotal;5\nParcial;4\nParcial;9\nTotal;7", 5),
        ("a;b\nTotal;x\nSoma;y\nMédia;z", 3),
    ],
)
def test_rows_that_need_no_question(write, text, count):
    assert eq.read(write(text)).rows == count


@pytest.mark.parametrize(
    ("text", "line", "dropped", "kept"),
    [
        (FOUR + "Total;10;22", 6, 4, 5),
        (FOUR + "Total;3;4\nFonte: simulação", 6, 4, 5),
        (FOUR + "Média;2,5;5,4", 6, 4, 5),
        (FOUR + "Média;2,5;5,25\nDP;1,29;2,1", 7, 4, 5),
        (FOUR + "Brasil;10;21", 6, 4, 5),
        (FOUR + ";10;21", 6, 4, 5),
        (FOUR + "Total ration;10;21", 6, 4, 5),
        ("uf;x;y\nBrasil;10;21\na;1;2\nb;2;5\nc;3;5\nd;4;9", 2, 4, 5),
        ("uf;x;y\nTotal;10;21\na;1;2\nb;2;5\nc;3;5\nd;4;9", 2, 4, 5),
        ("sexo;y\nTotal;3\nH;1\nM;2\nTotal;9\nH;4\nM;5", 2, 4, 6),
        (FARMS.format(a="Total;7;12", b="Total;16;34"), 9, 6, 8),
        (FARMS.format(a="Total;2;4", b="Total;5;11\nTotal;4;7"), 5, 6, 9),
        ("name;y\na;1\nb;9\nTotal;5\nc;2\nd;4", 4, 4, 5),
    ],
)
def test_rows_that_need_one(write, text, line, dropped, kept):
    path = write(text)
    assert asked(eq.read, path).line == line
    assert list(map(len, answers(path))) == [dropped, kept]


def test_footer_zero_keeps_even_what_adds_up(write):
    assert eq.read(write(FARMS.format(a="Total;7;12", b="Total;16;33")), footer=0).rows == 8


def test_the_answer_for_one_file_cuts_no_row_of_another(write):
    paths = [write(FOUR + "Total;10;22", "a.csv"), write(FOUR, "b.csv")]
    assert list(map(len, answers(paths))) == [8, 9]


def test_a_datasus_total_may_be_a_weighted_mean(write):
    table = 'Internações\n{}\n"UF";"N";"Taxa"\n"a";10;2,0\n"b";30;4,0\n"c";20;9,0\n"Total";60;{}\n'
    assert eq.read(write(table.format("Período:2020", "5,3"))).rows == 3
    assert asked(eq.read, write(table.format("Período:2020", "11,0"))).line == 7
    assert asked(eq.read, write(table.format("Em 2020", "5,3"))).line == 7


def test_an_error_below_a_subtotal_names_its_own_line(write):
    with refused('"l2" on line 7'):
        eq.read(write("f;x;y\nA;1;2\nA;2;5\nTotal;3;7\nB;4;9\nB;5;9\nB;7;l2\nB;1;1"))


def test_a_question_is_a_value(write):
    with pytest.raises(eq.UnclearError) as caught:
        eq.read(write(FOUR + "Total;10;22"))
    question = pickle.loads(pickle.dumps(caught.value)).question.to_dict()
    assert (question["line"], "data.csv" in question["file"]) == (6, True)
    assert [choice["options"] for choice in question["choices"]] == [{"footer": 1}, {"footer": 0}]


class TestPredictAnswersEachRow:
    def test_totals_and_rows_with_no_figures(self, write):
        fit = eq.ols("y ~ x", write(FOUR))
        new = write(FOUR + "Total;10;21\nTotal mix;3;\nEstrela do Sul;;\nFonte: simulação", "n.csv")
        found = fit.predict(new, keep=["id"])
        assert found["id"].to_list() == [*"abcd", "Total", "Total mix", "Estrela do Sul"]
        assert found["predicted"].is_null().arg_true().to_list() == [4, 6]

    def test_a_total_that_is_a_name(self, write):
        fit = eq.ols("y ~ x", write(FOUR))
        assert fit.predict(write(FOUR + "Total;3;", "n.csv"))["predicted"].count() == 5

    def test_levels_that_look_like_summaries(self, write):
        old = {"g": ["A", "B", "Média"] * 2, "x": [1, 5, 2, 7, 3, 4], "y": [1, 2, 4, 3, 7, 5]}
        new = write("g;x\nA;10\nB;30\nMédia;20")
        assert eq.ols("y ~ g + x", old).predict(new)["predicted"].count() == 3


@pytest.mark.parametrize("streamed", [False, True])
class TestAtAnySize:
    @pytest.fixture
    def table(self, request, streamed):
        if streamed:
            request.getfixturevalue("small_blocks")
        values = np.random.default_rng(1).integers(100, 9999, (900, 2)) / 100
        return [(f"a{i}", x, y) for i, (x, y) in enumerate(values.tolist())]

    def summary(self, label, function, rows, off=0.0):
        return label, *(round(function([row[j] for row in rows]) + off, 2) for j in (1, 2))

    def saved(self, write, rows):
        return write("id,x,y\n" + "".join("{},{},{}\n".format(*row) for row in rows))

    def test_subtotals_and_closing_rows(self, write, table):
        typed = []
        for start in range(0, 900, 45):
            group = table[start : start + 45]
            typed += [*group, self.summary("Total", sum, group)]
            typed.append(self.summary("DP", statistics.stdev, group))
        closing = {"Total geral": sum, "Média": statistics.mean, "Mediana": statistics.median}
        typed += [self.summary(label, function, table) for label, function in closing.items()]
        assert rows(self.saved(write, typed)) == table

    def test_a_total_that_is_slightly_off(self, write, table):
        path = self.saved(write, [*table, self.summary("Total", sum, table, off=1.0)])
        assert asked(eq.ols, "y ~ x", path).line == 902

    def test_a_lone_subtotal_in_the_middle(self, write, table):
        typed = [*table[:500], self.summary("Subtotal", sum, table[:500]), *table[500:]]
        assert rows(self.saved(write, typed)) == table
        typed[500] = ("Subtotal", 1.0, 2.0)
        assert asked(eq.read, self.saved(write, typed)).line == 502

    def test_levels_beside_a_true_total(self, write, table):
        labels = ["N", "Média", "Alta", "Total mixed ration", "SD"]
        table = [(labels[i * i % 11 % 5], x, y) for i, (_, x, y) in enumerate(table)]
        assert rows(self.saved(write, [*table, self.summary("Total", sum, table)])) == table

    def test_a_legend_at_the_end_speaks_for_the_start(self, write, table):
        path = self.saved(write, [("z", "-", "3.5(1)"), *table])
        path.write_bytes(path.read_bytes() + b"Notas:\n- = zero\n(1) Estimado\n")
        assert rows(path) == [("z", 0, 3.5), *table]


def test_a_total_does_not_make_a_lost_plot_a_zero(write):
    text = "plot,yield\nA,4210\nB,3980\nC,-\nD,4475\nE,3820\nF,4105\nTotal,20590\n"
    with pytest.raises(eq.UnclearError, match="0 or a gap"):
        eq.read(write(text))
    table = eq.read(write(text), dash="gap").to_polars()
    assert table["yield"].to_list() == [4210, 3980, None, 4475, 3820, 4105]
    with pytest.raises(eq.UnclearError, match="0 or a gap"):
        eq.read(write("plot,yield\nA,40\nB,150\nC,-\nD,95\nE,60\nF,175\nTotal,520\n"))
