//! The runtime that commands wait in, and the signals that end their wait.

use super::Failure;
pub use crate::runner::interrupted;

/// One thread: the work is nearly all waiting, and nothing can then come between the writes of a burst.
pub fn runtime() -> Result<tokio::runtime::Runtime, Failure> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Failure::tool)
}
