//! A payer, a list or a counter that other cases and other callers add to.

use super::*;

fn replayed(sources: &[Source]) -> Run {
    shared(sources).pay_and_retry("replay", "1.37")
}

#[test]
fn another_callers_listed_payment_is_no_breach_and_hides_none() {
    let measured = || shared(&[List, Total]).pay("replay", "1.37").read(Total, Control, "101.37");
    let beside =
        |other, total| measured().write("1.37", Told::Accepted).close_list(&[other]).close(Total, total);
    beside(row("50"), "151.37").gives(PASS);
    beside(row("1.37"), "102.74").gives(PASS);
    beside(row("50"), "152.74").gives(PAID_TWICE);
    beside(row("50"), "158.03").gives(UNCLEAR);
}

#[test]
fn a_control_that_shows_together_with_another_callers_payment_still_measures() {
    for control in ["151.37", "150"] {
        let run = shared(&[List, Total]).pay("replay", "1.37").read(Total, Control, control);
        let run = run.write("1.37", Told::Accepted).close_list(&[row("50"), row("20")]);
        run.clone().close(Total, "171.37").gives(PASS);
        run.close(Total, "172.74").gives(PAID_TWICE);
    }
}

#[test]
fn a_new_period_drops_the_opening_value_and_the_payments_that_had_shown() {
    replayed(&[Total]).close(Total, "1.37").gives(PASS);
    let two = |shown| replayed(&[Total]).turn(Total, "replay", shown).pay_and_retry("replay", "1.21");
    two("101.37").close(Total, "1.21").gives(PASS);
    two("100").close(Total, "1.21").gives(UNCLEAR);
    two("102.74").close(Total, "1.21").gives(UNCLEAR);
    two("101.37").close(Total, "2.42").gives(UNCLEAR);
}

#[test]
fn a_row_that_only_resembles_ours_is_neither_a_pass_nor_a_breach() {
    let alike = [Row { resembles: true, names_payer: true, ..row("1.37") }];
    replayed(&[List]).close_list(&alike).gives(UNCLEAR);
    replayed(&[List, Total]).close_list(&alike).close(Total, "102.74").gives(UNCLEAR);
    replayed(&[List]).close_list(&[Row { key_of: Some(0), ..row("1.37") }]).gives(LISTED_TWICE);
}

#[test]
fn a_failed_row_beside_an_action_that_happens_once_is_a_declined_attempt() {
    let mut run = replayed(&[List]);
    run.record().standing = crate::model::Standing::Once;
    let listed = run.close_list(&[Row { resembles: true, ..row("1.37") }]);
    listed.clone().gives(UNCLEAR);
    listed.listed_as_void(1).gives(PASS);
}

#[test]
fn a_fee_that_no_record_shows_is_learnt_from_the_control() {
    let run = shared(&[List, Total]).pay("replay", "1.37").read(Total, Control, "104.37");
    let run = run.pay_and_retry("replay", "1.21").close_list(&[]);
    run.clone().close(Total, "108.58").gives(PASS);
    run.close(Total, "112.79").gives(PAID_TWICE);
}

#[test]
fn a_surplus_names_a_case_only_by_its_turn_or_its_amount() {
    let two = |amount, after_replay, after_race| {
        let run = replayed(&[List, Total]).turn(Total, "replay", after_replay);
        run.pay_and_retry("race", amount).turn(Total, "race", after_race).close_list(&[])
    };
    two("1.21", "101.37", "102.58").close(Total, "102.58").gives(PASS);
    two("1.37", "102.74", "104.11").close(Total, "104.11").gives(PAID_TWICE);
    two("1.21", "101.37", "102.58").close(Total, "103.95").gives(PAID_TWICE);
    two("1.21", "101.37", "102.58").close(Total, "103.79").gives(&["race second-payout"]);
    let nameless = two("1.37", "101.37", "102.74").close(Total, "104.11");
    assert_eq!(by_case(&nameless.count)["pay::closing-count"].candidates, [case("replay"), case("race")]);
    nameless.gives(&["closing-count second-payout", "race unclear", "replay unclear"]);
}

