//! Finds out whether retrying a request to a payments API is safe.

pub mod cli;
pub mod model;
pub mod report;
pub mod sandbox;
pub mod transport;
