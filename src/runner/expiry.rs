//! When a create's single-use inputs expire: to replace them in time, or to outwait them on purpose.

use std::time::{Duration, SystemTime};

use super::play::Play;
use crate::client::Stop;
use crate::suite::Scope;

/// Both the `Date` header and the expiry may be rounded to a second.
const ROUNDING: Duration = Duration::from_secs(1);

impl Play<'_> {
    /// On the run's clock. It is worked out from the server's own, which need not agree with ours.
    fn expiry(&self, scope: &Scope) -> Option<Duration> {
        let inputs = self.session.client.suite.needs(self.resource).filter(|needed| needed.single_use);
        let expiries = inputs.filter_map(|input| {
            let id = &scope.record(&input.name)?.id;
            let made =
                self.history.exchanges.iter().find(|exchange| exchange.seen.id.as_ref() == Some(id))?;
            let expires: SystemTime = made.seen.expires.as_ref()?.parse::<jiff::Timestamp>().ok()?.into();
            let ended = Duration::from_micros(made.ended_us);
            let date =
                made.outcome.answer()?.header("date").and_then(|date| httpdate::parse_http_date(date).ok());
            let answered = date.unwrap_or_else(|| SystemTime::now() - (self.session.client.clock() - ended));
            Some(ended + expires.duration_since(answered).ok()?)
        });
        expiries.min()
    }

    pub fn may_expire_within(&self, scope: &Scope, time: Duration) -> bool {
        self.expiry(scope).is_some_and(|expiry| self.session.client.clock() + time + ROUNDING > expiry)
    }

    pub async fn outwait_inputs(&mut self, record: usize, patience: Duration) -> Result<(), Stop> {
        let Some(slot) = self.records.get(&record) else { return Ok(()) };
        let wait = self
            .expiry(&slot.scope)
            .map(|expiry| (expiry + ROUNDING).saturating_sub(self.session.client.clock()));
        match wait.filter(|wait| *wait <= patience) {
            Some(wait) => self.session.client.sleep(wait).await?,
            // A case that has waited already has other things to show.
            None if self.has_waited => {}
            None => {
                return Err(Stop::Skip(format!("its inputs do not expire within {} s", patience.as_secs())));
            }
        }
        self.has_waited = true;
        Ok(())
    }
}
