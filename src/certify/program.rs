//! The client's process: its environment, the end of its output, and the end of its whole group.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::Read;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Context;
use tokio::process::{Child, Command};
use tokio::sync::oneshot;

use crate::model::Ending;
use crate::shell::ProcessGroup;

/// Far more than is shown, so that the cut that makes room cannot leave half a secret in view.
const KEPT_BYTES: usize = 64 << 10;

/// Enough for the end of a stack trace.
const SHOWN_LINES: usize = 15;
const SHOWN_BYTES: usize = 2 << 10;

/// A process that has left the group may keep the pipe open for ever.
const LAST_OUTPUT: Duration = Duration::from_millis(500);

/// These would send plain HTTP past our proxy, in libraries that ignore `no_proxy`.
const PROXY_VARIABLES: [&str; 4] = ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"];

pub struct Program {
    child: Child,
    group: Option<ProcessGroup>,
    output: Arc<Mutex<VecDeque<u8>>>,
    output_ended: oneshot::Receiver<()>,
}

impl Program {
    /// A variable without a value is removed from what the program inherits.
    pub fn start(words: &[OsString], variables: &[(String, Option<String>)]) -> anyhow::Result<Self> {
        let (name, arguments) = words.split_first().context("the command is empty")?;
        let mut command = Command::new(name);
        for (name, value) in variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        for name in PROXY_VARIABLES {
            command.env_remove(name);
        }
        let exempt = ["no_proxy", "NO_PROXY"].iter().find_map(|name| std::env::var(name).ok());
        let exempt = match exempt.as_deref().unwrap_or_default() {
            "" => "127.0.0.1".to_owned(),
            "*" => "*".to_owned(),
            others => format!("{others},127.0.0.1"),
        };
        command.env("no_proxy", &exempt).env("NO_PROXY", &exempt);
        #[cfg(unix)]
        command.process_group(0);

        // One pipe for both streams keeps their lines in order.
        let (mut pipe, writer) = std::io::pipe()?;
        command.args(arguments).stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        let child =
            command.kill_on_drop(true).spawn().with_context(|| format!("cannot start {}", name.display()))?;

        let (output, (ended, output_ended)) = (Arc::<Mutex<VecDeque<u8>>>::default(), oneshot::channel());
        let kept = output.clone();
        std::thread::spawn(move || {
            let mut chunk = vec![0; KEPT_BYTES];
            while let Ok(length @ 1..) = pipe.read(&mut chunk) {
                let mut kept = kept.lock().expect("no panic holds this lock");
                kept.extend(&chunk[..length]);
                let excess = kept.len().saturating_sub(KEPT_BYTES);
                kept.drain(..excess);
            }
            let _ = ended.send(());
        });
        Ok(Self { group: Some(ProcessGroup::led_by(&child)), child, output, output_ended })
    }

    pub async fn wait(&mut self) -> Ending {
        match self.child.wait().await.map(|status| (status.code(), status)) {
            Ok((Some(0), _)) => Ending::Succeeded,
            Ok((Some(code), _)) => Ending::Failed { how: format!("exited with code {code}") },
            Ok((None, status)) => Ending::Killed { how: format!("crashed ({status})") },
            Err(error) => Ending::Killed { how: format!("could not be waited for ({error})") },
        }
    }

    /// Kills its whole group at once, as a crash would.
    pub fn kill(&mut self) {
        self.group = None;
        let _ = self.child.start_kill();
    }

    /// Kills whatever is left of it, and returns the end of its output, which is not masked yet.
    pub async fn end(mut self) -> String {
        self.kill();
        let _ = self.child.wait().await;
        let _ = tokio::time::timeout(LAST_OUTPUT, self.output_ended).await;
        let mut kept = self.output.lock().expect("no panic holds this lock");
        String::from_utf8_lossy(kept.make_contiguous()).into_owned()
    }
}

/// As much of a program's masked output as a report shows.
pub fn last_lines(output: &str) -> String {
    let text = output.trim_end();
    let lines: Vec<_> =
        text[text.ceil_char_boundary(text.len().saturating_sub(SHOWN_BYTES))..].lines().collect();
    lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n")
}
