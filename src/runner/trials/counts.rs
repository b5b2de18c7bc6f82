//! Counts a trial's effects where the evidence is only a number: `--count`, the payer's total, or the list.

use std::time::Duration;

use rust_decimal::Decimal;

use super::caller::Caller;
use super::lab::Lab;
use super::series::Series;
use crate::client::Stop;
use crate::model::{Rise, Source};

/// The first pause between two readings. Later ones grow with the wait.
const FIRST_PAUSE: Duration = Duration::from_millis(60);

/// The least time that a count gets to show a write that has been accepted.
const LEAST_WAIT: Duration = Duration::from_secs(1);

/// A source, with what one plain write adds to it beyond the write's own amount.
#[derive(Clone, Copy)]
pub struct Counter {
    pub source: Source,
    unit: Decimal,
    /// How long after the answer that had shown.
    pub time: Duration,
}

/// Each source that can be read, with what it stands at.
pub async fn read_all(caller: &mut Caller<'_>, sources: Vec<Source>) -> Result<Vec<(Source, Decimal)>, Stop> {
    let mut readings = Vec::new();
    for source in sources {
        readings.extend(caller.count(source).await?.map(|value| (source, value)));
    }
    Ok(readings)
}

/// Waits until each source has risen for the record and then stood still. One that does not is left out.
pub async fn learn_counters(
    lab: &Lab<'_>,
    caller: &mut Caller<'_>,
    record: usize,
    mut before: Vec<(Source, Decimal)>,
    limit: Duration,
) -> Result<Vec<Counter>, Stop> {
    let (began_us, mut counters) = (lab.now_us(), Vec::new());
    before.sort_by_key(|(source, _)| *source == Source::List);
    for (source, before) in before {
        // A row needs no worker, so it gets no more than the watch.
        let limit = if source == Source::List { caller.watch() } else { limit };
        let (own_began_us, mut last) = (lab.now_us(), before);
        loop {
            let now = caller.count(source).await?.unwrap_or(before);
            if now > before && now == last {
                let unit = now - before - caller.amount_in(source, record);
                counters.push(Counter { source, unit, time: lab.since(began_us) });
                break;
            }
            // One that has only just risen gets a second look.
            if lab.since(began_us) > limit && (now <= before || last > before) {
                break;
            }
            last = now;
            lab.client.sleep(FIRST_PAUSE.max(lab.since(own_began_us) / 3)).await?;
        }
    }
    Ok(counters)
}

impl Series<'_> {
    async fn count(&mut self, source: Source) -> Result<Option<Decimal>, Stop> {
        self.supervised(async |caller| caller.count(source).await).await
    }

    /// From now on, what the counters gain is this trial's.
    pub async fn open_counts(&mut self, place: usize) -> Result<(), Stop> {
        self.subjects[place].counts_before.clear();
        for (index, Counter { source, unit, .. }) in self.lesson.counters.iter().copied().enumerate() {
            let count = self.count(source).await?.ok_or_else(|| {
                Stop::Trouble("a count that had been read could not be read again".to_owned())
            })?;
            let (subject, rises) = (&mut self.subjects[place], &mut self.exploration.trials[place].rises);
            if rises.len() == index {
                let unit = unit + self.caller.amount_in(source, subject.record);
                rises.push(Rise { source, by: Decimal::ZERO, unit });
            }
            subject.counts_before.push(count - rises[index].by);
        }
        Ok(())
    }

    pub async fn read_counts(&mut self, place: usize) -> Result<(), Stop> {
        if self.lesson.counters.is_empty() {
            return Ok(());
        }
        self.keep_calls();
        for (index, counter) in self.lesson.counters.iter().enumerate() {
            if let Some(count) = self.count(counter.source).await? {
                let rise = &mut self.exploration.trials[place].rises[index];
                // A count may flap back for a while.
                rise.by = rise.by.max(count - self.subjects[place].counts_before[index]);
            }
        }
        // What the backend did for our own reads is no part of the trial.
        self.lab.backend.board.take_calls();
        Ok(())
    }

    /// Gives counts that trail the time to show this trial's effect, so that it is not taken for the next one's.
    pub async fn wait_for_counts(&mut self, place: usize) -> Result<(), Stop> {
        let limit =
            self.lesson.counters.iter().map(|counter| counter.time * 3).fold(LEAST_WAIT, Duration::max);
        let began_us = self.lab.now_us();
        loop {
            self.read_counts(place).await?;
            let has_shown =
                self.exploration.trials[place].rises.iter().all(|rise| rise.by * Decimal::TWO > rise.unit);
            if has_shown || !self.view(place).is_accepted() || self.lab.since(began_us) > limit {
                return Ok(());
            }
            self.lab.client.sleep(FIRST_PAUSE.max(self.lab.since(began_us) / 2)).await?;
        }
    }

    /// Reads the counters again after `wait`. What they have gained by then is no single trial's.
    pub async fn watch_counts(&mut self, wait: impl Future<Output = Result<(), Stop>>) -> Result<(), Stop> {
        let Some(last) = self.subjects.len().checked_sub(1) else { return Ok(()) };
        wait.await?;
        for (rise, before) in
            self.exploration.trials[last].rises.iter().zip(&self.subjects[last].counts_before)
        {
            let count = self.caller.count(rise.source).await?;
            let count =
                count.ok_or_else(|| Stop::Trouble("a count could not be read after the watch".to_owned()))?;
            self.exploration.late_rises.push(Rise { by: count - before - rise.by, ..rise.clone() });
        }
        Ok(())
    }
}