#[test]
fn without_a_list_a_surplus_must_come_back_when_the_case_is_played_alone() {
    replayed(&[Total]).close(Total, "101.37").gives(PASS);
    let over = || replayed(&[Total]).turn(Total, "replay", "102.74").close(Total, "102.74");
    over().gives(UNCLEAR);
    let played = |values: [[&str; 2]; 3]| values.iter().fold(over(), |run, [a, b]| run.alone(Total, a, b));
    played([["105.48"; 2], ["108.22"; 2], ["110.96"; 2]]).gives(PAID_TWICE);
    played([["104.11"; 2], ["105.48"; 2], ["106.85"; 2]]).gives(UNCLEAR);
    // The total rises in a pause too, so somebody else is paying.
    played([["105.48", "106.85"], ["109.59"; 2], ["112.33"; 2]]).gives(UNCLEAR);
}

#[test]
fn without_a_list_a_cancelled_payment_that_comes_back_is_no_pass() {
    let run = replayed(&[Total]).pay("replay", "1.21").turn(Total, "replay", "102.58").cancel();
    run.turn(Total, "replay", "101.37").write("1.21", Told::Accepted).close(Total, "102.58").gives(UNCLEAR);
}

/// A control with these readings, and its retry.
fn counted(readings: &[&str]) -> Run {
    let run = shared(&[Command]).read(Command, BeforeControl, "100").pay("replay", "1.37");
    readings.iter().fold(run, |run, value| run.read(Command, Control, value)).write("1.37", Told::Accepted)
}

#[test]
fn a_counter_rises_by_what_the_control_added() {
    for (control, closing, expected) in [
        (&["101"][..], "102", PASS),
        (&["101", "102"], "104", PASS),
        (&["101.37"], "102.58", PASS),
        // The second read went to a replica that trails.
        (&["101", "100"], "102", PASS),
        (&["100"], "100", UNCLEAR),
        (&["101"], "103", UNCLEAR),
        (&["101"], "the command failed", UNCLEAR),
    ] {
        counted(control).pay_and_retry("replay", "1.21").close(Command, closing).gives(expected);
    }
}

#[test]
fn the_effect_of_a_write_in_doubt_does_not_make_up_for_one_that_was_waited_for() {
    let waited = |seconds| {
        let run = counted(&["101"]).first("lost", "1.21", Told::Nothing).turn(Command, "lost", "102");
        run.pay("new", "1.21").wait(seconds).turn(Command, "new", "102")
    };
    waited(30).close(Command, "102").gives(&["new missing-effect"]);
    waited(1).turn(Command, "new", "103").close(Command, "103").gives(PASS);
}

#[test]
fn a_control_that_another_caller_may_have_added_to_shows_no_missing_effect() {
    let run = counted(&["102"]).pay("new", "1.21").wait(30).turn(Command, "new", "103");
    run.close(Command, "103").gives(&["new unclear", "replay unclear"]);
}

#[test]
fn a_counters_surplus_must_come_back_when_the_case_is_played_alone() {
    let over = || counted(&["101"]).turn(Command, "replay", "102").close(Command, "102");
    let played =
        |values: [&str; 3]| values.iter().fold(over(), |run, value| run.alone(Command, value, value));
    played(["104", "106", "108"]).gives(PAID_TWICE);
    played(["103", "104", "105"]).gives(UNCLEAR);
}

#[test]
fn a_late_surplus_that_no_replay_brings_back_is_looked_for_in_a_race() {
    let run = counted(&["101"]).turn(Command, "replay", "101").race("1.21").turn(Command, "race", "102");
    let replayed_alone = run.close(Command, "103").alone(Command, "104", "104");
    let raced_alone = |values: [&str; 3]| {
        values.iter().fold(replayed_alone.clone(), |run, value| {
            run.race("1.21").read(Command, Alone(case("race")), value).wait(5).read(Command, Idle, value)
        })
    };
    raced_alone(["106", "108", "110"]).gives(&["race second-payout", "replay unclear"]);
    raced_alone(["105", "106", "107"]).gives(&["race unclear", "replay unclear"]);
}
