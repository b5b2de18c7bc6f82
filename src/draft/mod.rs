//! Drafts a suite from an OpenAPI description or a curl command.
//!
//! A draft guesses, so each guess carries a comment. Where a wrong guess would fail a correct server,
//! the draft checks less and says how to check more.

mod curl;
mod entry;
mod fields;
mod money;
mod names;
mod openapi;
mod outline;
mod table;
mod terms;

pub use curl::from_curl;
pub use openapi::from_openapi;

pub struct Draft {
    /// The suite, as TOML.
    pub text: String,
    /// The scheme, host and port that the input names. The file holds no host.
    pub server: Option<url::Url>,
    /// The variables that have no default, each with what it is.
    pub needs: Vec<(String, String)>,
    /// What the input has and the draft lacks, each with the reason.
    pub left_out: Vec<String>,
    pub resources: usize,
    /// How many CONFIRM comments it has.
    pub doubts: usize,
}
