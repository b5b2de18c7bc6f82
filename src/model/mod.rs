//! Plain data shared by every other module: what was sent, what came back, and what it means. No I/O.

mod backend;
mod baseline;
mod call;
mod conduct;
mod count;
mod history;
mod judgement;
mod kind;
mod message;
mod origin;
mod report;
mod step;
mod terms;

use serde::{Deserialize, Deserializer};

pub use backend::*;
pub use baseline::*;
pub use call::*;
pub use conduct::*;
pub use count::*;
pub use history::*;
pub use judgement::*;
pub use kind::*;
pub use message::*;
pub use origin::*;
pub use report::*;
pub use step::*;
pub use terms::*;

/// Keeps default values out of stored reports.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A list that is read from JSON grows by doubling, and a large report holds tens of thousands of them.
fn without_spare_room<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Vec<T>, D::Error> {
    Box::<[T]>::deserialize(from).map(Vec::from)
}
