//! Turns what was sent and received into an entry of a history.

use super::Client;
use crate::model::{Exchange, Outcome, Purpose, Request, Seen};
use crate::transport::Sent;

/// Bounds the memory of a run. Bodies are cut after masking, so that no secret is left in halves.
const LONGEST_KEPT_BODY: usize = 64 << 10;

impl Client {
    /// The only way from the wire into a history, and so the point at which secrets are masked.
    pub fn exchange(
        &self,
        mut purpose: Purpose,
        mut request: Request,
        mut sent: Sent,
        mut seen: Seen,
    ) -> Exchange {
        self.secrets.mask_request(&mut request);
        self.secrets.mask_outcome(&mut sent.outcome);
        if let Outcome::Answered(answer) = &mut sent.outcome
            && answer.body.len() > LONGEST_KEPT_BODY
        {
            answer.body = format!("{}…", &answer.body[..answer.body.floor_char_boundary(LONGEST_KEPT_BODY)]);
        }
        seen.id.iter_mut().chain(&mut seen.expires).for_each(|text| self.secrets.mask(text));
        let sent_state = match &mut purpose {
            Purpose::Create(attempt) => Some(&mut attempt.sent),
            _ => None,
        };
        for value in
            seen.state.values_mut().chain(sent_state.into_iter().flat_map(|state| state.values_mut()))
        {
            self.secrets.mask_value(value);
        }
        let [sent_us, ended_us] =
            [sent.at, sent.ended].map(|at| at.duration_since(self.started).as_micros() as u64);
        Exchange { sent_us, ended_us, seen, ..Exchange::new(purpose, request, sent.outcome) }
    }
}
