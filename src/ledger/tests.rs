//! Random requests and answers, against a tally of the payments that the answers showed.

use std::collections::HashMap;

use futures::FutureExt;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;

const KEYS: [Option<&str>; 4] = [None, Some("a"), Some("b"), Some("c")];

/// A server that may forget any key, and lose any answer.
#[derive(Default)]
struct Server {
    /// The key and the amount of each payment. Its place is its id.
    payments: Vec<(Option<&'static str>, Decimal)>,
    shown: HashMap<usize, Decimal>,
}

impl Server {
    fn answer(&mut self, random: &mut ChaCha8Rng, key: Option<&'static str>, reservation: Reservation) {
        if random.random_bool(0.15) {
            return reservation.settle(key, Effect::None);
        }
        let known = self.payments.iter().rposition(|payment| key.is_some() && payment.0 == key);
        let known = known.filter(|_| random.random_bool(0.7));
        // A request whose answer is lost may not have arrived either.
        let is_lost = random.random_bool(0.3);
        if known.is_none() && (!is_lost || random.random_bool(0.5)) {
            self.payments.push((key, reservation.price.known()));
        }
        if is_lost {
            return if random.random_bool(0.5) {
                reservation.settle(key, Effect::Unknown)
            } else {
                drop(reservation)
            };
        }
        let id = known.unwrap_or_else(|| self.payments.len() - 1);
        self.shown.insert(id, self.payments[id].1);
        // Many APIs answer a replay as they did the first request.
        let is_replay = known.is_some() && random.random_bool(0.7);
        reservation.settle(key, Effect::Record { id: &id.to_string(), is_replay });
    }
}

fn ledger(cap: u32) -> Ledger {
    Ledger::new(Cap { amount: cap.into(), is_given: true })
}

fn reserve(ledger: &Ledger, amount: u32) -> Option<Result<Reservation<'_>, String>> {
    let reserved = ledger.reserve(&[Price::Known(amount.into())]).now_or_never()?;
    Some(reserved.map(|mut reservations| reservations.remove(0)))
}

#[test]
fn no_answers_take_spending_past_the_cap_or_past_what_is_reported() {
    let mut stopped = 0;
    for seed in 0..500 {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let ledger = ledger(random.random_range(0..120));
        let (mut server, mut open) = (Server::default(), Vec::new());
        for _ in 0..40 {
            if open.is_empty() || random.random_bool(0.35) {
                let key = KEYS[random.random_range(0..KEYS.len())];
                let burst = 0..random.random_range(1..4);
                let prices: Vec<_> = burst.map(|_| Price::Known(random.random_range(1..10).into())).collect();
                // A reservation that has to wait, or is refused, sends nothing.
                if let Some(Ok(reservations)) = ledger.reserve(&prices).now_or_never() {
                    open.extend(reservations.into_iter().map(|reservation| (key, reservation)));
                }
            } else {
                let (key, reservation) = open.swap_remove(random.random_range(0..open.len()));
                server.answer(&mut random, key, reservation);
            }
            let (shown, spent) = (server.shown.values().sum::<Decimal>(), ledger.spent());
            let paid: Decimal = server.payments.iter().map(|payment| payment.1).sum();
            assert!(shown <= spent, "seed {seed}: the answers showed {shown}, and {spent} is reported");
            assert!(paid <= spent, "seed {seed}: {paid} was paid, and {spent} is reported");
            assert!(spent <= ledger.cap.amount, "seed {seed}: {spent} is past the cap");
        }
        stopped += usize::from(ledger.refusal().is_some());
    }
    assert!((100..450).contains(&stopped), "{stopped} of 500 sequences reached their cap");
}

#[test]
fn replays_cost_nothing_once_they_are_answered() {
    let ledger = ledger(10);
    reserve(&ledger, 5).unwrap().unwrap().settle(Some("a"), Effect::Unknown);
    for _ in 0..3 {
        reserve(&ledger, 5).unwrap().unwrap().settle(Some("a"), Effect::Record { id: "1", is_replay: true });
    }
    assert_eq!(ledger.spent(), 5.into());
}

#[test]
fn a_payment_waits_for_an_open_one_that_is_in_its_way() {
    let ledger = ledger(10);
    let open = reserve(&ledger, 6).unwrap().unwrap();
    let prices = [Price::Known(6.into())];
    let mut waiting = Box::pin(ledger.reserve(&prices));
    assert!((&mut waiting).now_or_never().is_none());
    open.settle(None, Effect::None);
    assert!(waiting.now_or_never().unwrap().is_ok());
}

#[test]
fn a_payment_of_unknown_amount_is_refused_under_a_given_cap() {
    assert!(ledger(10).reserve(&[Price::Unknown]).now_or_never().unwrap().is_err());
}
