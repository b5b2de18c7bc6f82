//! What the trials of a run share: the backend, and whose turn it was at each moment.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::Duration;

use crate::backend::{Backend, Link, Mention};
use crate::client::{Client, Stop};
use crate::model::ProviderCall;

/// How often to look at the switchboard, which costs no request.
pub const GLANCE: Duration = Duration::from_millis(5);

pub struct Lab<'a> {
    pub backend: &'a Backend,
    pub client: &'a Client,
    /// From which time on which record was worked on.
    turns: RefCell<Vec<(u64, Option<usize>)>>,
    records: Cell<usize>,
}

impl<'a> Lab<'a> {
    pub fn new(backend: &'a Backend, client: &'a Client) -> Self {
        Self { backend, client, turns: RefCell::default(), records: Cell::new(0) }
    }

    pub fn now_us(&self) -> u64 {
        self.backend.board.now_us()
    }

    pub fn since(&self, at_us: u64) -> Duration {
        Duration::from_micros(self.now_us().saturating_sub(at_us))
    }

    /// A number, for the whole run, by which the record with this key is known in traffic.
    pub fn new_marker(&self, key: Option<&str>) -> usize {
        let marker = self.records.replace(self.records.get() + 1);
        self.backend.board.mark(marker, key.unwrap_or_default(), Mention::Key);
        marker
    }

    pub fn mark_id(&self, marker: usize, id: Option<&str>) {
        self.backend.board.mark(marker, id.unwrap_or_default(), Mention::Id);
    }

    /// From now on, a call to the provider that names no record is put down to this one.
    pub fn give_turn(&self, marker: Option<usize>) {
        self.turns.borrow_mut().push((self.now_us(), marker));
        self.backend.board.stop_following();
    }

    pub fn turn_at(&self, at_us: u64) -> Option<usize> {
        let turns = self.turns.borrow();
        turns[..turns.partition_point(|(from_us, _)| *from_us <= at_us)].last()?.1
    }

    /// The provider's writes by the marker of their record, with each record's keys numbered from 1.
    pub fn provider_calls(&self, link: &Link) -> HashMap<usize, Vec<ProviderCall>> {
        self.backend.board.with_provider_writes(|writes, markers| {
            let mut calls = HashMap::<_, Vec<_>>::new();
            let mut keys = HashMap::<_, indexmap::IndexSet<_>>::new();
            for (write, owner) in
                writes.iter().zip(link.attribute(writes, markers, |at_us| self.turn_at(at_us)))
            {
                let Some(owner) = owner else { continue };
                let key = write.key.as_ref().map(|key| keys.entry(owner).or_default().insert_full(key).0 + 1);
                let route = self.client.secrets.masked(&write.route);
                calls.entry(owner).or_default().push(ProviderCall {
                    at_us: write.at_us,
                    route,
                    key,
                    status: write.status,
                });
            }
            calls
        })
    }

    pub fn provider_writes(&self) -> usize {
        self.backend.board.with_provider_writes(|writes, _| writes.len())
    }

    /// Waits until `is_done`, and says whether that came within `limit`.
    pub async fn wait_until(&self, limit: Duration, mut is_done: impl FnMut() -> bool) -> Result<bool, Stop> {
        let began_us = self.now_us();
        while !is_done() {
            if self.since(began_us) >= limit {
                return Ok(false);
            }
            self.client.sleep(GLANCE).await?;
        }
        Ok(true)
    }

    /// Kills the backend, and returns its last lines.
    pub async fn kill(&self) -> Result<String, Stop> {
        self.backend.processes.kill(&self.client.secrets).await.map_err(|error| self.halt(&error))
    }

    pub async fn start(&self) -> Result<(), Stop> {
        self.backend.processes.start(&self.client.secrets).await.map_err(|error| self.halt(&error))
    }

    /// A plain write that fails is best explained by the backend itself.
    pub fn with_last_lines(&self, stop: Stop) -> Stop {
        match (stop, self.backend.processes.last_lines(&self.client.secrets)) {
            (Stop::Trouble(why), output) if !output.is_empty() && self.client.halt_reason().is_none() => {
                Stop::Trouble(format!("{why}\nThe backend's last lines:\n{output}"))
            }
            (stop, _) => stop,
        }
    }

    /// Stops the run if a process has ended although no fault has been made.
    pub fn check_alive(&self) -> Result<(), Stop> {
        match self.backend.processes.exit() {
            Some(_) => Err(self.client.halt("the backend did not stay up")),
            None => Ok(()),
        }
    }

    /// Nothing more can be tested without the backend.
    fn halt(&self, error: &anyhow::Error) -> Stop {
        self.client.halt(format!("{error:#}"))
    }
}
