//! Evidence that is only a number: a counter, rows that merely look like ours, or a shared total without a list.
//!
//! Anybody may have raised such a number. A surplus in it is a breach once it has come back each time that one case
//! was played alone, and never in the pauses between.

use std::collections::HashMap;
use std::sync::Arc;

use rust_decimal::Decimal;

use super::payments::{Need, Payment, opening, value_before};
use crate::model::{Book, Occasion, Reading, Source, Standing};

/// Another caller would have to strike in each of this many plays, and in none of the longer pauses.
const HITS_NEEDED: usize = 3;

/// A race may fail to show in a play or two.
const MISSES_ALLOWED: usize = 2;

const MOST_SUSPECTS: usize = 2;

/// A reading, against what had been sent by then.
#[derive(Clone, Copy)]
pub struct Point<'a> {
    pub occasion: &'a Occasion,
    pub due: Decimal,
    /// Beyond the effects that were due.
    pub excess: Decimal,
    /// What the writes whose outcome is in doubt may have added.
    pub slack: Decimal,
    /// The time since the last write whose effect was due.
    pub waited_us: u64,
}

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Even,
    /// Effects are missing: those of this case, if all others showed.
    Short(Option<Arc<str>>),
    /// The surplus comes back whenever this case is played.
    Confirmed(Arc<str>),
    /// A surplus that nothing has tied to a case. Playing one alone may yet do so.
    Unconfirmed(Option<Suspect>),
}

#[derive(Debug, PartialEq)]
pub struct Suspect {
    pub case: Arc<str>,
    /// The surplus came late, so each play must be watched.
    pub is_late: bool,
}

/// Sets each reading's `value` against the `unit` of each payment sent before it.
pub fn series<'a>(
    readings: impl Iterator<Item = &'a Reading>,
    value: impl Fn(&Reading) -> Option<Decimal>,
    payments: &[Payment],
    unit: impl Fn(&Payment) -> Decimal,
) -> Vec<Point<'a>> {
    let (mut unsent, mut due, mut slack) = (payments.iter().peekable(), Decimal::ZERO, Decimal::ZERO);
    let (mut points, mut due_us) = (Vec::new(), 0);
    for reading in readings {
        while let Some(payment) = unsent.next_if(|payment| payment.sent_us < reading.at_us) {
            match payment.need {
                Need::Due => (due, due_us) = (due + unit(payment), payment.sent_us),
                Need::Optional => slack += unit(payment),
                Need::Absent => {}
            }
        }
        points.extend(value(reading).map(|value| Point {
            occasion: &reading.occasion,
            due,
            excess: value - due,
            slack,
            waited_us: reading.at_us - due_us,
        }));
    }
    points
}

/// What one record of each resource adds to a counter, as its first plain write showed.
#[derive(Default)]
pub struct Units<'a> {
    each: HashMap<&'a str, Decimal>,
    /// The counter is a sum of money.
    is_amount: bool,
}

impl<'a> Units<'a> {
    pub fn learn(book: &Book, source: Source, payments: &[Payment<'a>]) -> Self {
        let mut units = Self::default();
        let readings: Vec<_> = book.readings_of(source).filter(|reading| reading.value.is_some()).collect();
        let sent_between = |from: &Reading, to: &Reading| {
            let times = from.at_us..to.at_us;
            payments.iter().filter(move |it| it.need != Need::Absent && times.contains(&it.sent_us))
        };
        for (place, before) in
            readings.iter().enumerate().filter(|(_, it)| it.occasion == Occasion::BeforeControl)
        {
            let rise =
                |from: &Reading, to: &Reading| to.value.unwrap_or_default() - from.value.unwrap_or_default();
            if let Some(earlier) = readings[..place].last() {
                let (known, unknown): (Vec<_>, Vec<_>) = sent_between(earlier, before)
                    .filter(|it| it.record.standing == Standing::Input)
                    .partition(|input| units.of(input).is_some());
                let explained: Decimal = known.iter().filter_map(|input| units.of(input)).sum();
                let rest = (rise(earlier, before) - explained).max(Decimal::ZERO);
                for input in &unknown {
                    units.each.insert(&input.record.resource, rest / Decimal::from(unknown.len()));
                }
            }
            let after = readings[place + 1..]
                .iter()
                .take_while(|it| it.occasion == Occasion::Control)
                .max_by_key(|it| it.value);
            if let Some((after, control)) =
                after.and_then(|after| Some((after, sent_between(before, after).next()?)))
            {
                let added = rise(before, after);
                units.is_amount |= control.asked == Some(added) && added != Decimal::ONE;
                if added > Decimal::ZERO {
                    units.each.insert(&control.record.resource, added);
                }
            }
        }
        units
    }

    pub fn of(&self, payment: &Payment) -> Option<Decimal> {
        let each = self.each.get(&*payment.record.resource).copied()?;
        Some(payment.asked.filter(|_| self.is_amount && !each.is_zero()).unwrap_or(each))
    }
}

/// A counter's readings against the run's writes.
pub fn of_counter<'a>(book: &'a Book, source: Source, payments: &[Payment]) -> Vec<Point<'a>> {
    let (units, opening) = (Units::learn(book, source, payments), opening(book, source).unwrap_or_default());
    let moved = |reading: &Reading| Some(reading.value? - opening);
    series(book.readings_of(source), moved, payments, |payment| units.of(payment).unwrap_or_default())
}

