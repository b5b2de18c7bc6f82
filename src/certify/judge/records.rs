//! Groups a client's creates by key, and answers the questions that the clauses ask of them.

use indexmap::IndexMap;

use super::Scene;
use crate::model::{Act, Conduct, Creation, Deed, Exchange, Fate, History, Role};

/// One keyed create.
#[derive(Clone, Copy)]
pub struct Try<'a> {
    pub number: usize,
    pub exchange: &'a Exchange,
    pub deed: &'a Deed,
    pub made: &'a Creation,
}

/// The tries that carry one key to one route, which the server takes to be for one record.
pub struct Intent<'a> {
    pub key: &'a str,
    pub tries: Vec<Try<'a>>,
}

pub fn tries<'a>(history: &'a History, conduct: &'a Conduct) -> Vec<Try<'a>> {
    let tries =
        history.numbered().zip(&conduct.deeds).filter_map(|((number, exchange), deed)| match &deed.act {
            Act::Create(made) => Some(Try { number, exchange, deed, made }),
            _ => None,
        });
    tries.collect()
}

/// In the order in which their keys first appeared.
pub fn intents<'a>(tries: &[Try<'a>]) -> Vec<Intent<'a>> {
    let mut intents = IndexMap::new();
    for one in tries {
        let Some(key) = one.made.key.as_deref() else { continue };
        intents.entry((&one.made.resource, key)).or_insert(Intent { key, tries: vec![] }).tries.push(*one);
    }
    intents.into_values().collect()
}

impl Try<'_> {
    /// The client was told that the record exists.
    pub fn is_confirmed(&self) -> bool {
        self.deed.fate == Fate::Heard && self.exchange.succeeded()
    }

    /// The client was told that this request made nothing, and that repeating it is no use.
    pub fn is_refused(&self) -> bool {
        let answer = self.exchange.outcome.answer().filter(|answer| !answer.is_transient());
        self.deed.fate == Fate::Heard && answer.is_some_and(|answer| (300..500).contains(&answer.status))
    }

    pub fn is_disturbed(&self) -> bool {
        matches!(self.deed.fate, Fate::Disturbed | Fate::Outwaited)
    }

    pub fn status(&self) -> u16 {
        self.exchange.outcome.answer().map_or(0, |answer| answer.status)
    }

    /// Whether this one can be a reaction to the other's outcome.
    pub fn follows(&self, other: &Self) -> bool {
        self.number > other.number && self.exchange.sent_us >= other.exchange.ended_us
    }

    pub fn shared_input(&self, other: &Self) -> Option<&String> {
        self.made.inputs.iter().find(|input| other.made.inputs.contains(input))
    }
}

impl<'a> Intent<'a> {
    pub fn first(&self) -> Try<'a> {
        self.tries[0]
    }

    pub fn last(&self) -> Try<'a> {
        self.tries[self.tries.len() - 1]
    }

    pub fn made(&self) -> &'a Creation {
        self.first().made
    }

    pub fn confirmations(&self) -> impl Iterator<Item = Try<'a>> {
        self.tries.iter().copied().filter(Try::is_confirmed)
    }

    pub fn confirmation(&self) -> Option<Try<'a>> {
        self.confirmations().next()
    }

    pub fn is_refused(&self) -> bool {
        self.confirmation().is_none() && self.last().is_refused()
    }

    /// The client never learnt whether the record exists.
    pub fn is_left_open(&self) -> bool {
        self.confirmation().is_none() && !self.last().is_refused()
    }
}

impl<'a> Scene<'a> {
    pub fn payments(&self) -> impl Iterator<Item = &'a Intent<'a>> + Clone {
        self.intents.iter().filter(|intent| intent.made().role == Role::Payment)
    }

    /// The intents on the same route as this create, its own included.
    pub fn beside(&self, made: &'a Creation) -> impl Iterator<Item = &'a Intent<'a>> + Clone {
        self.intents.iter().filter(|intent| intent.made().resource == made.resource)
    }

    /// How many records the client was to make on this create's route.
    pub fn intended(&self, made: &Creation) -> usize {
        match made.role {
            Role::Payment => self.conduct.transfers,
            Role::Party => 1,
            Role::AnyParty => {
                let elsewhere = self.intents.iter().filter(|intent| intent.made().role == Role::Party);
                self.conduct.parties.saturating_sub(elsewhere.count()).max(1)
            }
        }
    }

    /// Whether the client read the payment that this intent made. What the server then answered is not its affair.
    pub fn was_read(&self, intent: &Intent) -> bool {
        let ids: Vec<_> = intent.tries.iter().filter_map(|one| one.exchange.seen.id.as_ref()).collect();
        self.conduct.deeds.iter().zip(&self.history.exchanges).any(|(deed, exchange)| {
            matches!(&deed.act, Act::Read { id } if ids.iter().any(|made| made.eq_ignore_ascii_case(id)))
                && !exchange.outcome.answer().is_some_and(|answer| answer.is_denied())
        })
    }

    /// The last thing that went wrong outside the scenario's plan and was not put right, which may be why
    /// the client gave up. Reads count only after exchange `since`, as a client may probe for optional routes.
    pub fn trouble(&self, since: usize) -> Option<String> {
        let all = || self.history.numbered().zip(&self.conduct.deeds);
        let key = |deed: &'a Deed| if let Act::Create(made) = &deed.act { made.key.as_ref() } else { None };
        let troubles = all().filter_map(|((number, exchange), deed)| {
            let request = &exchange.request;
            let is_put_right = || {
                all().skip(number).any(|((_, later), its_deed)| {
                    (its_deed.fate == Fate::Heard && later.succeeded() && key(its_deed) == key(deed))
                        && (&later.request.method, &later.request.url) == (&request.method, &request.url)
                })
            };
            let what = match deed.fate {
                _ if deed.void => "the server will not make the payment".to_owned(),
                Fate::Disturbed | Fate::Outwaited => return None,
                Fate::Heard if exchange.succeeded() => match (&deed.act, &exchange.seen.id) {
                    (Act::Create(_) | Act::Input, None) => "the server's answer has no id".to_owned(),
                    _ => return None,
                },
                _ if (request.method == "GET" && number < since) || is_put_right() => return None,
                Fate::Heard => format!("the server's answer was {}", exchange.outcome.summary()),
                Fate::Missed => "the client hung up before the server had answered".to_owned(),
            };
            Some(format!("at exchange {number}, {what}"))
        });
        troubles.last()
    }
}
