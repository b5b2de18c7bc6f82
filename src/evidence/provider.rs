//! The payouts that have passed through the relay of `--provider`.

use rust_decimal::Decimal;

use super::Unreadable;
use crate::backend::{Backend, count_payouts};

/// Those that name a trial's record are left to that trial.
pub fn read(backend: Option<&Backend>) -> Result<Decimal, Unreadable> {
    let backend = backend.ok_or(Unreadable("the provider's relay is not open".to_owned()))?;
    let payouts = backend.board.with_provider_writes(|writes, markers| {
        count_payouts(writes.iter().filter(|write| write.named_record(markers).is_none()))
    });
    Ok(payouts.into())
}
