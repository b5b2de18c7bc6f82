//! Plain data shared by every other module: what was sent, what came back, and what it means. No I/O.

mod call;
mod conduct;
mod history;
mod judgement;
mod report;
mod terms;
mod witness;

pub use call::{Attempt, Body, Call, Key, Tenant};
pub use conduct::{Act, Conduct, Creation, Deed, Disturbance, Ending, Fate, Role};
pub use history::{
    Answer, Burst, CutPoint, Exchange, History, Outcome, Purpose, Request, Seen, State, URL_RESERVED, Worth,
};
pub use judgement::{Finding, Judgement, Verdict};
pub use report::{CaseReport, Created, Exit, FORMAT, Known, Profile, Report, Run, Shard};
pub use terms::{Compare, Statuses, Terms, Topic};
pub use witness::{Listing, Reading, Row, Total, Witness};

/// Keeps default values out of stored reports.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
