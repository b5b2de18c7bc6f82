//! Finds out whether retrying a request to a payments API is safe.

pub mod sandbox;
