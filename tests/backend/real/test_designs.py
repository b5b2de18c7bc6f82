"""Each sound design passes again and again, and each faulty one fails at the step where it is wrong."""

import os
import re

import pytest

SOUND_RUNS = int(os.environ.get("SOUND_RUNS", "20"))
CELERY_RUNS = int(os.environ.get("CELERY_RUNS", "5"))
RACE_RUNS = int(os.environ.get("RACE_RUNS", "100"))

CLAUSES = ["failure.one-effect", "failure.recovers", "failure.completes"]
CELERY = [
    "-m celery_app",
    "-m celery -A celery_app worker --pool solo --without-mingle --without-gossip --loglevel warning",
]
SOUND = {
    "example": ("-m app", {}),
    "worker": ("-m designs worker", {}),
    "sweep": ("-m designs sweep", {}),
    "session-lock": ("-m designs session-lock", {}),
    "lease": ("-m designs lease", {"redis": True}),
    "calls-again": ("-m designs calls-again", {}),
    "exits-when-cut": ("-m designs exits-when-cut", {}),
    "orm": ("-m orm_app stable-key", {}),
}

# The same designs where the tool sees less. These run a quarter as often.
OBSCURED = {
    "example-over-tls": ("-m app", {"tls": True}),
    "worker-over-tls": ("-m designs worker", {"tls": True}),
    "orm-over-tls": ("-m orm_app stable-key", {"tls": True}),
    "example-counted": ("-m app", {"counted": True}),
    "worker-counted": ("-m designs worker", {"counted": True}),
    "unnamed-sweep": ("-m designs unnamed-sweep", {}),
}

AT_PAYOUT = r"step \d of \d \(POST /payouts answered 200"
FAULTY = [
    ("pay-in-transaction", "crash", "second-payout", rf"killed after {AT_PAYOUT}.*another provider key"),
    ("new-provider-key", "crash", "second-payout", rf"killed after {AT_PAYOUT}.*another provider key"),
    ("no-provider-key", "crash", "second-payout", rf"killed after {AT_PAYOUT}.*no provider key"),
    ("release-key-on-error", "dependency-fault", "second-payout", rf"connection cut after {AT_PAYOUT}"),
    ("key-stored-last", "crash", "second-payout", rf"killed after {AT_PAYOUT}"),
    ("key-in-memory", "restart", "second-payout", "restarted after the write had finished"),
    ("endless-lock", "crash", "stuck-key", r"killed after step 1 of \d \(INSERT locks"),
    (
        "ignore-lookup-errors",
        "dependency-fault",
        "second-payout",
        r"connection cut before step 1 of \d \(SELECT",
    ),
    ("never-finish", "crash", "missing-effect", r"killed after step \d of \d \(COMMIT, before POST /payouts"),
    ("check-then-insert", "interleave", "second-payout", r"held for a duplicate after step 1 of \d \(SELECT"),
]


def assert_sound(rig, code, cases):
    assert code == 0
    for case in cases.values():
        assert case["upheld"] == CLAUSES
    assert len(cases) == 4
    assert set(rig.payouts().values()) == {1}


def assert_first_breach(case, kind, pattern):
    breach = case["breaches"][0]
    assert breach["kind"] == kind
    assert re.match(pattern, breach["actual"]), breach["actual"]


@pytest.mark.parametrize("run", range(CELERY_RUNS))
def test_celery_with_a_stable_provider_key_passes(rig, run):
    assert_sound(rig, *rig.run(CELERY, redis=True, PROVIDER_KEY="stable-key"))


def test_celery_without_a_stable_provider_key_pays_twice(rig):
    code, cases = rig.run(CELERY, redis=True, rules=["crash"], PROVIDER_KEY="new-key")
    assert code == 1
    assert any(re.search(r"\(POST /payouts answered 200", it["actual"]) for it in cases["crash"]["breaches"])
    assert max(rig.payouts().values()) > 1


@pytest.mark.parametrize("design", SOUND)
@pytest.mark.parametrize("run", range(SOUND_RUNS))
def test_a_sound_design_passes(rig, design, run):
    command, options = SOUND[design]
    assert_sound(rig, *rig.run([command], **options))


@pytest.mark.parametrize("design", OBSCURED)
@pytest.mark.parametrize("run", range(max(1, SOUND_RUNS // 4)))
def test_a_sound_design_passes_when_less_is_seen(rig, design, run):
    command, options = OBSCURED[design]
    assert_sound(rig, *rig.run([command], **options))


def test_a_backend_that_exits_is_started_again_before_its_list_is_read(rig):
    assert_sound(rig, *rig.run(["-m designs exits-when-cut"], "--var=list_path=/payments"))


def test_a_late_payout_that_names_no_record_is_seen_in_the_watch(rig):
    code, cases = rig.run(["-m designs unnamed-sweep-new-key"], "--trial=crash:6", rules=["crash"], watch=5)
    assert max(rig.payouts().values()) == 2
    assert (code, cases["crash"]["breaches"][0]["kind"]) == (1, "second-payout")


def test_a_plain_write_that_pays_twice_is_not_taken_as_the_measure(rig):
    code, cases = rig.run(["-m designs always-twice"], rules=["restart"])
    assert code == 1
    assert_first_breach(cases["restart"], "second-payout", r".*the backend paid again .*expected 1\)")


def test_a_count_shows_a_mistake_without_a_provider(rig):
    code, cases = rig.run(["-m app pay-in-transaction"], counted=True, rules=["crash"])
    assert code == 1
    assert_first_breach(cases["crash"], "second-payout", r"killed after .*\(UPDATE payments, before COMMIT")


@pytest.mark.parametrize(("mistake", "rule", "kind", "pattern"), FAULTY, ids=[row[0] for row in FAULTY])
def test_a_mistake_fails_at_its_step(rig, mistake, rule, kind, pattern):
    code, cases = rig.run([f"-m app {mistake}"], "--recovery=3s", rules=[rule])
    assert code == 1
    assert_first_breach(cases[rule], kind, pattern)


def test_a_mistake_is_found_behind_tls(rig):
    code, cases = rig.run(["-m app never-finish"], "--recovery=3s", tls=True, rules=["crash"])
    assert code == 1
    assert_first_breach(
        cases["crash"], "missing-effect", r".*\(encrypted message to DATABASE_URL, before POST"
    )


def test_an_orm_without_a_stable_provider_key_pays_twice(rig):
    code, cases = rig.run(["-m orm_app new-key"], rules=["crash"])
    assert code == 1
    assert_first_breach(
        cases["crash"], "second-payout", rf"killed after {AT_PAYOUT}, before UPDATE transfers"
    )


@pytest.mark.parametrize("run", range(RACE_RUNS))
def test_interleave_catches_check_then_insert_every_time(rig, run):
    code, cases = rig.run(["-m app check-then-insert"], rules=["interleave"])
    assert code == 1
    assert_first_breach(cases["interleave"], "second-payout", "held for a duplicate after step 1 ")
