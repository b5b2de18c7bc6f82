//! The requests, money and time that a plan takes on a server that keeps the contract and answers at once.

use std::collections::HashSet;
use std::num::NonZeroU32;
use std::time::Duration;

use rust_decimal::Decimal;

use super::Options;
use super::drafts::takes_inputs;
use super::fixtures::Party;
use super::plan::{Case, calls};
use super::trials::SAMPLES;
use super::turn::{PAYERS_A_CASE, RUNS_A_PAYER};
use crate::judge::expect::{Situation, may_refuse};
use crate::model::{
    Body, Call, Copies, CutPoint, MOST_REPLAY_STEPS, MOST_STEPS, Price, Source, Step, Tenant, Topic,
};
use crate::rules::failures::FailureRule;
use crate::suite::{Resource, Suite};

/// A write's steps are not known until it has been watched, so plans are for this many, and one in its replay.
pub const USUAL_STEPS: usize = 6;

/// A trial that waits out the recovery time retries about twenty times, and reads its counts after each.
const REQUESTS_A_TRIAL: u64 = 60;

/// The ledger takes each retry that ends in an error for a payment.
const PAYMENTS_A_TRIAL: u64 = 8;

/// With a backend that starts in a few tenths of a second.
const TIME_A_TRIAL: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    pub requests: u64,
    /// The most that it pays, fees aside.
    pub money: Decimal,
    /// The payments of unknown amount besides.
    pub unpriced: u64,
    /// The largest single payment.
    pub largest: Decimal,
    pub time: Duration,
    /// The most trials that it makes behind the API. The rest of the cost is for the usual number.
    pub most_trials: u64,
}

impl Cost {
    /// The default caps: room for polls, pages, retries, bursts, controls and the payouts of a faulty server.
    pub fn with_headroom(self, options: &Options) -> Self {
        let spare_payments = 60
            + 2 * options.race_width.unwrap_or(0) as u64
            + self.most_trials.saturating_mul(PAYMENTS_A_TRIAL);
        Self {
            requests: self
                .requests
                .saturating_mul(4)
                .saturating_add(500)
                .saturating_add(self.most_trials.saturating_mul(REQUESTS_A_TRIAL)),
            money: self
                .money
                .saturating_mul(8.into())
                .saturating_add(self.largest * Decimal::from(spare_payments)),
            ..self
        }
    }

    fn pay(&mut self, price: Price, times: u64) {
        self.money = self.money.saturating_add(price.known().saturating_mul(times.into()));
        self.unpriced += if price == Price::Unknown { times } else { 0 };
        self.largest = self.largest.max(price.known());
    }

    /// Making so many records, and cleaning them up.
    fn make(&mut self, resource: &Resource, times: u64, options: &Options) {
        self.requests += times * (1 + u64::from(options.cleanup && resource.undo().is_some()));
        self.pay(resource.largest_price, times);
    }
}

