//! `retrysafe init`: the settings file, built-in suites, and drafts from OpenAPI and from curl.

mod bodies;
mod command;
mod curl;
mod openapi;
mod properties;
mod runs;
mod support;
