//! Trials: faults behind the API, each at one step of one request, and what was seen to follow.

use std::fmt;

use indexmap::IndexMap;
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Finding, History, Source, is_default};

/// Trials are made at no more steps than these. A write with more has those chosen that may outlast a crash.
pub const MOST_STEPS: usize = 24;
pub const MOST_REPLAY_STEPS: usize = 6;

/// The trials of one case, and what plain requests showed before them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Exploration {
    pub plain: PlainWrite,
    /// `--recovery`
    pub recovery_ms: u64,
    /// Whether a lasting error is a final answer where nothing was paid.
    pub allows_stored_errors: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub completion_is_advisory: bool,
    /// Every trial that the steps call for. `trials` has those that were made, and each further try at them.
    pub planned: Vec<Aim>,
    pub trials: Vec<Trial>,
    /// What the counts gained in the watch after the last trial of the resource.
    #[serde(skip_serializing_if = "is_default")]
    pub late_rises: Vec<Rise>,
    /// What the provider got in that watch, where its calls do not say which record they are for.
    #[serde(skip_serializing_if = "is_default")]
    pub late_calls: Vec<ProviderCall>,
    /// Where they do not: how many accepted records of the resource's trials had no payout when that watch began.
    #[serde(skip_serializing_if = "is_default")]
    pub left_unpaid: usize,
    /// The taps that the backend never used.
    #[serde(skip_serializing_if = "is_default")]
    pub silent_taps: Vec<String>,
}

/// What the backend does for a write, and for its replay, when nothing fails.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PlainWrite {
    pub steps: Vec<BackendStep>,
    pub replay_steps: Vec<BackendStep>,
    /// Whether its answer holds an id.
    pub has_id: bool,
    /// How many payouts it makes on each of the provider's routes.
    pub payouts: IndexMap<String, usize>,
    /// A provider was relayed, and this write should have paid through it.
    pub should_pay: bool,
    /// It moves money, or the suite does not say what it does.
    pub should_have_effect: bool,
}

/// A call that the backend makes to a dependency for every request of a kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BackendStep {
    /// The name of the dependency's variable.
    pub dependency: String,
    /// Such as `INSERT payments` or `POST /payouts`. It holds no values.
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub is_provider: bool,
    /// Something of it may outlast a crash: it is no read, and no write that still needs its `COMMIT`.
    #[serde(skip_serializing_if = "is_default")]
    pub is_lasting: bool,
    /// It comes after the caller has had its answer.
    #[serde(skip_serializing_if = "is_default")]
    pub is_deferred: bool,
    /// A poll that is known to be the request's only by its reply.
    #[serde(skip_serializing_if = "is_default")]
    pub is_pickup: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub is_unanswered: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Fault {
    /// The backend is killed and started again once the write has finished.
    #[default]
    Restart,
    /// The backend is killed after the dependency has acted, and before it hears so.
    Crash,
    CutBefore,
    CutAfter,
    /// The provider acts, and its answer is kept back until the backend gives up.
    Stall,
    /// The provider acts, and the backend is told 500.
    Error,
    /// The dependency's reply is kept back while a duplicate runs.
    Interleave,
}

/// A fault and its step. As text, `crash:3` or `cut-before:replay-1`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Aim {
    pub fault: Fault,
    /// Counted from 1. A restart has step 0.
    pub step: usize,
    /// The step is one of the replay's.
    #[serde(skip_serializing_if = "is_default")]
    pub in_replay: bool,
}

/// One fault on one record. Requests are given by their numbers in the case's history.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Trial {
    pub aim: Aim,
    /// The writes that were sent before the fault had ended.
    pub requests: Vec<usize>,
    /// Those that were sent afterwards.
    pub retries: Vec<usize>,
    /// Plain writes under new keys, sent because the retries kept failing: before a restart, and after one.
    #[serde(skip_serializing_if = "is_default")]
    pub controls: Vec<usize>,
    pub events: Vec<BackendEvent>,
    /// When the last fault that could delay this record's recovery ended, in microseconds from the start of the run.
    pub calm_from_us: u64,
    /// When the record's effects were last looked at.
    pub watched_until_us: u64,
    /// It was followed to its end, and not cut short by trouble of ours.
    pub is_finished: bool,
    /// The request whose answer shows the payment as failed or held.
    #[serde(skip_serializing_if = "is_default")]
    pub shown_unpaid: Option<usize>,
    #[serde(skip_serializing_if = "is_default")]
    pub provider_calls: Vec<ProviderCall>,
    #[serde(skip_serializing_if = "is_default")]
    pub rises: Vec<Rise>,
    /// The end of what the backend printed, masked.
    #[serde(skip_serializing_if = "is_default")]
    pub output: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BackendEvent {
    pub at_us: u64,
    #[serde(flatten)]
    pub what: Happening,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Happening {
    /// The backend called a dependency for this record. Only the provider's replies have a status.
    Call {
        dependency: String,
        name: String,
        #[serde(default, skip_serializing_if = "is_default")]
        status: Option<u16>,
    },
    /// The fault took hold at its step.
    Landed,
    /// A reply that was kept back went on its way.
    Released,
    /// The backend was still waiting for a stalled answer when the stall ended.
    Outwaited,
    /// A process of the backend ended by itself.
    Exited,
    Started,
}

/// A write for the trial's record that the provider answered.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProviderCall {
    pub at_us: u64,
    pub route: String,
    /// Calls that carried one key have one number.
    pub key: Option<usize>,
    pub status: u16,
}

