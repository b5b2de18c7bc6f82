//! Undoes what the ledger proves to be ours.

use std::time::Duration;

use futures::StreamExt;

use super::{Client, OutgoingRequest};
use crate::ledger::{Ledger, Undo};
use crate::model::Created;

/// A wave is two round trips at most for a default run.
const AT_ONCE: usize = 32;

/// CI systems kill a job about ten seconds after they ask it to stop, and the reports must still be written.
const AFTER_A_HALT: Duration = Duration::from_secs(5);

impl Client {
    /// A halted run gets a few seconds for it, and a further interrupt ends it.
    pub async fn clean_up(&self, ledger: &Ledger) {
        self.wind_down();
        let (accounts, payments): (Vec<_>, Vec<_>) =
            ledger.to_undo().into_iter().partition(|(.., undo)| undo.is_deactivation);
        let waves = async {
            for wave in [payments, accounts] {
                let wave = futures::stream::iter(wave);
                wave.for_each_concurrent(AT_ONCE, |(resource, id, undo)| async move {
                    if self.undo(undo).await {
                        ledger.cleaned(&resource, &id);
                    }
                })
                .await;
            }
        };
        let limit = async {
            self.halted.cancelled().await;
            tokio::time::sleep(AFTER_A_HALT).await;
        };
        tokio::select! {
            biased;
            () = self.clean_up_abandoned.cancelled() => {}
            () = limit => {}
            () = waves => {}
        }
    }

    /// Says whether the record was undone. A failure is no evidence, so none is kept.
    async fn undo(&self, Undo { tenant, request, .. }: Undo) -> bool {
        let sent = self.send(OutgoingRequest::new(tenant, request), |_, sent, _| sent.outcome.succeeded());
        sent.await.unwrap_or(false)
    }

    /// The ledger's records, as the report lists them.
    pub fn created(&self, ledger: &Ledger) -> Vec<Created> {
        let mut created = ledger.take_created();
        for record in &mut created {
            record.id = self.secrets.masked(&*record.id).into();
        }
        created
    }
}
