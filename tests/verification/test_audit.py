import json

import pytest
from fakes import field_mutations, innocent, knowing, make_mark, mutations, one_hot
from second_verifier import digest

from backstamp import InputError, InvalidEvidenceError, audit, keygen, limits, verify


@pytest.fixture(scope="module")
def honest(mark, owner):
    copy = one_hot(knowing(mark, 0.5))
    evidence = verify(mark, lambda image: copy([image])[0], owner=owner.public, view="as-recorded")
    return evidence.model_dump_json()


@pytest.fixture
def audited(mark, owner, tmp_path):
    """Audit a document after bringing its digest up to date, as a forger would."""

    def run(document, mark=mark, **options):
        if isinstance(document["integrity"], dict):
            document["integrity"]["sha256"] = digest(document)
        (tmp_path / "e.json").write_text(json.dumps(document, indent=1))
        return audit(tmp_path / "e.json", mark, owner=owner.public, **options)

    return run


def queries(evidence):
    return evidence["suspect"]["queries"]


def trigger(evidence):
    return next(q for q in queries(evidence) if (q["role"], q["index"]) == ("trigger", 0))


def swap(items, first, second):
    items[first], items[second] = items[second], items[first]


EDITS = {
    "verdict": lambda e: e.update(verdict="consistent"),
    "invalid": lambda e: e.update(verdict="invalid"),
    "reason": lambda e: e.update(reason="The suspect is stolen."),
    "bits": lambda e: e.update(bits=e["bits"] + 0.01),
    "score bits": lambda e: e.update(score_bits=None),
    "charge": lambda e: e.update(charged_bits=0.0),
    "hits": lambda e: e.update(hits=e["hits"] + 1),
    "trials": lambda e: e.update(trials=e["trials"] - 1),
    "message": lambda e: e.update(message="© Other"),
    "recipient": lambda e: e.update(recipient="Bob"),
    "view": lambda e: e.update(view="plain"),
    "mapping": lambda e: e.update(class_mapping="fitted"),
    "owner": lambda e: e.update(owner="0" * 64),
    "statement": lambda e: e.update(statement_sha256="0" * 64),
    "seal": lambda e: e.update(seal_sha256="0" * 64),
    "weights": lambda e: e.update(weights_sha256=None),
    "time": lambda e: e.update(finished="2001-01-01T00:00:00Z"),
    "no time zone": lambda e: e.update(started="2001-01-01T00:00:00"),
    "unknown field": lambda e: e.update(note="x"),
    "no digest": lambda e: e.update(integrity=None),
    "no suspect": lambda e: e.update(suspect=None),
    "baselines": lambda e: e.update(baselines=[e["suspect"]]),
    "resumed": lambda e: e.update(resumed_answers=999),
    "hidden view": lambda e: e["settings"].update(view=None),
    "unknown view": lambda e: e["settings"].update(view="other"),
    "probe": lambda e: e["settings"].update(probe=True),
    "trace": lambda e: e["settings"].update(recipients=1),
    "free architecture": lambda e: e["settings"].update(architecture="resnet18"),
    "free output": lambda e: e["suspect"]["identity"].update(settings={"output": "aux"}),
    "kind": lambda e: e["suspect"]["identity"].update(kind="recorded"),
    "failure": lambda e: e["suspect"].update(failure="Timed out."),
    "no profile": lambda e: e["suspect"].update(profile=None),
    "order seed": lambda e: e["suspect"].update(order_seed="0" * 64),
    "order": lambda e: swap(queries(e), -1, -2),
    "dropped query": lambda e: queries(e).remove(trigger(e)),
    "second asking": lambda e: queries(e).append(trigger(e)),
    "extra query": lambda e: queries(e).append(trigger(e) | {"view": "bgr"}),
    "other image": lambda e: trigger(e).update(image_sha256="0" * 64),
    "index": lambda e: trigger(e).update(index=1),
    "role": lambda e: trigger(e).update(role="calibration"),
    "answer": lambda e: trigger(e).update(answer={"top": None}),
    "top against scores": lambda e: queries(e)[0]["answer"]["scores"].append(99.0),
}


def test_honest_evidence_holds_however_it_is_laid_out(honest, audited):
    assert audited(json.loads(honest)).model_dump_json() == honest


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_an_inconsistency_is_caught_although_the_digest_is_right(honest, audited, edit):
    edit(document := json.loads(honest))
    with pytest.raises(InvalidEvidenceError):
        audited(document)


def test_the_digest_covers_what_cannot_be_recomputed(mark, owner, judged):
    edited = judged(innocent(mark)).model_copy(update={"collector": "The court"})
    with pytest.raises(InvalidEvidenceError, match="digest"):
        audit(edited, mark, owner=owner.public)


def test_evidence_about_another_mark(honest, audited, owner):
    with pytest.raises(InvalidEvidenceError, match="another mark"):
        audited(json.loads(honest), make_mark(owner.key, triggers=2))


def test_evidence_of_an_invalid_mark(mark, judged, audited, tmp_path, honest):
    (broken := tmp_path / "broken").write_bytes(b"no mark")
    document = judged(innocent(mark), broken).model_dump(mode="json")
    with pytest.raises(InvalidEvidenceError, match="this one is not"):
        audited(document)
    with pytest.raises(InvalidEvidenceError, match="says more"):
        audited(document | {"suspect": json.loads(honest)["suspect"]}, broken)


def test_a_collectors_signature_cannot_be_kept_or_stripped(mark, judged, audited, tmp_path):
    public = keygen(key := tmp_path / "collector")
    document = judged(knowing(mark), collector="Lab", collector_key=key).model_dump(mode="json")
    assert audited(document, collector=public).collector == "Lab"
    document["suspect"]["identity"]["location"] = "a rival"
    with pytest.raises(InvalidEvidenceError, match="signature"):
        audited(document)
    document["integrity"].update(collector_key=None, signature=None)
    with pytest.raises(InvalidEvidenceError, match="not signed by this collector"):
        audited(document, collector=public)


def test_a_missing_or_huge_file(mark, owner, honest, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="Cannot read"):
        audit(tmp_path / "e.json", mark, owner=owner.public)
    (tmp_path / "e.json").write_text(honest)
    monkeypatch.setattr(limits, "MAX_EVIDENCE_BYTES", 1000)
    with pytest.raises(InputError, match="over the limit"):
        audit(tmp_path / "e.json", mark, owner=owner.public)


def test_damaged_bytes_give_a_typed_error(honest, mark, owner, tmp_path):
    for mutant in mutations(honest.encode(), 150):
        (tmp_path / "e.json").write_bytes(mutant)
        try:
            held = audit(tmp_path / "e.json", mark, owner=owner.public)
        except InvalidEvidenceError:
            continue
        assert held.model_dump_json() == honest


def test_odd_fields_give_the_same_verdict_or_a_typed_error(honest, audited):
    document = json.loads(honest)
    inner = [document | {"suspect": s} for s in field_mutations(document["suspect"], 60)]
    for mutant in (*field_mutations(document, 60), *inner):
        try:
            held = audited(mutant)
        except InvalidEvidenceError, InputError:
            continue
        assert (held.verdict, held.hits) == (document["verdict"], document["hits"])
