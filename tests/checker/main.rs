//! The checker from end to end: the real binary, over loopback, against servers that these tests start.

mod bodies;
mod broken_targets;
mod client_certificate;
mod commands;
mod connections;
mod credentials;
mod designs;
mod evidence;
mod gate;
mod gateways;
mod generic;
mod harm;
mod matrix;
mod payments;
mod picky;
mod recheck;
mod recorder;
mod secrets;
mod staging;
mod suites;
mod support;
mod tls;
