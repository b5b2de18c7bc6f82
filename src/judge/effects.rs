//! Equal ids are not enough: the money paid and the rows listed must come to one for each record.

use std::collections::BTreeSet;

use rust_decimal::Decimal;

use super::creates::{Intent, Try, intents};
use super::{Case, Difference};
use crate::model::{
    Body, History, Key, Listing, Purpose, Reading, Row, Tenant, Topic, Total, Witness, Worth,
};

/// Bounds the sums to try. A case has a handful of payments.
const MOST_SUMS: usize = 4096;

/// A total may carry fractions of a fee that the records show rounded.
const CENT: Decimal = Decimal::from_parts(1, 0, 0, false, 2);

/// How the witnesses compare with the records that a case made.
#[derive(Debug, PartialEq)]
pub enum Balance {
    Even,
    /// More than one payout or row for some record.
    Over,
    /// Something has not shown, or not yet.
    Short,
    /// The total moved by an amount that nothing explains.
    Unexplained,
}

/// Lets the runner look again while there is hope that a trailing read catches up.
pub fn balance(history: &History, witness: &Witness) -> Balance {
    let books = Books::of(history, witness);
    let total =
        witness.total.as_ref().and_then(Reading::seen).map_or(Balance::Even, |total| books.reconcile(total));
    match books.listing {
        _ if total != Balance::Even => total,
        Some(_) if books.unlisted().next().is_some() => Balance::Short,
        _ => Balance::Even,
    }
}

pub fn judge(case: &mut Case) {
    if !case.checks(Topic::Effect) {
        return;
    }
    let Some(witness) = &case.history.witness else {
        return case.doubts.push("the witnesses were not read".to_owned());
    };
    let books = Books::of(case.history, witness);
    let has_retries = books
        .intents
        .iter()
        .any(|intent| intent.tries.iter().filter(|it| !it.attempt.call.body.is_invalid()).count() > 1);
    let topic = if has_retries { Topic::Effect } else { case.focus().unwrap_or(Topic::Effect) };
    if !has_retries {
        case.unshown.push(Topic::Effect);
    }
    let evidence =
        case.history.numbered().filter(|(_, it)| matches!(it.purpose, Purpose::Create(_) | Purpose::Witness));
    let evidence: Vec<_> = evidence.map(|(number, _)| number).collect();

    match &witness.total {
        Some(Reading::Seen(total)) => judge_total(case, &books, total, topic, &evidence),
        Some(Reading::Blind(why)) => case.doubts.push(format!("payouts cannot be counted: {why}")),
        None => {}
    }
    if let Some(paid) = witness.bystander.filter(|paid| *paid > Decimal::ZERO) {
        let difference = Difference::new(
            "no payout from a payer whom only a replay named",
            format!("that payer's total is {paid}"),
            evidence.clone(),
        );
        case.breach(topic, difference.likely("payouts are deduplicated for each payer, not for the tenant"));
    }
    if let Some(Reading::Blind(why)) = &witness.list {
        case.doubts.push(format!("records cannot be counted: {why}"));
    }
    let ghosts: Vec<_> = books.ghosts().map(|row| row.id.as_str()).collect();
    if ghosts.len() > books.unheard.len() {
        let expected = format!("{} in the list", counted(books.made.len(), "new record"));
        let actual = format!("{} more, with an id that no answer gave: {}", ghosts.len(), ghosts.join(", "));
        case.breach(
            topic,
            Difference::new(expected, actual, evidence)
                .likely("a duplicate inserts a row before it finds that its key is taken"),
        );
    } else if books.listing.is_some() && books.unlisted().next().is_some() {
        case.doubts.push(
            "the list is blind: a new record did not show in it, even after the settle time".to_owned(),
        );
    }
}

