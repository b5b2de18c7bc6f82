//! Decides which of a client's requests fail in one scenario, and how. No I/O.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::scenario::Scenario;
use crate::model::{Creation, Disturbance, Role};

/// An outage fails at least this many attempts, however slowly they come.
const FEWEST_FAILURES: usize = 3;

/// More attempts than common libraries and job queues make, so that only a client without a limit gets here.
const MOST_FAILURES: usize = 30;

/// What the client meets in place of the server's answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum InjectedFailure {
    Close,
    Status(u16),
    /// A status that asks the client to come back, with `Retry-After`.
    ComeBack(u16),
    Hold,
    Kill,
}

pub struct Disturber {
    scenario: Scenario,
    /// Each keyed create so far.
    creations: Vec<Creation>,
    target: Option<FailingKey>,
}

/// The key that the scenario is disturbing; for reads, the payment's id.
struct FailingKey {
    key: Option<String>,
    since: Instant,
    failures: usize,
    is_released: bool,
}

impl FailingKey {
    fn new(key: Option<String>, since: Instant) -> Self {
        Self { key, since, failures: 1, is_released: false }
    }

    fn outage_lasts(&self, limit: Duration, now: Instant) -> bool {
        self.failures < FEWEST_FAILURES || (self.failures < MOST_FAILURES && now - self.since < limit)
    }
}

impl Disturber {
    pub fn new(scenario: Scenario) -> Self {
        Self { scenario, creations: Vec::new(), target: None }
    }

    /// The failure of a create that has just arrived, if the server is not to get it.
    pub fn on_request(&mut self, creation: &Creation, now: Instant) -> Option<InjectedFailure> {
        self.creations.push(creation.clone());
        let disturbance = self.scenario.conduct.disturbance?;
        let Some(target) = &self.target else {
            let failure = match disturbance {
                Disturbance::RequestLost => InjectedFailure::Close,
                Disturbance::Throttled => InjectedFailure::ComeBack(429),
                Disturbance::CrashBefore => InjectedFailure::Kill,
                _ => return None,
            };
            return self.begin(creation, now, failure);
        };
        let outage_lasts = target.outage_lasts(self.scenario.limit(), now);
        let failure = match disturbance {
            Disturbance::InProgress if target.failures == 1 => {
                InjectedFailure::ComeBack(self.scenario.in_progress?)
            }
            Disturbance::Outage if outage_lasts => InjectedFailure::Status(503),
            Disturbance::NetworkOutage if outage_lasts => InjectedFailure::Close,
            _ => return None,
        };
        self.repeat(&creation.key, failure)
    }

    /// The failure of a create that the server has accepted, if the client is not to hear so.
    pub fn on_success(&mut self, creation: &Creation, now: Instant) -> Option<InjectedFailure> {
        use Disturbance::*;
        let disturbance = self.scenario.conduct.disturbance?;
        if let Some(target) = &self.target {
            let is_due = disturbance == AnswerLostTwice && target.failures == 1;
            return if is_due { self.repeat(&creation.key, InjectedFailure::Close) } else { None };
        }
        let failure = match disturbance {
            RequestLost | Throttled | CrashBefore | ReadOutage => return None,
            AnswerLost | AnswerLostTwice | InProgress | NetworkOutage => InjectedFailure::Close,
            ServerError => InjectedFailure::Status(500),
            BadGateway => InjectedFailure::Status(502),
            Unavailable | Outage => InjectedFailure::Status(503),
            GatewayTimeout => InjectedFailure::Status(504),
            AnswerHeld => InjectedFailure::Hold,
            CrashAfter => InjectedFailure::Kill,
        };
        self.begin(creation, now, failure)
    }

