//! A payer of the run's own making, to whom nobody else adds.

use super::*;

fn replayed() -> Run {
    own(&[Total]).pay_and_retry("replay", "1.37")
}

#[test]
fn the_total_must_move_by_one_payout_with_or_without_its_fee() {
    for (total, expected) in [
        ("1.37", PASS),
        ("2.91", PASS),
        ("4.45", PASS),
        ("2.74", PAID_TWICE),
        ("5.82", PAID_TWICE),
        ("0", UNCLEAR),
        ("answered 500", UNCLEAR),
        // Without a control, this may be a fee that no record shows.
        ("6.37", UNCLEAR),
    ] {
        replayed().close(Total, total).gives(expected);
    }
}

#[test]
fn the_control_shows_what_one_payment_adds() {
    let measured =
        |added| own(&[Total]).pay("replay", "1.37").read(Total, Control, added).write("1.37", Told::Accepted);
    measured("6.37").close(Total, "6.37").gives(PASS);
    measured("6.37").close(Total, "12.74").gives(PAID_TWICE);
    // It would pass for a payment with its fee, had the control not shown that fees are left out.
    measured("1.37").close(Total, "2.91").gives(PAID_TWICE);
}

#[test]
fn a_retry_may_pay_its_own_amount() {
    replayed().write("1.21", Told::Refused).close(Total, "2.58").gives(PAID_TWICE);
}

#[test]
fn a_count_that_ends_before_the_watch_proves_nothing() {
    replayed().wait(29).read(Total, Closing, "1.37").gives(UNCLEAR);
    replayed().turn(Total, "replay", "1.37").gives(UNCLEAR);
    replayed().wait(20).write("1.37", Told::Accepted).wait(20).read(Total, Closing, "1.37").gives(UNCLEAR);
}

#[test]
fn a_payment_whose_answer_was_lost_is_paid_once() {
    let retried = || own(&[Total]).first("replay", "1.37", Told::Nothing).write("1.37", Told::Accepted);
    retried().close(Total, "1.37").gives(PASS);
    retried().close(Total, "2.74").gives(PAID_TWICE);
}

#[test]
fn a_cancelled_payment_may_leave_the_total_but_not_come_back() {
    let cancelled = |then| {
        let run = replayed().pay("replay", "1.21").turn(Total, "replay", "2.58").cancel();
        run.turn(Total, "replay", then).write("1.21", Told::Accepted)
    };
    cancelled("1.37").close(Total, "1.37").gives(PASS);
    cancelled("2.58").close(Total, "2.58").gives(PASS);
    cancelled("2.58").close(Total, "1.37").gives(PASS);
    cancelled("1.37").close(Total, "2.58").gives(PAID_TWICE);
    cancelled("2.58").close(Total, "3.79").gives(PAID_TWICE);
}

#[test]
fn the_second_tenant_is_counted_too() {
    let both = |total| {
        let second = replayed().close(Total, "1.37").payer(Tenant::Other, &[Total]);
        second.pay_and_retry("tenant", "1.21").close(Total, total)
    };
    both("1.21").gives(PASS);
    both("2.42").gives(&["tenant second-payout"]);
}

#[test]
fn a_payout_is_missing_only_if_the_list_shows_that_it_was_not_rejected() {
    let two = |sources| own(sources).pay_and_retry("replay", "1.37").pay_and_retry("replay", "1.21");
    two(&[List, Total]).close_list(&[]).close(Total, "1.37").gives(&["replay missing-effect"]);
    two(&[List, Total]).close_list(&[]).listed_as_void(1).close(Total, "1.37").gives(PASS);
    two(&[Total]).close(Total, "1.37").gives(UNCLEAR);
}

#[test]
fn a_case_whose_payments_were_all_rejected_has_shown_nothing() {
    let run = own(&[List, Total]).pay_and_retry("replay", "1.37");
    run.close_list(&[]).listed_as_void(0).close(Total, "0").gives(UNCLEAR);
}

#[test]
fn a_rejected_payment_that_only_got_past_a_gateway_error_leaves_the_plain_ones_to_count() {
    let after_error = own(&[List, Total]).first("replay", "1.37", Told::Nothing).write("1.37", Told::New);
    let repeated = own(&[List, Total]).pay_and_retry("replay", "1.37");
    for (run, expected) in [(after_error, PASS), (repeated, UNCLEAR)] {
        run.pay("replay", "1.21").close_list(&[]).listed_as_void(0).close(Total, "1.21").gives(expected);
    }
}

#[test]
fn a_total_may_roll_over_but_that_clears_no_surplus() {
    replayed().turn(Total, "replay", "1.37").close(Total, "0").gives(PASS);
    replayed().turn(Total, "replay", "1.37").turn(Total, "replay", "2.74").close(Total, "0").gives(UNCLEAR);
}

#[test]
fn a_further_row_is_a_breach_only_if_it_is_proven_ours() {
    for (further, expected) in [
        (Row { key_of: Some(0), ..row("1.37") }, LISTED_TWICE),
        (Row { names_payer: true, ..row("1.37") }, LISTED_TWICE),
        (Row { resembles: true, ..row("1.37") }, UNCLEAR),
        (row("1.37"), PASS),
    ] {
        own(&[List]).pay_and_retry("replay", "1.37").close_list(&[further]).gives(expected);
    }
}
