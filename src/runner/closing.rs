//! The end of a run: the watch, the late steps in it, the closing count, and the experiments that a surplus calls for.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use rand::RngExt;
use tokio::time::Instant;

use super::Event;
use super::session::Session;
use crate::client::Stop;
use crate::judge::effects::watch::{self, Experiment};
use crate::judge::next;
use crate::model::{Exchange, Occasion, Source};

/// Often enough for the time left to look alive.
const TICK: Duration = Duration::from_millis(200);

/// A reading that is wrong may only be trailing, or flapping.
const MOST_LOOKS: usize = 3;

/// A halted run has seconds left, and must also clean up.
const LAST_LOOK: Duration = Duration::from_secs(2);

/// Two suspects, each played three times with two misses.
const MOST_PLAYS_ALONE: usize = 10;

/// What the end of a run has read.
#[derive(Default)]
pub struct Closed {
    /// How long after the last retry the count was read.
    pub watched: Option<Duration>,
    /// The requests of the closing count, for each book.
    pub logs: Vec<Vec<Exchange>>,
}

/// `late_steps` are played near the end of the watch, or at once if there is nothing to count.
pub async fn close(
    session: &Session,
    watch_began_us: u64,
    late_steps: impl Future,
    watcher: &impl Fn(Event),
) -> Closed {
    let (options, lag) = (&session.options, session.learnt.lag.get());
    session.books.count.borrow_mut().watch_ms = options.watch().as_millis() as u64;
    if session.books.ask(|count| count.records.is_empty()) {
        late_steps.await;
        return Closed::default();
    }
    // A payout at the end of the watch takes as long to show as any other.
    let length = options.watch().max(lag * 2) + lag;
    let end = Instant::now() + length.saturating_sub(session.since(watch_began_us));
    let margin = (options.settle + lag).min(length / 2);
    let waited = wait_until(session, end - margin, end, watcher).await;
    late_steps.await;
    let end = end.max(Instant::now() + margin / 2);
    if waited.and(wait_until(session, end, end, watcher).await).is_err() {
        return Closed::default();
    }
    let books = 0..session.books.ask(|count| count.books.len());
    let (logs, counted): (Vec<_>, Vec<_>) =
        join_all(books.map(|book| count(session, book))).await.into_iter().unzip();
    Closed { watched: counted.iter().all(Result::is_ok).then_some(length - lag), logs }
}

pub async fn wait_out(session: &Session, time: Duration, watcher: &impl Fn(Event)) -> Result<(), Stop> {
    let end = Instant::now() + time;
    wait_until(session, end, end, watcher).await
}

async fn wait_until(
    session: &Session,
    until: Instant,
    end: Instant,
    watcher: &impl Fn(Event),
) -> Result<(), Stop> {
    while let Some(left) = until.checked_duration_since(Instant::now()).filter(|left| !left.is_zero()) {
        watcher(Event::Watching(end.saturating_duration_since(Instant::now())));
        session.client.sleep(left.min(TICK)).await?;
    }
    Ok(())
}

async fn count(session: &Session, book: usize) -> (Vec<Exchange>, Result<(), Stop>) {
    let (mut log, books) = (Vec::new(), &session.books);
    let counted = async {
        for look in 0..MOST_LOOKS {
            let mut sources = books.sources(book);
            if look > 0 {
                session.client.sleep(session.options.settle.max(session.learnt.lag.get()) / 2).await?;
                // The list says which payments are void, and so may be missing.
                if books.access(book).listing.is_some() && !sources.contains(&Source::List) {
                    sources.insert(0, Source::List);
                }
            }
            for source in &sources {
                session.take_reading(&mut log, book, *source, Occasion::Closing).await?;
            }
            if sources.contains(&Source::Total) && books.ask(|count| watch::has_other_callers(count, book)) {
                session.client.sleep(session.learnt.lag.get()).await?;
                session.take_reading(&mut log, book, Source::List, Occasion::Closing).await?;
            }
            if books.ask(|count| watch::is_settled(count, book)) {
                break;
            }
        }
        Ok(())
    };
    let counted = session.client.unless_abandoned(counted).await;
    (log, counted)
}

/// Plays each case that may be behind a nameless surplus alone, with pauses between, until the count can tell.
pub async fn experiment(session: &Session, play_alone: impl AsyncFn(Arc<str>)) {
    // The counters first, which were opened last: a second effect is worse than a second row.
    for book in (0..session.books.ask(|count| count.books.len())).rev() {
        for _ in 0..MOST_PLAYS_ALONE {
            let experiment = session.books.ask(|count| watch::experiment(count, book));
            let Some(experiment) = experiment.filter(|_| session.halted().is_none()) else { break };
            let began_us = session.now_us();
            play_alone(experiment.suspect.case.clone()).await;
            let observed = observe(session, book, &experiment, began_us).await;
            // Another source would only show the same again.
            if observed.is_err() || session.books.ask(|count| experiment.is_confirmed(count, book)) {
                return;
            }
        }
    }
}

async fn observe(session: &Session, book: usize, experiment: &Experiment, began_us: u64) -> Result<(), Stop> {
    let (Experiment { suspect, source, .. }, played) = (experiment, session.since(began_us));
    let read = async |occasion| session.take_reading(&mut Vec::new(), book, *source, occasion).await;
    let limit = if suspect.is_late { session.options.watch() } else { session.options.settle }
        + session.learnt.lag.get();
    let mut waited = Duration::ZERO;
    loop {
        read(Occasion::Alone(suspect.case.clone())).await?;
        if session.books.ask(|count| experiment.has_hit(count, book)) {
            break;
        }
        let Some(pause) = next::pause(waited, limit) else { return read(Occasion::Idle).await.map(drop) };
        session.client.sleep(pause).await?;
        waited = session.since(began_us) - played;
    }
    // The case's last retry takes as long to show as its first did.
    let (step, mut last) = (played + waited / 2 + session.learnt.lag.get(), None);
    loop {
        session.client.sleep(step).await?;
        let now = read(Occasion::Alone(suspect.case.clone())).await?;
        // A late hit may have been an earlier retry's, and then this play's are still to come.
        if !suspect.is_late || now == last || session.since(began_us) - played > limit {
            break;
        }
        last = now;
    }
    // Of random length, so that another run of this tool cannot keep step with it.
    let pause = session.since(began_us).max(TICK).mul_f32(rand::rng().random_range(1.0..2.0));
    session.client.sleep(pause).await?;
    read(Occasion::Idle).await.map(drop)
}

/// Undoes what is proven ours, and lists the payments that left and were never answered.
pub async fn clean_up(session: &Session) {
    let client = &session.client;
    if client.halt_reason().is_some() && !session.unanswered.borrow().is_empty() {
        client.wind_down();
        let books = 0..session.books.ask(|count| count.books.len());
        let unanswered = books.filter(|book| {
            session.books.ask(|count| watch::is_in_doubt(count, *book, &count.books[*book].records))
        });
        let looks = unanswered.map(async |book| {
            session.take_reading(&mut Vec::new(), book, Source::List, Occasion::Idle).await
        });
        let _ = tokio::time::timeout(LAST_LOOK, join_all(looks)).await;
    }
    for (key, resource) in session.unanswered.take() {
        session.ledger.made(&resource, &format!("unknown; look for the key {key}"), None);
    }
    if session.options.cleanup {
        client.clean_up(&session.ledger).await;
    }
}