pub fn of_case(suite: &Suite, case: &Case, options: &Options) -> Cost {
    let (resource, mut cost) = (&suite.resources[&case.resource], Cost::default());
    let has_total = case.is_counted && resource.witness.total.is_some();
    let (mut begun, mut made, mut undone) = (HashSet::new(), HashSet::new(), HashSet::new());
    let (mut further_records, mut input_sets) = (0, 0);
    for step in &case.script.steps {
        cost.requests += match *step {
            Step::Create(_) | Step::LateReplay(_) => 1,
            Step::Measure(_) => 1 + u64::from(has_total),
            Step::Cut { at, also_at_work, .. } => {
                let shows_landing = !resource.status.replayed.is_empty()
                    || !resource.status.already_made.is_empty()
                    || resource.once;
                let more = if at == CutPoint::MidBody || case.script.is_generated {
                    0
                } else {
                    u64::from(also_at_work) + u64::from(!shows_landing)
                };
                further_records += more;
                2 * (1 + more) + if shows_landing { 0 } else { more }
            }
            Step::Burst { race, copies, .. } => {
                input_sets += u64::from(!resource.is_action)
                    * (u64::from(copies.has_other_values()) + u64::from(copies == Copies::OtherParties));
                further_records += if copies == Copies::Separate { race.width as u64 - 1 } else { 0 };
                race.width as u64
            }
            Step::Prepare(record) => u64::from(made.insert(record)),
            Step::Deactivate(record) | Step::DeactivateBurst(record, _) | Step::Cancel(record) => {
                undone.insert(record);
                match step {
                    Step::DeactivateBurst(_, race) => race.width as u64,
                    _ => 1 + u64::from(has_total),
                }
            }
            Step::Read(_) | Step::LateRead(_) => u64::from(!resource.read.is_empty()),
            Step::ReadRelated(_) => resource.related_reads.len() as u64,
            Step::ReadReady(_) => 1,
            Step::Settle => {
                cost.time += options.settle;
                0
            }
            // The accounts would be deactivated at the end anyway.
            Step::CloseAccounts(_) | Step::Expire { .. } => 0,
        };
        let Some(call) = step.call() else { continue };
        input_sets += u64::from(takes_inputs(resource, call, begun.insert(call.record)));
        cost.requests +=
            if call.body == Body::InputsRead { suite.inputs(resource).count() as u64 } else { 0 };
        if call.body == Body::OwnAccounts && !made.contains(&call.record) {
            suite
                .needs(resource)
                .filter(|needed| suite.is_own_account(resource, needed))
                .for_each(|it| cost.make(it, 1, options));
        }
        if call.key.is_open() || !may_refuse(&case.terms, call, &Situation::default()) {
            made.insert(call.record);
        }
    }
    let records = made.len() as u64 + further_records;
    cost.pay(resource.largest_price, records);
    if options.cleanup && resource.undo().is_some() {
        cost.requests += records.saturating_sub(undone.len() as u64);
    }
    suite.inputs(resource).for_each(|input| cost.make(input, input_sets + further_records, options));
    cost.requests +=
        u64::from(case.is_counted && case.terms.sources.iter().any(|source| !source.is_counter()));
    cost
}

pub fn of_trials(suite: &Suite, case: &Case, rule: FailureRule, options: &Options) -> Cost {
    let (resource, trials) = (&suite.resources[&case.resource], rule.trials_for(USUAL_STEPS, 1) as u64);
    let most_trials = rule.trials_for(MOST_STEPS, MOST_REPLAY_STEPS) as u64;
    let mut cost = Cost { most_trials, time: TIME_A_TRIAL * trials as u32, ..Cost::default() };
    // Each case may be the one that watches the plain writes.
    let records = trials + SAMPLES as u64;
    suite.inputs(resource).chain([resource]).for_each(|made| cost.make(made, records, options));
    let readings = case.terms.sources.iter().filter(|source| !source.is_counter()).count() as u64;
    cost.requests += records * (1 + 3 * readings);
    cost
}