/// How far the source has risen since just before `since_us`.
pub fn rise_since(book: &Book, source: Source, since_us: u64) -> Option<Decimal> {
    Some(book.readings_of(source).next_back()?.value? - value_before(book, source, since_us)?)
}

/// Whether more came between two points than the writes between them explain.
pub fn has_risen(from: &Point, to: &Point) -> bool {
    to.excess - from.excess.max(Decimal::ZERO) > to.slack - from.slack
}

/// Whether less came between two points than the writes between them were due to add.
fn has_fallen_short(from: &Point, to: &Point) -> bool {
    to.excess < from.excess
}

/// `retrying` is the first case that repeated a request, and `racing` the first whose requests overlapped.
pub fn outcome(
    points: &[Point],
    watch_us: u64,
    retrying: Option<Arc<str>>,
    racing: Option<Arc<str>>,
) -> Outcome {
    // Of several looks on one occasion, the last stands.
    let stands = |(place, point): &(usize, &Point)| {
        points.get(place + 1).is_none_or(|next| next.occasion != point.occasion)
    };
    let standing = points.iter().enumerate().filter(stands).map(|(_, point)| *point);
    let start = Point {
        occasion: &Occasion::Opening,
        due: Decimal::ZERO,
        excess: Decimal::ZERO,
        slack: Decimal::ZERO,
        waited_us: 0,
    };
    let points: Vec<_> = [start].into_iter().chain(standing).collect();
    let Some(end) = points.iter().position(|point| *point.occasion == Occasion::Closing) else {
        return Outcome::Unconfirmed(None);
    };
    let (run, closing) = (&points[..=end], points[end]);
    let turns = |differs: &dyn Fn(&Point, &Point) -> bool| -> Vec<Arc<str>> {
        let differing = run.windows(2).filter(|pair| differs(&pair[0], &pair[1]));
        differing
            .filter_map(
                |pair| if let Occasion::Turn(case) = pair[1].occasion { Some(case.clone()) } else { None },
            )
            .collect()
    };
    let mut suspects = turns(&has_risen);
    let is_over = closing.excess > closing.slack;
    // The effect of a write in doubt can make up for a missing one at the end, but not in the turn that waited for it.
    let waited_in_vain =
        !turns(&|from, to| has_fallen_short(from, to) && to.waited_us >= watch_us).is_empty();
    if closing.excess < Decimal::ZERO || (waited_in_vain && !is_over) {
        let short = turns(&has_fallen_short);
        let is_evident = short.len() == 1 && suspects.is_empty() && is_unit_known(run);
        return Outcome::Short(short.first().filter(|_| is_evident).cloned());
    }
    let is_late = has_risen(&points[end - 1], &closing);
    if is_late || (is_over && suspects.is_empty()) {
        suspects.splice(0..0, retrying);
    }
    suspects.dedup();
    suspects.truncate(MOST_SUSPECTS);
    // A late surplus points to no turn, and only a race may bring it back.
    if let Some(racing) = racing.filter(|case| is_late && !suspects.contains(case)) {
        suspects.push(racing);
    }
    match played_alone(&points[end..], &suspects, is_late) {
        // The writes in doubt can explain it after all.
        Outcome::Unconfirmed(None) if !is_over => Outcome::Even,
        outcome => outcome,
    }
}

/// Another caller's write beside the control makes every later effect look too small. That has not happened if an
/// effect is one, or if two rises were as large as they should be.
fn is_unit_known(points: &[Point]) -> bool {
    let mut rises =
        points.windows(2).filter(|pair| pair[1].due > pair[0].due && !has_fallen_short(&pair[0], &pair[1]));
    rises.clone().count() > 1 || rises.any(|pair| pair[1].due - pair[0].due == Decimal::ONE)
}

/// What playing the suspects alone has shown. `points` begin with the closing one.
fn played_alone(points: &[Point], suspects: &[Arc<str>], is_late: bool) -> Outcome {
    let is_busy =
        points.windows(2).any(|pair| *pair[1].occasion == Occasion::Idle && pair[1].excess != pair[0].excess);
    for case in suspects.iter().filter(|_| !is_busy) {
        let is_its_play = |three: &&[Point]| *three[1].occasion == Occasion::Alone(case.clone());
        let plays: Vec<_> =
            points.windows(3).filter(is_its_play).map(|three| has_risen(&three[0], &three[1])).collect();
        let hits = plays.iter().filter(|is_hit| **is_hit).count();
        if hits >= HITS_NEEDED {
            return Outcome::Confirmed(case.clone());
        }
        // A miss of a late surplus costs a whole watch.
        if plays.len() - hits <= if is_late { 0 } else { MISSES_ALLOWED } {
            return Outcome::Unconfirmed(Some(Suspect { case: case.clone(), is_late }));
        }
    }
    Outcome::Unconfirmed(None)
}
