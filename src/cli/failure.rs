//! The two ways in which a command can fail to do its job. A breach is a verdict, never one of these.

use crate::model::Exit;

#[derive(Debug)]
pub struct Failure {
    pub exit: Exit,
    pub error: anyhow::Error,
}

impl Failure {
    /// Bad flags, settings or files. Nothing has been sent.
    pub fn usage(error: impl Into<anyhow::Error>) -> Self {
        Self { exit: Exit::Usage, error: error.into() }
    }

    /// The tool itself failed, for example at writing a report.
    pub fn tool(error: impl Into<anyhow::Error>) -> Self {
        Self { exit: Exit::ToolFailed, error: error.into() }
    }
}
