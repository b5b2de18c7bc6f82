//! The rules for a backend that the tool starts, on the demo backend. `real/` has those that need PostgreSQL and Redis.
#![cfg(unix)]

mod processes;
mod relays;
mod rig;
mod rules;
#[allow(dead_code)]
#[path = "../checker/support.rs"]
mod support;
