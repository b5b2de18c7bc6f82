//! Plain data shared by every other module: what was sent, what came back, and what it means. No I/O.

mod backend;
mod baseline;
mod call;
mod conduct;
mod count;
mod history;
mod judgement;
mod kind;
mod origin;
mod report;
mod step;
mod terms;

pub use backend::*;
pub use baseline::*;
pub use call::*;
pub use conduct::*;
pub use count::*;
pub use history::*;
pub use judgement::*;
pub use kind::*;
pub use origin::*;
pub use report::*;
pub use step::*;
pub use terms::*;

/// Keeps default values out of stored reports.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
