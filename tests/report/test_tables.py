import io

import pytest
from markdown_it import MarkdownIt

from racing import Comparison, compare
from racing.analysis.ranking import Ranking
from racing.terminal.comparison_tables import _format_cell, _select_format
from tests.report.helpers import MARKUP_TEXT, Page

NAMES = [MARKUP_TEXT, "[two]\nlines", r"$\broken{$"]


@pytest.fixture(scope="module")
def result():
    configs = {name: {"cost": i - 1} for i, name in enumerate(NAMES)}
    comparison = Comparison(lambda c, i, s: c["cost"], configs, [MARKUP_TEXT, *"abcdefgh"], seeds=2)
    return compare(comparison, workers=0)


def test_markdown_renders_back_to_the_same_text(result):
    page = Page(MarkdownIt("gfm-like", {"linkify": False}).render(result.markdown()))
    assert page.texts[1:7] == [
        "instance",
        MARKUP_TEXT,
        "[two] lines",
        NAMES[2],
        MARKUP_TEXT,
        "-1 (0)",
    ]
    assert set(page.tags) == {"p", "strong", "table", "thead", "tbody", "tr", "th", "td"}


def test_latex_escapes_every_special_character(result):
    name = (
        r"\textless{}/pre\textgreater{}\textless{}script\textgreater{}\$x\_1\$ \& "
        r"\textbackslash{}b 50\% \{\#\} \textbar{} {*}a{*} `b` {[}c{]}(d) -{}- "
        r"\textasciitilde{}\textasciicircum{} é"
    )
    assert name + r" & \textbf{$-$1 (0)} & 0 (0) & 1 (0) \\" in result.latex().splitlines()


def test_the_diagram_and_the_page_keep_names_as_text(result, tmp_path):
    result.diagram().savefig(io.BytesIO(), format="png")  # as a formula, the third would raise
    page = Page.from_report(result, tmp_path)
    assert {MARKUP_TEXT, NAMES[2], "CD = 1.10"} <= set(page.texts)
    assert page.is_self_contained()
    assert result.verdict in Page(result._repr_html_()).texts


def test_groups_are_those_of_demsars_figure():
    ranks = {"C4.5+m+cf": 1.964, "C4.5+m": 2.0, "C4.5+cf": 2.893, "C4.5": 3.143}
    ranking = Ranking(ranks, 14, True, 9.28, 0.026, 1.12, [])
    assert ranking.find_groups() == [list(ranks)[:3], list(ranks)[2:]]
    assert ranking.format_verdict().endswith("better than all but C4.5+m, C4.5+cf.")
    assert Ranking(ranks, 14, True, 1, 0.5, 1.12, []).find_groups() == [list(ranks)]


@pytest.mark.parametrize(
    ("mean", "sd", "text"),
    [
        (5426670.4, 3120.2, "5426670 (3120)"),
        (12.3456, 0.789, "12.35 (0.79)"),
        (0.01234, 0.0021, "0.0123 (0.0021)"),
        (1.2345e-9, 2.2e-11, "1.23e-09 (2.2e-11)"),
        (3, 0, "3 (0)"),
    ],
)
def test_a_mean_is_rounded_to_its_sd(mean, sd, text):
    assert _format_cell(_select_format([mean], [sd]), mean, sd) == text
