"""In a notebook, reports and detections are tables, and a user's text in them stays text."""

from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import sympy as sp

import rmtsym as rmt
from rmtsym.verification import Check

MARKUP = '<b class="x">&amp; $x$</b>'


def parsed(subject):
    """The paragraphs, and the cells of each row."""
    root = ElementTree.fromstring(subject._repr_html_())
    assert root.find(".//b") is None
    paragraphs = ["".join(own.itertext()) for own in root.iter("p")]
    return paragraphs, [[cell.text for cell in row if cell.text] for row in root.iter("tr")]


def test_a_report_has_the_same_table_as_its_text():
    report = rmt.verify(rmt.Semicircle(), n=6, rng=0)
    heading, *lines, note = repr(report).splitlines()
    paragraphs, rows = parsed(report)
    assert paragraphs == [heading, note]
    assert [" ".join(row).split() for row in rows] == [line.split() for line in lines]


def test_the_heading_has_only_one_thing_called_n():
    d, n, t = sp.symbols("d n t")
    X, Sigma = rmt.GaussianMatrix("X", n, d), rmt.CovarianceMatrix("Sigma", d)
    system = rmt.derive({t: sp.Trace(X @ Sigma @ X.T) / n}).subs({Sigma: np.ones(30), n: 20})
    heading = repr(rmt.verify(system, trials=3, rng=0)).splitlines()[0]
    assert heading.endswith("n = 20), size 30, 3 trials")


def test_the_names_and_notes_of_a_report_are_escaped():
    report = rmt.verify(rmt.Semicircle(), n=6, rng=0)
    paragraphs, rows = parsed(replace(report, checks=(Check(MARKUP, note=MARKUP),)))
    assert (rows[1], paragraphs[1]) == ([MARKUP], f"{MARKUP}: {MARKUP}")


def test_a_detection_has_a_row_for_each_component_and_its_doubts_are_escaped():
    noise = np.random.default_rng(0).standard_normal((200, 40))
    assert parsed(rmt.spikes.detect(noise))[1] == []
    found = rmt.spikes.detect(noise * np.r_[5, 3, np.ones(38)], noise="white")
    paragraphs, rows = parsed(replace(found, doubts=(MARKUP,)))
    text = repr(found).splitlines()
    assert paragraphs == [*text[:2], f"Not to be trusted: {MARKUP}"]
    assert rows[1:] == [line.split() for line in text[3:]]
    assert len(rows) == found.count + 1