/// How much a count rose over a trial.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rise {
    pub source: Source,
    pub by: Decimal,
    /// What one plain write adds.
    pub unit: Decimal,
}

impl Fault {
    pub const ALL: [Self; 7] = [
        Self::Restart,
        Self::Crash,
        Self::CutBefore,
        Self::CutAfter,
        Self::Stall,
        Self::Error,
        Self::Interleave,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Restart => "restart",
            Self::Crash => "crash",
            Self::CutBefore => "cut-before",
            Self::CutAfter => "cut-after",
            Self::Stall => "stall",
            Self::Error => "error",
            Self::Interleave => "interleave",
        }
    }
}

impl fmt::Display for Aim {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match (self.fault, self.in_replay) {
            (Fault::Restart, _) => formatter.write_str(self.fault.name()),
            (fault, true) => write!(formatter, "{}:replay-{}", fault.name(), self.step),
            (fault, false) => write!(formatter, "{}:{}", fault.name(), self.step),
        }
    }
}

impl std::str::FromStr for Aim {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const ADVICE: &str = "give a fault and a step, such as crash:3 or cut-before:replay-1";
        let (name, step) = text.trim().split_once(':').unwrap_or((text.trim(), "0"));
        let fault = Fault::ALL.into_iter().find(|fault| fault.name() == name).ok_or(ADVICE)?;
        let number = step.strip_prefix("replay-");
        let aim = Self {
            fault,
            step: number.unwrap_or(step).parse().or(Err(ADVICE))?,
            in_replay: number.is_some(),
        };
        if (aim.step == 0) == (fault == Fault::Restart) { Ok(aim) } else { Err(ADVICE) }
    }
}

impl PlainWrite {
    pub fn steps_for(&self, aim: Aim) -> &[BackendStep] {
        if aim.in_replay { &self.replay_steps } else { &self.steps }
    }

    pub fn step(&self, aim: Aim) -> Option<&BackendStep> {
        self.steps_for(aim).get(aim.step.checked_sub(1)?)
    }

    /// Such as "killed after step 3 of 5 (POST /payouts answered 200, before COMMIT)".
    pub fn describe(&self, aim: Aim, status: Option<u16>) -> String {
        let Some(step) = self.step(aim) else { return "restarted after the write had finished".to_owned() };
        let steps = self.steps_for(aim);
        let mut detail = step.name.clone();
        if step.name.ends_with("message") {
            detail += &format!(" to {}", step.dependency);
        }
        if let Some(status) = status {
            detail += &format!(" answered {status}");
        }
        if let Some(next) = steps.get(aim.step).filter(|_| aim.fault != Fault::CutBefore) {
            detail += &format!(", before {}", next.name);
        }
        let action = match aim.fault {
            Fault::Restart | Fault::Crash => "killed after",
            Fault::CutBefore => "connection cut before",
            Fault::CutAfter => "connection cut after",
            Fault::Stall => "provider stalled after",
            Fault::Error => "provider answered 500 after",
            Fault::Interleave => "held for a duplicate after",
        };
        let whose = if aim.in_replay { "the replay's " } else { "" };
        format!("{action} {whose}step {} of {} ({detail})", aim.step, steps.len())
    }
}

impl Trial {
    pub fn time_of(&self, what: &Happening) -> Option<u64> {
        self.events.iter().find(|event| event.what == *what).map(|event| event.at_us)
    }

    /// Whether the finding is about this trial.
    pub fn shows(&self, finding: &Finding) -> bool {
        self.requests.first().is_some_and(|first| finding.exchanges.contains(first))
    }

    pub fn has_landed(&self) -> bool {
        self.time_of(&Happening::Landed).is_some()
    }

    /// The fault and its step, with what the provider had answered there.
    pub fn describe(&self, plain: &PlainWrite) -> String {
        let name = plain.step(self.aim).map(|step| step.name.as_str());
        let before_fault = self.events.iter().take_while(|event| event.what != Happening::Landed);
        let statuses = before_fault.filter_map(|event| match &event.what {
            Happening::Call { name: called, status, .. } if Some(called.as_str()) == name => Some(*status),
            _ => None,
        });
        plain.describe(self.aim, statuses.last().flatten().filter(|_| self.has_landed()))
    }
}

impl History {
    /// The trial that a finding is about.
    pub fn trial_of(&self, finding: &Finding) -> Option<&Trial> {
        self.backend.as_ref()?.trials.iter().find(|trial| trial.shows(finding))
    }
}
