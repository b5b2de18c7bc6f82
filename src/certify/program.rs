//! Starts the client's process with its environment, and says how it ended.

use std::ffi::OsString;

use anyhow::Context;
use tokio::process::Command;

use crate::model::Ending;
use crate::process::Process;

/// These would send plain HTTP past our proxy, in libraries that ignore `no_proxy`.
const PROXY_VARIABLES: [&str; 4] = ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"];

/// A variable without a value is removed from what the program inherits.
pub fn start(words: &[OsString], variables: &[(String, Option<String>)]) -> anyhow::Result<Process> {
    let (name, arguments) = words.split_first().context("the command is empty")?;
    let mut command = Command::new(name);
    command.args(arguments);
    for (name, value) in variables {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    for name in PROXY_VARIABLES {
        command.env_remove(name);
    }
    Process::start(command).with_context(|| format!("cannot start {}", name.display()))
}

pub async fn ending(program: &mut Process) -> Ending {
    match program.wait().await.map(|status| (status.code(), status)) {
        Ok((Some(0), _)) => Ending::Succeeded,
        Ok((Some(code), _)) => Ending::Failed { how: format!("exited with code {code}") },
        Ok((None, status)) => Ending::Killed { how: format!("crashed ({status})") },
        Err(error) => Ending::Killed { how: format!("could not be waited for ({error})") },
    }
}