fn judge_total(case: &mut Case, books: &Books, total: &Total, topic: Topic, evidence: &[usize]) {
    let amounts: Vec<_> =
        books.made.iter().filter_map(|made| made.attempt.amount).map(|amount| amount.to_string()).collect();
    let expected = format!(
        "{} of {}, with or without the fee",
        counted(books.made.len(), "payout"),
        amounts.join(" and ")
    );
    let moved = total.after - total.before;
    let others =
        if books.rows().any(|row| !row.ours) { ", more than other callers' listed rows explain" } else { "" };
    let actual = format!("the total moved by {moved}, from {} to {}{others}", total.before, total.after);
    let difference = Difference::new(expected, actual, evidence.iter().copied());
    match books.reconcile(total) {
        Balance::Even => {}
        // Without the list, the surplus could be another caller's payout.
        Balance::Over if books.is_shared && books.listing.is_none() => {}
        Balance::Over => {
            let cause = match topic {
                Topic::Effect
                    if books.intents.iter().any(|intent| {
                        intent.tries.iter().any(|it| {
                            it.id().is_some() && it.id() != intent.original.and_then(|first| first.id())
                        })
                    }) =>
                {
                    None
                }
                Topic::Effect => Some("a retry starts a payout before it finds that its key is taken"),
                Topic::Read => Some("a read starts a payout, or every create starts two"),
                _ => Some("a create that is refused, or accepted once, pays more than once"),
            };
            case.breach(topic, difference.likely(cause));
        }
        // Another caller's refund lowers a shared total, so only a total of our own can show a missing payout.
        Balance::Short if !books.is_shared && (total.proven || moved > Decimal::ZERO) => {
            case.breach(
                case.focus().unwrap_or(topic),
                difference.likely("a record is accepted, but its payout never starts"),
            );
        }
        Balance::Short => case.doubts.push(
            "the total is blind: a new payout did not show in it, even after the settle time".to_owned(),
        ),
        Balance::Unexplained => case
            .doubts
            .push(format!("the total moved by {moved}, which matches no sum of the known payments")),
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// What a case did on the witnessed tenant.
struct Books<'a> {
    intents: Vec<Intent<'a>>,
    /// One success for each record.
    made: Vec<Try<'a>>,
    /// Keyless creates whose answer was lost: each may have made a record that no retry can find.
    unheard: Vec<Try<'a>>,
    answered_ids: Vec<&'a str>,
    listing: Option<&'a Listing>,
    is_shared: bool,
}

/// Which amount of a payment a total counts.
#[derive(Clone, Copy, PartialEq)]
enum Basis {
    Asked,
    Net,
    Gross,
}

impl Basis {
    fn of(self, asked: Option<Decimal>, worth: Worth) -> Option<Decimal> {
        match self {
            Self::Asked => asked.or(worth.net).or(worth.gross),
            Self::Net => worth.net,
            Self::Gross => worth.gross,
        }
    }

    fn of_try(self, attempt: &Try) -> Option<Decimal> {
        self.of(attempt.attempt.amount, attempt.exchange.seen.worth)
    }
}

impl<'a> Books<'a> {
    fn of(history: &'a History, witness: &'a Witness) -> Self {
        let answered_ids =
            history.creates().filter_map(|(_, exchange, _)| exchange.seen.id.as_deref()).collect();
        let intents: Vec<_> = intents(history)
            .into_values()
            .filter(|intent| intent.tries[0].attempt.call.tenant == Tenant::Own)
            .collect();
        let mut made: Vec<Try> = Vec::new();
        for original in intents.iter().filter_map(|intent| intent.original) {
            if made.iter().all(|other| other.id() != original.id()) {
                made.push(original);
            }
        }
        let is_unfindable =
            |intent: &Intent, it: &Try| it.attempt.call.key == Key::Absent || intent.original.is_none();
        let unheard = intents.iter().flat_map(|intent| {
            intent.tries.iter().filter(|it| it.exchange.is_in_doubt() && is_unfindable(intent, it))
        });
        let unheard = unheard.copied().collect();
        Self {
            intents,
            made,
            unheard,
            answered_ids,
            listing: witness.list.as_ref().and_then(Reading::seen),
            is_shared: witness.shared,
        }
    }

    fn rows(&self) -> impl Iterator<Item = &'a Row> + use<'a> {
        self.listing.into_iter().flat_map(|listing| &listing.added)
    }

    fn ghosts(&self) -> impl Iterator<Item = &'a Row> {
        self.rows().filter(|row| row.ours && !self.answered_ids.contains(&row.id.as_str()))
    }

    fn unlisted(&self) -> impl Iterator<Item = &Try<'a>> {
        self.made.iter().filter(|made| self.rows().all(|row| Some(row.id.as_str()) != made.id()))
    }

    fn reconcile(&self, total: &Total) -> Balance {
        let moved = total.after - total.before;
        let bases = [Basis::Asked, Basis::Net, Basis::Gross];
        let lawful: Vec<_> =
            bases.into_iter().filter_map(|basis| Some((basis, self.lawful_sums(basis, total)?))).collect();
        let all = || lawful.iter().flat_map(|(_, sums)| sums.iter().copied());
        // The positive control: a total that has not moved shows nothing, whatever may be left out of it.
        if moved <= Decimal::ZERO {
            return Balance::Short;
        }
        if all().any(|sum| (sum - moved).abs() < CENT) {
            return Balance::Even;
        }
        let is_our_surplus = |(basis, sums): &(Basis, BTreeSet<Decimal>)| {
            let surpluses = sums_of(self.offered(*basis), BTreeSet::from([Decimal::ZERO]));
            surpluses.iter().any(|surplus| !surplus.is_zero() && sums.contains(&(moved - surplus)))
        };
        let is_subset = |(basis, _): &(Basis, _)| {
            sums_of(self.made.iter().filter_map(|made| basis.of_try(made)), BTreeSet::from([Decimal::ZERO]))
                .contains(&moved)
        };
        // Nobody else pays from an owner of our own, so a whole payment too many is ours, whatever its amount.
        let knows_fee = lawful.iter().any(|(basis, _)| *basis == Basis::Gross);
        let is_far_over = all()
            .max()
            .zip(self.offered(Basis::Asked).min())
            .is_some_and(|(most, least)| moved >= most + least);
        if lawful.iter().any(is_our_surplus) || (!self.is_shared && knows_fee && is_far_over) {
            Balance::Over
        } else if lawful.iter().any(is_subset) || (self.is_shared && all().all(|sum| sum > moved)) {
            Balance::Short
        } else if !self.is_shared && total.proven && all().any(|sum| moved > sum) {
            // Another case balanced exactly, so we do know how this total counts.
            Balance::Over
        } else {
            Balance::Unexplained
        }
    }

    /// Every movement that one payout for each record can explain. Nothing, if an amount is not known on this basis.
    fn lawful_sums(&self, basis: Basis, total: &Total) -> Option<BTreeSet<Decimal>> {
        let is_void = |made: &Try| self.rows().any(|row| row.void && Some(row.id.as_str()) == made.id());
        let (void, due): (Vec<&Try>, _) = self.made.iter().partition(|made| is_void(made));
        let due: Decimal = due.into_iter().map(|made| basis.of_try(made)).sum::<Option<_>>()?;
        let optional = (void.into_iter().filter_map(|made| basis.of_try(made)))
            .chain(self.unheard.iter().flat_map(|unheard| self.would_pay(basis, unheard)))
            .chain(total.owed.iter().filter_map(|worth| basis.of(None, *worth)));
        Some(sums_of(optional, self.foreign_sums(basis).into_iter().map(|foreign| due + foreign).collect()))
    }

    /// Other callers' rows between ours are in the total. At either end, any number of them may be.
    fn foreign_sums(&self, basis: Basis) -> BTreeSet<Decimal> {
        let rows: Vec<_> = self.rows().collect();
        let amount =
            |row: &&Row| if row.ours { Decimal::ZERO } else { basis.of(None, row.worth).unwrap_or_default() };
        let (start, end) = rows
            .iter()
            .position(|row| row.ours)
            .zip(rows.iter().rposition(|row| row.ours))
            .map_or((0, 0), |(first, last)| (first, last + 1));
        let running = |rows: &mut dyn Iterator<Item = &&Row>| -> Vec<Decimal> {
            let sums = rows.take(64).scan(Decimal::ZERO, |sum, row| {
                *sum += amount(row);
                Some(*sum)
            });
            sums.chain([Decimal::ZERO]).collect()
        };
        let between: Decimal = rows[start..end].iter().map(amount).sum();
        let (before, after) = (running(&mut rows[..start].iter().rev()), running(&mut rows[end..].iter()));
        let sums = before.iter().flat_map(|before| after.iter().map(move |after| between + before + after));
        sums_of(rows.iter().filter(|row| row.void).map(|row| -amount(row)), sums.collect())
    }

    /// What each request could have paid, had the server acted on it once more. A read could pay its record again.
    fn offered(&self, basis: Basis) -> impl Iterator<Item = Decimal> {
        let tries = self
            .intents
            .iter()
            .flat_map(|intent| &intent.tries)
            .filter(|it| it.attempt.call.body != Body::Malformed);
        tries.flat_map(move |it| self.would_pay(basis, it)).flat_map(|amount| [amount; 4])
    }

    /// An attempt's answer may not show its own amount, so the fee is carried over from a record: flat, or in proportion.
    fn would_pay(&self, basis: Basis, attempt: &Try) -> BTreeSet<Decimal> {
        let Some(asked) = attempt.attempt.amount else { return BTreeSet::new() };
        let same = self.made.iter().find(|made| made.attempt.amount == Some(asked)).or(self.made.first());
        let known = same.and_then(|made| made.attempt.amount.zip(basis.of_try(made)));
        let Some((its_asked, its_worth)) = known else { return BTreeSet::new() };
        let in_proportion = asked.checked_mul(its_worth).and_then(|product| product.checked_div(its_asked));
        [Some(asked + its_worth - its_asked), in_proportion.map(|amount| amount.round_dp(2))]
            .into_iter()
            .flatten()
            .collect()
    }
}

/// Each of `starts` plus each selection of `amounts`.
fn sums_of(amounts: impl Iterator<Item = Decimal>, starts: BTreeSet<Decimal>) -> BTreeSet<Decimal> {
    amounts.fold(starts, |mut sums, amount| {
        if sums.len() < MOST_SUMS {
            sums.extend(sums.clone().into_iter().map(|sum| sum + amount));
        }
        sums
    })
}
