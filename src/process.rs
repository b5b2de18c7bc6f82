//! A user's program that runs beside us: the end of its output, and the end of its whole process group.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::process::{Child, Command};
use tokio::sync::oneshot;

use crate::shell::ProcessGroup;

/// Far more than is shown, so that the cut that makes room cannot leave half a secret in view.
const KEPT_BYTES: usize = 64 << 10;

/// Enough for the end of a stack trace.
const SHOWN_LINES: usize = 15;
const SHOWN_BYTES: usize = 2 << 10;

/// A process that has left the group may keep the pipe open for ever.
const LAST_OUTPUT: Duration = Duration::from_secs(3);

/// Dropping it kills the whole group.
pub struct Process {
    child: Child,
    group: Option<ProcessGroup>,
    _watchdog: Option<Child>,
    output: Arc<Mutex<VecDeque<u8>>>,
    output_ended: Option<oneshot::Receiver<()>>,
}

impl Process {
    /// The program is told to reach 127.0.0.1, where our relays listen, without a proxy.
    pub fn start(mut command: Command) -> io::Result<Self> {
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
        let (mut pipe, writer) = io::pipe()?;
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        let child = command.kill_on_drop(true).spawn()?;

        let output = Arc::<Mutex<VecDeque<u8>>>::default();
        let (ended, output_ended) = oneshot::channel();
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
        Ok(Self {
            _watchdog: watchdog(&child),
            group: Some(ProcessGroup::led_by(&child)),
            child,
            output,
            output_ended: Some(output_ended),
        })
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    /// How it ended, if it has.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    /// Kills its whole group at once, without waiting for it to be gone.
    pub fn kill_now(&mut self) {
        self.group = None;
        let _ = self.child.start_kill();
    }

    /// Kills whatever is left of it, and takes in the rest of its output.
    pub async fn kill(&mut self) {
        self.kill_now();
        let _ = self.child.wait().await;
        if let Some(ended) = self.output_ended.take() {
            let _ = tokio::time::timeout(LAST_OUTPUT, ended).await;
        }
    }

    /// The end of what it has printed, which is not masked yet.
    pub fn output(&self) -> String {
        let mut kept = self.output.lock().expect("no panic holds this lock");
        String::from_utf8_lossy(kept.make_contiguous()).into_owned()
    }
}

/// A member of the leader's group that kills it when its input ends, which happens even if we get SIGKILL.
#[cfg(unix)]
fn watchdog(leader: &Child) -> Option<Child> {
    let mut command = Command::new("sh");
    command.args(["-c", "read -r _; kill -s KILL 0"]).process_group(leader.id()?.try_into().ok()?);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()
}

#[cfg(not(unix))]
fn watchdog(_leader: &Child) -> Option<Child> {
    None
}

/// As much of a program's masked output as a report shows.
pub fn last_lines(output: &str) -> String {
    let text = output.trim_end();
    let lines: Vec<_> =
        text[text.ceil_char_boundary(text.len().saturating_sub(SHOWN_BYTES))..].lines().collect();
    lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n")
}
