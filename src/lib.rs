//! Finds out whether retrying a request to a payments API is safe.
//!
//! ```text
//! suite x rules -> cases -(runner or certify's proxy)-> history -(judge)-> verdict -> report -> files, exit code
//! ```
//!
//! To check a Rust backend from its own tests, see [`Conformance`]. The modules serve the `retrysafe` binary,
//! and may change in any version.

pub mod backend;
pub mod certify;
pub mod cli;
pub mod client;
pub mod demo_backend;
pub mod draft;
pub mod evidence;
pub mod http_relay;
pub mod judge;
pub mod ledger;
pub mod model;
pub mod process;
pub mod report;
pub mod rules;
pub mod runner;
pub mod sandbox;
pub mod secrets;
pub mod shell;
pub mod suite;
pub mod transport;

pub use cli::Conformance;
