//! Runs a user's shell command to its end, within limits of time and output.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, ensure};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

/// Room for the largest request body that a signer may rewrite.
const MAX_OUTPUT: u64 = 16 << 20;

/// Enough for the end of a stack trace.
const SHOWN_LINES: usize = 10;
const KEPT_BYTES: usize = 8 << 10;

/// Kills every process of a group when dropped.
pub struct ProcessGroup(#[cfg_attr(not(unix), allow(dead_code))] Option<u32>);

/// `line` as the system's shell runs it, in a process group of its own.
pub fn command(line: &str) -> Command {
    let (shell, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
    let mut command = Command::new(shell);
    command.args([flag, line]).kill_on_drop(true);
    #[cfg(unix)]
    command.process_group(0);
    command
}

/// What `line` prints. The error is a sentence without a subject, such as "ended with exit status: 1", then the
/// end of standard error. It does not quote the command, which may hold a password.
pub async fn output(line: &str, stdin: Option<&[u8]>, limit: Duration) -> anyhow::Result<String> {
    let mut command = command(line);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().context("could not be started")?;
    let _group = ProcessGroup::led_by(&child);

    let mut errors = Vec::new();
    let ending =
        tokio::time::timeout(limit, converse(&mut child, stdin.unwrap_or_default(), &mut errors)).await;
    let printed = ending.unwrap_or_else(|_| Err(anyhow::anyhow!("did not finish within {limit:?}")));
    printed.map_err(|error| {
        let errors = String::from_utf8_lossy(&errors);
        let lines: Vec<_> = errors.trim().lines().collect();
        match lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n") {
            last_lines if last_lines.is_empty() => error,
            last_lines => anyhow::anyhow!("{error:#}: {last_lines}"),
        }
    })
}

async fn converse(child: &mut Child, input: &[u8], errors: &mut Vec<u8>) -> anyhow::Result<String> {
    let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
    let ((mut stdin, stdout), stderr) = pipes.expect("all three streams are piped");
    let write = async move {
        // A command need not read its input.
        let _ = stdin.write_all(input).await;
        Ok(())
    };
    let read = async {
        let mut printed = String::new();
        stdout.take(MAX_OUTPUT + 1).read_to_string(&mut printed).await.context("did not print text")?;
        ensure!(printed.len() as u64 <= MAX_OUTPUT, "printed more than {} MiB", MAX_OUTPUT >> 20);
        Ok(printed)
    };
    let ((), printed, ()) = tokio::try_join!(write, read, keep_end(stderr, errors))?;
    let status = child.wait().await?;
    ensure!(status.success(), "ended with {status}");
    Ok(printed)
}

async fn keep_end(mut stream: impl AsyncRead + Unpin, kept: &mut Vec<u8>) -> anyhow::Result<()> {
    while stream.read_buf(kept).await? > 0 {
        kept.drain(..kept.len().saturating_sub(KEPT_BYTES));
    }
    Ok(())
}

impl ProcessGroup {
    /// The child must have been started in a group of its own.
    pub fn led_by(child: &Child) -> Self {
        Self(child.id())
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Some(leader) = self.0.and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?)) {
            let _ = rustix::process::kill_process_group(leader, rustix::process::Signal::KILL);
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    const PATIENT: Duration = Duration::from_secs(60);

    #[tokio::test]
    async fn input_larger_than_a_pipe_comes_back_whole() {
        let input = "x".repeat(1 << 20);
        assert_eq!(output("cat", Some(input.as_bytes()), PATIENT).await.unwrap(), input);
    }

    #[tokio::test]
    async fn a_failure_shows_the_end_of_standard_error() {
        let error = output("seq 100000 >&2; exit 7", None, PATIENT).await.unwrap_err().to_string();
        assert!(
            error.starts_with("ended with exit status: 7: 99991\n") && error.ends_with("100000"),
            "{error}"
        );
    }

    #[tokio::test]
    async fn time_and_output_are_limited() {
        let slow = output("sleep 60", None, Duration::from_millis(50)).await.unwrap_err();
        assert_eq!(slow.to_string(), "did not finish within 50ms");
        assert_eq!(output("yes", None, PATIENT).await.unwrap_err().to_string(), "printed more than 16 MiB");
    }
}
