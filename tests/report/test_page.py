import base64
import html
import io
import math
import os
import re
import shutil
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from fakes import SIDE, innocent, knowing, make_mark, make_proposal
from PIL import Image

import backstamp
from backstamp.data.preprocessing import Preprocessing
from backstamp.errors import InputError
from backstamp.marks.drawing import draw_mark
from backstamp.report import text
from backstamp.report.chance import chance_plot
from backstamp.report.exhibits import exhibits
from backstamp.report.page import write_report
from backstamp.text import shown_bits
from backstamp.timestamps.trust import Timestamp
from backstamp.verification.label_bits import label_bits
from backstamp.verification.verdict import Result

HOSTILE = '<script>alert(1)</script><img src="x"> {{ 7*7 }} \u202egpj.exe'


@pytest.fixture(scope="module")
def mark(owner):
    return make_mark(owner.key, recipient="Bob")


@pytest.fixture(scope="module")
def proven(mark, owner):
    return backstamp.verify(mark, knowing(mark), owner=owner.public)


@pytest.fixture
def page(tmp_path):
    def render(evidence, mark, timestamp=None):
        path = tmp_path / "report.html"
        path.unlink(missing_ok=True)
        write_report(evidence, mark, path, timestamp)
        return path.read_text(encoding="utf-8")

    return render


def words(source):
    body = re.sub(r"<[^>]*>", " ", source.partition("</head>")[2])
    return " ".join(html.unescape(body).split())


def pixels(data_url):
    return np.array(Image.open(io.BytesIO(base64.b64decode(data_url.partition(",")[2]))))


def broken(image):
    raise RuntimeError("out of memory")


def test_a_proof_with_its_limits_and_its_record(page, proven, mark):
    said = words(page(proven, mark))
    for expected in (
        "Verdict Proven",
        "128.0 bits",
        "64 hits in 64 trials",
        "How the mark got into the suspect",
        "rests on who collected them",
        "© Acme",
        proven.owner,
        mark.statement_sha256,
        mark.seal_sha256,
        proven.integrity.sha256,
        "backstamp audit EVIDENCE MARK --owner KEY.pub",
    ):
        assert expected in said
    assert "scores gave more" not in said and "does not prove" not in said


@pytest.mark.parametrize(
    ("suspect", "verdict", "expected"),
    [
        (innocent, "Not detected", "does not show That the suspect was made independently"),
        (lambda _: lambda image: 0, "Inconclusive", "did not classify ordinary images sensibly"),
        (lambda _: broken, "Inconclusive", "Cause The suspect could not be queried"),
    ],
)
def test_other_verdicts_accuse_and_clear_nobody(page, mark, owner, suspect, verdict, expected):
    said = words(page(backstamp.verify(mark, suspect(mark), owner=owner.public), mark))
    assert f"Verdict {verdict}" in said and expected in said
    assert "does not prove that the suspect comes from this recipient" in said
    assert "depend on the owner" not in said and "once in" not in said
    assert "innocen" not in said.replace("fakes.innocent", "")


def test_a_detection_is_not_called_a_proof(page, owner):
    small = make_mark(owner.key, triggers=16)
    said = words(page(backstamp.verify(small, knowing(small), owner=owner.public), small))
    assert "Verdict Detected" in said and "once in 1,000,000,000" in said
    assert "does not show Enough to convince a third party" in said and "Too few trials" in said


def test_an_invalid_mark_shows_nothing_of_itself(page, mark, tmp_path):
    evidence = backstamp.verify(mark, knowing(mark), owner=backstamp.keygen(tmp_path / "other"))
    for given in (None, mark):
        source = page(evidence, given)
        assert "Verdict Invalid" in words(source) and "not signed with this owner" in words(source)
        assert "Acme" not in source and "<img" not in source


def test_the_paper_scheme_has_no_bits(page, owner):
    paper = make_mark(owner.key, scheme="paper")
    found = backstamp.verify(paper, knowing(paper), owner=owner.public, baselines=[innocent(paper)])
    said = words(page(found, paper))
    assert "Verdict Consistent" in said and "A forger can" in said and " bits" not in said
    assert "The suspect: 100.0%" in said and "Baseline 1: 0.0%" in said


def test_a_trace_names_its_charge(page, mark, owner):
    marks = [mark, make_mark(owner.key, recipient="Carol")]
    said = words(page(backstamp.trace(marks, knowing(mark), owner=owner.public).findings[0], mark))
    assert "made for: Bob" in said and "A search among 2 recipients \u22121.0 Result 127.0" in said


def test_a_verdict_that_rests_on_scores_says_so(page, mark, owner):
    labels = {t.tobytes(): label for t, label in zip(mark.triggers, mark.labels, strict=True)}

    def leaning(image):
        scores = np.full(10, -1.0)
        scores[innocent(mark)(image)] = 1.0
        if image.tobytes() in labels:
            scores[labels[image.tobytes()]] += 1.9
        return scores

    evidence = backstamp.verify(mark, leaning, owner=owner.public)
    said = words(page(evidence, mark))
    assert "The scores gave more bits than the answers" in said
    assert "The better of two tests \u22121.0" in said


