//! Starting the backend, and ending it.

use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::rig::Rig;

fn eventually(mut holds: impl FnMut() -> bool) -> bool {
    (0..1200).any(|_| {
        std::thread::sleep(Duration::from_millis(25));
        holds()
    })
}

#[test]
fn a_backend_that_does_not_start_is_inconclusive_and_shows_its_last_lines_masked() {
    let rig = Rig::new();
    let tap = format!("--tap=STORE_URL=redis://:hunter2-canary@{}", rig.dependencies.store);
    let ran = rig.bare("").arg("--start").arg("echo cannot use $STORE_URL; exit 7").arg(tap).run();
    assert_eq!(ran.code, 3, "{}", ran.text);
    assert!(
        ran.text.contains("exit status: 7") && ran.text.contains("cannot use redis://:[secret:"),
        "{}",
        ran.text
    );
    let stored = std::fs::read_to_string(ran.folder.path().join("reports/report.json")).unwrap();
    assert!(!ran.text.contains("hunter2") && !stored.contains("hunter2"));
}

#[test]
fn a_backend_that_never_answers_is_given_up_on() {
    let ran = Rig::new().bare("--start-timeout 200ms").arg("--start").arg("echo loading; sleep 600").run();
    assert_eq!(ran.code, 3, "{}", ran.text);
    assert!(ran.text.contains("did not answer within 200ms"), "{}", ran.text);
}

#[test]
fn a_server_that_is_already_there_is_not_tested_in_the_backends_place() {
    let sandbox = retrysafe::sandbox::Sandbox::start(Default::default()).unwrap();
    let ran = crate::support::retrysafe("run --start true").against(&sandbox).run();
    assert_eq!(ran.code, 3, "{}", ran.text);
    assert!(ran.text.contains("before --start has run"), "{}", ran.text);
    assert_eq!(ran.report().run.requests, 0);
}

#[test]
fn a_signal_ends_the_children_of_the_command_too() {
    assert_eq!(exit_code_after(Signal::INT), Some(3));
    assert_eq!(exit_code_after(Signal::KILL), None);
}

/// Checks that the backend is gone afterwards.
fn exit_code_after(signal: Signal) -> Option<i32> {
    let rig = Rig::new();
    let command = format!("({}) & wait", rig.command("sound"));
    let mut cli = rig.bare("--watch 60s").arg("--start").arg(command).arg(rig.tap()).arg(rig.provider());
    let mut tool =
        cli.command.stdout(std::process::Stdio::null()).stderr(std::process::Stdio::null()).spawn().unwrap();
    assert!(eventually(|| rig.most_payouts() > 0));
    kill_process(Pid::from_child(&tool), signal).unwrap();
    let status = tool.wait().unwrap();
    assert!(eventually(|| !rig.is_serving()));
    status.code()
}

/// The command stands for `docker run`: killing it leaves the server running, as it would a container.
#[test]
#[cfg(target_os = "linux")]
fn a_kill_command_and_fixed_addresses_serve_a_backend_outside_the_process_group() {
    let (rig, relay) = (Rig::new(), retrysafe::demo_backend::free_port().unwrap());
    let settings = format!(
        "[backend]\nstart = 'STORE_URL=127.0.0.1:{relay} setsid sh server.sh & wait'\nkill = 'kill -9 $(tail -n 1 starts)'\n\
         [backend.taps.UNREAD]\nurl = '{}'\nlisten = '127.0.0.1:{relay}'",
        rig.dependencies.store
    );
    let cli = rig.bare("::crash").arg(rig.provider()).file("retrysafe.toml", &settings);
    let ran = cli.file("server.sh", &rig.command("new-provider-key")).run();
    assert_eq!(ran.code, 1, "{}", ran.text);
    assert!(ran.text.contains("step 4 of 6"), "{}", ran.text);
    assert!(eventually(|| !rig.is_serving()));
}

#[test]
fn a_worker_that_dies_before_any_fault_stops_the_run_and_shows_its_last_lines() {
    let rig = Rig::new();
    let worker = "until [ -e starts ]; do sleep 0.05; done; sleep 0.2; echo no such queue; exit 9";
    let ran = rig.checking("sound", "::crash").arg("--start").arg(worker).run();
    ran.exits(3).says("command 2 of --start ended with exit status: 9").says("no such queue");
}