pub fn of_run(suite: &Suite, cases: &[Case], options: &Options, pace: Option<NonZeroU32>) -> Cost {
    let cases: Vec<_> = cases.iter().filter(|case| case.skip.is_none()).collect();
    let mut cost = shared(suite, &cases, options);
    for case in &cases {
        cost.requests = cost.requests.saturating_add(case.cost.requests.saturating_mul(case.runs));
        cost.money = cost.money.saturating_add(case.cost.money.saturating_mul(case.runs.into()));
        cost.unpriced = cost.unpriced.saturating_add(case.cost.unpriced.saturating_mul(case.runs));
        cost.largest = cost.largest.max(case.cost.largest);
        cost.most_trials = cost.most_trials.saturating_add(case.cost.most_trials.saturating_mul(case.runs));
    }
    let paced = |requests: u64| pace.map_or(0.0, |rate| requests as f64 * 60.0 / f64::from(rate.get()));
    let alone = |case: &&Case| case.cost.time.as_secs_f64() + paced(case.cost.requests);
    let all_runs = |case: &&Case| alone(case) * case.runs as f64;
    let at_once = options.cases_at_once(pace) as f64;
    let seconds = [
        paced(cost.requests),
        cases.iter().map(alone).fold(0.0, f64::max),
        cases.iter().map(all_runs).sum::<f64>() / at_once,
        cases.iter().filter(|case| case.queue.is_some() || case.script.failure.is_some()).map(all_runs).sum(),
    ];
    let watch = if cases.iter().any(|case| case.is_counted) { options.watch() } else { Duration::ZERO };
    let time = Duration::try_from_secs_f64(seconds.into_iter().fold(0.0, f64::max)).unwrap_or(Duration::MAX);
    // Under a pace, the cases that count nothing are still running when the watch begins.
    let during_watch =
        cases.iter().filter(|case| !case.is_counted).map(|case| paced(case.cost.requests)).sum();
    let watch = watch.saturating_sub(Duration::try_from_secs_f64(during_watch).unwrap_or(Duration::MAX));
    Cost { time: time.saturating_add(watch), ..cost }
}

/// The records that cases share, and the readings that open and close their payers' books.
fn shared(suite: &Suite, cases: &[&Case], options: &Options) -> Cost {
    let (mut fixtures, mut readings, mut cost) = (HashSet::new(), HashSet::new(), Cost::default());
    let mut payers_made = 0;
    for case in cases {
        let resource = &suite.resources[&case.resource];
        let payers = if case.is_counted {
            case.runs.min(PAYERS_A_CASE as u64).max(case.runs / RUNS_A_PAYER as u64).min(10_000)
        } else {
            0
        };
        let mut parties: Vec<_> = (payers_made..payers_made + payers as usize)
            .map(|payer| (Tenant::Own, Party::Payer(payer)))
            .collect();
        payers_made += payers as usize;
        let any_call = |is: fn(&Call) -> bool| calls(&case.script).any(is);
        let races_others = case
            .script
            .steps
            .iter()
            .any(|step| matches!(step, Step::Burst { copies: Copies::OtherParties, .. }));
        parties.extend((!case.is_counted).then_some((Tenant::Own, Party::Shared)));
        parties
            .extend(any_call(|call| call.tenant == Tenant::Other).then_some((Tenant::Other, Party::Shared)));
        parties.extend(
            (races_others || any_call(|call| call.body == Body::OtherParties))
                .then_some((Tenant::Own, Party::Others)),
        );
        for (tenant, party) in parties {
            for needed in suite.needs(resource).filter(|needed| !needed.single_use) {
                fixtures.insert((tenant, party.of(suite, tenant, resource, needed), &needed.name));
                if needed.ready.as_ref().is_some_and(|ready| ready.path.is_some()) {
                    readings.insert((&needed.name, None, "ready", None));
                }
            }
            let owner = resource
                .witness
                .owner
                .as_ref()
                .map(|owner| party.of(suite, tenant, resource, &suite.resources[owner]));
            let book = Some((tenant, owner.unwrap_or(Party::Shared)));
            let is_shared =
                owner.is_none() || (case.queue.as_deref() == Some(&resource.name) && party != Party::Others);
            for source in case.terms.sources.iter().filter(|source| case.is_counted && !source.is_counter()) {
                if is_shared || *source == Source::Total {
                    readings.insert((&resource.name, Some(*source), "opening", book.filter(|_| is_shared)));
                }
                if is_shared
                    || *source == Source::Total
                    || case.counts_rows()
                    || !case.terms.checks.contains(&Topic::Effect)
                {
                    readings.insert((&resource.name, Some(*source), "closing", book));
                }
            }
        }
    }
    for (tenant, _, name) in fixtures {
        match suite.given(tenant, &suite.resources[name]) {
            Some(_) => cost.requests += 1,
            None => cost.make(&suite.resources[name], 1, options),
        }
    }
    cost.requests += readings.len() as u64;
    cost
}