def test_no_secret_and_no_answer_reaches_the_page(page, proven, mark):
    source = page(proven, mark)
    for secret in (mark.statement.salt, mark.coin.value.hex(), proven.suspect.order_seed):
        assert secret not in source
    assert not any(name in words(source) for name in ("class b ", "class c ", "class d "))
    # Other candidates, another coin and other answers leave the page exactly as it was.
    carriers = [c.model_copy(update={"candidates": (9, 8, 7, 6)}) for c in mark.statement.carriers]
    statement = mark.statement.model_copy(update={"carriers": carriers, "classes": ("x",) * 10})
    other = replace(mark, statement=statement, coin=replace(mark.coin, value=bytes(32)))
    queries = proven.suspect.queries[:1] * len(proven.suspect.queries)
    suspect = proven.suspect.model_copy(update={"queries": queries})
    assert page(proven.model_copy(update={"suspect": suspect}), other) == source


def test_parts_that_do_not_belong_together_are_refused(page, proven, mark, owner):
    with pytest.raises(InputError, match="another mark"):
        page(proven, make_mark(owner.key, triggers=4))
    with pytest.raises(InputError, match="another seal"):
        page(proven, mark, Timestamp("00" * 32, "", datetime.now(UTC), "Somebody"))


def test_the_plot_agrees_with_the_test_vectors():
    result = Result(verdict="detected", reason="", scheme="sealed", k=4, trials=500)
    plot = chance_plot(result)
    assert (plot.expected, plot.detected_from, plot.proven_from) == (125, 174, 219)
    assert chance_plot(result.model_copy(update={"charged_bits": 1.0})).proven_from == 220
    heights = {x: 100 - y for x, y in (map(float, p.split(",")) for p in plot.outline.split())}
    ratio = math.comb(500, 140) / math.comb(500, 125) / 3**15
    assert heights[plot.place(139.5)] == pytest.approx(100 * ratio, abs=0.1)


@pytest.mark.parametrize(("k", "trials"), [(2, 64), (4, 32), (16, 16), (3, 777), (16, 2000)])
def test_the_plots_thresholds_are_those_of_the_verdict(k, trials):
    plot = chance_plot(Result(verdict="detected", reason="", scheme="sealed", k=k, trials=trials))
    for hits, bits in ((plot.detected_from, 20), (plot.proven_from, 64)):
        assert label_bits(k, trials, hits - 1) < bits <= label_bits(k, trials, hits)


def test_figures_are_never_rounded_up():
    assert (shown_bits(63.99), text.odds(64), text.odds(20)) == (
        "63.9",
        "10<sup>19</sup>",
        "1,000,000",
    )


@pytest.mark.parametrize(
    ("depth", "offset", "channels"), [("uint8", 0, 3), ("uint16", 900, 1), ("int16", -900, 1)]
)
def test_exhibits_of_every_depth(owner, depth, offset, channels):
    proposal = make_proposal(triggers=4)
    proposal = replace(
        proposal,
        preprocessing=Preprocessing(height=SIDE, width=SIDE, channels=channels, depth=depth),
        carriers=proposal.carriers[..., :channels].astype(depth) + offset,
        calibration=proposal.calibration[..., :channels].astype(depth) + offset,
    )
    mark = draw_mark(proposal, owner.key, "Acme")
    first = exhibits(mark)[0]
    changed = (mark.triggers[0] != mark.carriers[0]).squeeze()
    assert np.array_equal(pixels(first.difference) != 128, changed)
    assert first.is_restored and first.restoration == first.carrier != first.trigger
    if depth == "uint8":
        assert np.array_equal(pixels(first.trigger), mark.triggers[0])
    else:
        assert np.ptp(pixels(first.carrier)) == 255
    swapped = exhibits(replace(mark, triggers=mark.triggers[::-1]))[0]
    assert not swapped.is_restored and swapped.restoration != swapped.carrier


def test_in_a_browser(proven, mark, tmp_path):
    chromium = shutil.which("chromium")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    long = HOSTILE + "\ud800" + "W" * 9000
    identity = proven.suspect.identity.model_copy(
        update={"location": long, "file_hashes": {HOSTILE: long}, "settings": {long: HOSTILE}}
    )
    suspect = proven.suspect.model_copy(update={"identity": identity})
    outside = dict.fromkeys(("message", "recipient", "collector", "view", "tool_version"), long)
    path = tmp_path / "report.html"
    timestamp = Timestamp(mark.seal_sha256, "", datetime.now(UTC), long)
    write_report(proven.model_copy(update=outside | {"suspect": suspect}), mark, path, timestamp)

    with sync_playwright() as playwright:
        tab, events = playwright.chromium.launch(executable_path=chromium).new_page(), []
        tab.on("request", lambda request: events.append(request.url))
        tab.on("console", lambda message: events.append(message.text))
        tab.goto(path.as_uri())
        assert events == [path.as_uri()]
        shown = tab.inner_text("body")
        assert HOSTILE.replace("\u202e", "\\u202e") in shown and "\u202e" not in shown
        assert "more characters in the evidence" in shown
        assert tab.locator("script").count() == 0
        assert tab.evaluate("[...document.images].map(i => i.naturalWidth)") == [SIDE] * 12
        for width in (1280, 320):
            tab.set_viewport_size({"width": width, "height": 800})
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
            assert tab.evaluate(
                "[...document.querySelectorAll('dd, li, blockquote')]"
                ".every(box => box.scrollWidth <= box.clientWidth)"
            )
        # Even a script that slipped into the page would not run.
        tab.evaluate(
            "document.body.append(Object.assign("
            "document.createElement('script'), {text: 'window.ran = true'}))"
        )
        assert tab.evaluate("window.ran") is None