    /// The failure of a read of a payment, if the client is not to get its answer.
    pub fn on_read(&mut self, id: &str, now: Instant) -> Option<InjectedFailure> {
        if self.scenario.conduct.disturbance != Some(Disturbance::ReadOutage) {
            return None;
        }
        let (id, failure) = (Some(id.to_owned()), InjectedFailure::Status(503));
        match &self.target {
            Some(target) if target.outage_lasts(self.scenario.limit(), now) => self.repeat(&id, failure),
            Some(_) => None,
            None => {
                self.target = Some(FailingKey::new(id, now));
                Some(failure)
            }
        }
    }

    /// Ends the disturbance, and says whether it had begun.
    pub fn release(&mut self) -> bool {
        self.target.as_mut().map(|target| target.is_released = true).is_some()
    }

    /// Whether the disturbed key has been sent more than once.
    pub fn was_retried(&self) -> bool {
        let Some(target) = &self.target else { return false };
        self.creations.iter().filter(|creation| creation.key == target.key).count() > 1
    }

    fn begin(
        &mut self,
        creation: &Creation,
        now: Instant,
        failure: InjectedFailure,
    ) -> Option<InjectedFailure> {
        if !self.is_aimed_at(creation) {
            return None;
        }
        self.target = Some(FailingKey::new(creation.key.clone(), now));
        Some(failure)
    }

    /// Other keys get through. A client that changes its key then goes on, and ends with a key too many;
    /// if they failed too, it would look like one that gave up on a transfer and turned to the next.
    fn repeat(&mut self, key: &Option<String>, failure: InjectedFailure) -> Option<InjectedFailure> {
        let target = self.target.as_mut().filter(|target| target.key == *key && !target.is_released)?;
        target.failures += 1;
        Some(failure)
    }

    fn is_aimed_at(&self, creation: &Creation) -> bool {
        // A deprecated route does not say which party it makes, so its place among the parties must.
        let keys_before = match (creation.role, self.scenario.parties_before) {
            (Role::AnyParty, Some(parties)) => parties,
            _ if creation.resource == self.scenario.conduct.aim => self.scenario.spared,
            _ => return false,
        };
        let is_payment = |made: &Creation| made.role == Role::Payment;
        let earlier = self.creations.iter().take_while(|made| *made != creation);
        let others =
            earlier.filter(|made| is_payment(made) == is_payment(creation) && made.key != creation.key);
        others.map(|made| &made.key).collect::<HashSet<_>>().len() >= keys_before
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Conduct;

    /// What each attempt meets, given its key and the second at which it comes.
    fn outage(attempts: &[(&str, u64)]) -> Vec<Option<InjectedFailure>> {
        let disturbance = Some(Disturbance::Outage);
        let conduct =
            Conduct { aim: "payment".to_owned(), disturbance, limit_ms: 20_000, ..Conduct::default() };
        let (mut disturber, start) =
            (Disturber::new(Scenario { conduct, ..Scenario::default() }), Instant::now());
        let meet = |(key, second): &(&str, u64)| {
            let creation = Creation {
                resource: "payment".to_owned(),
                role: Role::Payment,
                key_name: "key".to_owned(),
                key: Some((*key).to_owned()),
                inputs: vec![],
            };
            let now = start + Duration::from_secs(*second);
            disturber.on_request(&creation, now).or_else(|| disturber.on_success(&creation, now))
        };
        attempts.iter().map(meet).collect()
    }

    #[test]
    fn an_outage_ends_by_time_or_by_count_but_never_before_the_third_failure() {
        let cases: [(&[u64], usize); 3] = [(&[0, 1, 3, 7, 15, 31], 5), (&[0, 25, 50, 75], 3), (&[0; 40], 30)];
        for (seconds, failures) in cases {
            let met = outage(&seconds.iter().map(|second| ("a", *second)).collect::<Vec<_>>());
            assert_eq!(met.iter().position(Option::is_none), Some(failures), "{seconds:?}");
        }
    }

    #[test]
    fn an_outage_lets_other_keys_through() {
        let failed = Some(InjectedFailure::Status(503));
        assert_eq!(outage(&[("a", 0), ("b", 0), ("a", 0)]), [failed, None, failed]);
    }
}
