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
        // Keys and ids come first, so that they are known for what they are in the bodies.
        if let Purpose::Create(attempt) = &purpose {
            attempt.key.iter().for_each(|key| self.secrets.spare(key));
        }
        seen.id.iter().for_each(|id| self.secrets.spare(id));
        self.secrets.mask_request(&mut request);
        self.secrets.mask_outcome(&mut sent.outcome);
        if let Outcome::Answered(answer) = &mut sent.outcome
            && answer.body.len() > LONGEST_KEPT_BODY
        {
            answer.body = format!("{}…", &answer.body[..answer.body.floor_char_boundary(LONGEST_KEPT_BODY)]);
        }
        seen.id.iter_mut().for_each(|id| self.secrets.mask_id(id));
        seen.expires.iter_mut().for_each(|time| self.secrets.mask(time));
        self.secrets.mask_state(&mut seen.state);
        self.secrets.mask_state(&mut seen.echo);
        seen.names.iter_mut().for_each(|id| self.secrets.mask_id(id));
        if let Purpose::Create(attempt) = &mut purpose {
            self.secrets.mask_state(&mut attempt.sent);
        }
        let [sent_us, ended_us] = [sent.at, sent.ended].map(|at| self.clock_at(at).as_micros() as u64);
        Exchange { sent_us, ended_us, seen, ..Exchange::new(purpose, request, sent.outcome) }
    }
}
