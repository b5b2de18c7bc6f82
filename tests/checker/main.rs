//! The checker from end to end: the real binary, over loopback, against servers that these tests start.

mod broken_targets;
mod commands;
mod connections;
mod generic;
mod matrix;
mod secrets;
mod staging;
mod suites;
mod support;
