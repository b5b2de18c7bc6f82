//! The sandbox as a client sees it over HTTP, with no help from the checker.

mod api;
mod client;
mod faults;
mod keyed;
mod realism;
mod reference;
mod variations;
mod wallet;
