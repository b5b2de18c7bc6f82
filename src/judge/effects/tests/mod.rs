//! Short counts, each with the verdict that the contract gives it.

mod own_payer;
mod shared_payer;

use rust_decimal::Decimal;

use super::by_case;
use crate::model::Occasion::{self, Alone, BeforeControl, Closing, Control, Idle, Opening, Turn};
use crate::model::Source::{self, Command, List, Total};
use crate::model::{Book, Count, Intended, Reading, Row, Tenant, Told, Worth, Write};

const FEE: Decimal = Decimal::from_parts(154, 0, 0, false, 2);

/// Writes a count in the order of events, a millisecond apart. Writes and readings go to the newest book.
#[derive(Clone, Default)]
struct Run {
    count: Count,
    now_us: u64,
}

fn worth(amount: &str) -> Worth {
    let net: Decimal = amount.parse().unwrap();
    Worth { net: Some(net), gross: Some(net + FEE) }
}

fn own(sources: &[Source]) -> Run {
    Run { count: Count { watch_ms: 30_000, ..Count::default() }, now_us: 0 }.payer(Tenant::Own, sources)
}

/// Every source opens at 100.
fn shared(sources: &[Source]) -> Run {
    let mut run = own(sources);
    run.book().shared = true;
    sources.iter().fold(run, |run, source| run.read(*source, Opening, "100"))
}

fn case(name: &str) -> std::sync::Arc<str> {
    format!("pay::{name}").into()
}

impl Run {
    fn payer(mut self, tenant: Tenant, sources: &[Source]) -> Self {
        self.count.books.push(Book {
            resource: "pay".into(),
            tenant,
            sources: sources.to_vec(),
            ..Book::default()
        });
        self
    }

    fn book(&mut self) -> &mut Book {
        self.count.books.last_mut().unwrap()
    }

    fn record(&mut self) -> &mut Intended {
        self.count.records.last_mut().unwrap()
    }

    fn wait(mut self, seconds: u64) -> Self {
        self.now_us += seconds * 1_000_000 + 1000;
        self
    }

    /// The first write of a new record, whose id is its index.
    fn first(mut self, name: &str, amount: &str, told: Told) -> Self {
        let index = self.count.records.len();
        self.count.records.push(Intended { case: case(name), resource: "pay".into(), ..Intended::default() });
        self.book().records.push(index);
        self.write(amount, told)
    }

    fn pay(self, name: &str, amount: &str) -> Self {
        self.first(name, amount, Told::New)
    }

    fn pay_and_retry(self, name: &str, amount: &str) -> Self {
        self.pay(name, amount).write(amount, Told::Accepted)
    }

    /// Two writes that overlap.
    fn race(self, amount: &str) -> Self {
        let mut raced = self.pay_and_retry("race", amount);
        let writes = &mut raced.record().writes;
        writes[0].ended_us = writes[1].ended_us;
        raced
    }

    /// Another write for the newest record.
    fn write(mut self, amount: &str, told: Told) -> Self {
        let (index, book, sent_us) =
            (self.count.records.len() - 1, self.count.books.len() - 1, self.now_us + 1);
        let is_made = matches!(told, Told::New | Told::Accepted);
        self.record().writes.push(Write {
            book: Some(book),
            key: Some(format!("key-{index}")),
            amount: worth(amount).net,
            sent_us,
            ended_us: sent_us + 500,
            told,
            id: is_made.then(|| index.to_string()),
            worth: if is_made { worth(amount) } else { Worth::default() },
            ..Write::default()
        });
        self.wait(0)
    }

    fn cancel(mut self) -> Self {
        self.record().cancelled_us = Some(self.now_us);
        self.wait(0)
    }

    fn read(mut self, source: Source, occasion: Occasion, value: &str) -> Self {
        let trouble = value.parse::<Decimal>().is_err().then(|| value.to_owned());
        let reading = Reading { source, occasion, at_us: self.now_us, value: value.parse().ok(), trouble };
        self.book().readings.push(reading);
        self.wait(0)
    }

    fn turn(self, source: Source, name: &str, value: &str) -> Self {
        self.read(source, Turn(case(name)), value)
    }

    fn close(self, source: Source, value: &str) -> Self {
        self.wait(30).read(source, Closing, value)
    }

    /// Reads the list at the end: a row for each of the book's records, and these.
    fn close_list(mut self, others: &[Row]) -> Self {
        self = self.wait(30);
        let listed = |index: &usize| {
            let worth = self.count.records[*index].writes.last().unwrap().worth;
            Row { id: index.to_string(), answered: true, worth, ..Row::default() }
        };
        let ours: Vec<_> = self.count.books.last().unwrap().records.iter().map(listed).collect();
        let seen_us = self.now_us;
        self.book().rows = ours.iter().chain(others).map(|row| Row { seen_us, ..row.clone() }).collect();
        self.read(List, Closing, &(ours.len() + others.len()).to_string())
    }

    fn listed_as_void(mut self, place: usize) -> Self {
        let row = &mut self.book().rows[place];
        row.void_us = Some(row.seen_us);
        self
    }

    /// Plays `replay` alone, and reads the source after the play and after a pause.
    fn alone(self, source: Source, after_play: &str, after_pause: &str) -> Self {
        let played = self.pay_and_retry("replay", "1.37").read(source, Alone(case("replay")), after_play);
        played.wait(5).read(source, Idle, after_pause)
    }

    /// Each case that does not pass, with the kinds of its breaches or "unclear".
    #[track_caller]
    fn gives(self, expected: &[&str]) {
        let cases = by_case(&self.count);
        let mut found = Vec::new();
        for (name, effects) in &cases {
            let name = name.trim_start_matches("pay::");
            found.extend(effects.differences.iter().map(|it| format!("{name} {}", it.kind.name())));
            if effects.differences.is_empty() && !effects.doubts.is_empty() {
                found.push(format!("{name} unclear"));
            }
        }
        found.sort();
        assert_eq!(found, expected, "{cases:#?}");
    }
}

fn row(amount: &str) -> Row {
    Row { id: format!("row of {amount}"), worth: worth(amount), ..Row::default() }
}

const PASS: &[&str] = &[];
const UNCLEAR: &[&str] = &["replay unclear"];
const PAID_TWICE: &[&str] = &["replay second-payout"];
const LISTED_TWICE: &[&str] = &["replay second-record"];
