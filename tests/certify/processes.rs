//! Clients that crash, hang or send nothing, their environment, and an app driven by hand.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use retrysafe::model::Verdict;

use crate::tool::{Ran, Tool};

crate::trials![
    a_crash_shows_the_masked_end_of_the_output,
    a_client_that_does_too_little_never_passes,
    a_hanging_client_is_killed_with_its_children,
    an_interrupt_kills_the_client_and_its_children,
    mistakes_in_the_command_line_exit_2,
    the_client_inherits_no_proxy_and_no_stray_account,
    a_changed_key_is_shown_side_by_side,
    a_tester_is_led_through_the_scenarios,
];

fn a_crash_shows_the_masked_end_of_the_output() {
    let tool = Tool::new();
    let ran = tool.run(tool.certify("", "crash")).expect(3, "giving up: bad key [secret:api_key]");
    let stored = std::fs::read_to_string(tool.path("reports/report.json")).unwrap();
    assert!(!(stored + &ran.text).contains("sandbox-acme-api-key"));
    assert!(ran.report().cases[0].history.conduct.as_ref().unwrap().output.len() < 3000);
}

fn a_client_that_does_too_little_never_passes() {
    let tool = Tool::new();
    tool.run(tool.certify("", "silent")).expect(3, "nothing reached the proxy");
    tool.run(tool.certify("", "one-short")).expect(3, "where RETRYSAFE_TRANSFERS is 2");
    tool.run(tool.certify("", "needs-unknown-route"))
        .expect(3, "GET /organizations/acme/payout/rails, the server's answer was 404");
}

fn a_hanging_client_is_killed_with_its_children() {
    if cfg!(not(unix)) {
        return;
    }
    // On a slow machine the client may be killed before it has a child, which shows nothing.
    for patience in ["2s", "10s", "60s"] {
        let (tool, home) = (Tool::new(), TcpListener::bind("127.0.0.1:0").unwrap());
        let running = start_hanging_client(&tool, patience, &home);
        let ran = tool.finished(&running.wait_with_output().unwrap()).expect(3, "without a request");
        home.set_nonblocking(true).unwrap();
        if let Ok((grandchild, _)) = home.accept() {
            return assert_all_ended(&ran, grandchild);
        }
    }
    panic!("the client never started its child");
}

fn an_interrupt_kills_the_client_and_its_children() {
    #[cfg(unix)]
    {
        use rustix::process::{Pid, Signal, kill_process};
        let (tool, home) = (Tool::new(), TcpListener::bind("127.0.0.1:0").unwrap());
        let running = start_hanging_client(&tool, "200s", &home);
        let (grandchild, _) = home.accept().unwrap();
        kill_process(Pid::from_child(&running), Signal::INT).unwrap();
        let ran = tool.finished(&running.wait_with_output().unwrap()).expect(3, "interrupted");
        assert_all_ended(&ran, grandchild);
    }
}

/// The client's own child connects to `home`, and stays connected for as long as it lives.
fn start_hanging_client(tool: &Tool, patience: &str, home: &TcpListener) -> Child {
    let mut command = tool.certify(&format!("--patience {patience}"), "spawn-child hang");
    command.env("HOME_ADDRESS", home.local_addr().unwrap().to_string()).spawn().unwrap()
}

fn assert_all_ended(ran: &Ran, mut grandchild: TcpStream) {
    assert_eq!(ran.with(Verdict::Inconclusive).len(), 35);
    grandchild.set_nonblocking(false).unwrap();
    grandchild.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    assert_eq!(grandchild.read(&mut [0]).unwrap(), 0);
}

fn mistakes_in_the_command_line_exit_2() {
    let tool = Tool::new();
    tool.run(tool.command("certify")).expect(2, "COMMAND");
    tool.run(tool.command("certify -- ./absent")).expect(2, "cannot start ./absent");
    tool.run(tool.certify("nothing-like-it", "")).expect(2, "no scenario matches");
    tool.run(tool.certify("crash-after", "")).expect(2, "crash scenarios need --resumes");
    tool.run(tool.certify("--skip outgae", "")).expect(2, "--skip `outgae` matches no");
    tool.run(tool.certify("--suite once", "")).expect(2, "--var key_name=");
    tool.run(tool.certify("--max-spend=-1", "")).expect(2, "not negative");
    for (table, words) in [
        ("payment = 'quote'", "`quote`, which has no `key`"),
        ("errors.teapot.body = 'x'", "neither a status nor `default`"),
    ] {
        tool.write("own.toml", &format!("extends = 'remittances'\n[certify]\n{table}"));
        tool.run(tool.certify("--suite own.toml", "")).expect(2, words);
    }
}

fn the_client_inherits_no_proxy_and_no_stray_account() {
    let (tool, unused) = (Tool::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut command = tool.certify("calm", "expect-clean-environment");
    command
        .env("HTTP_PROXY", format!("http://{}", unused.local_addr().unwrap()))
        .env("RETRYSAFE_STATE_DIR", "stale")
        .env("RETRYSAFE_CLIENT_KEY", "a private key")
        .env("RETRYSAFE_SENDER_ID", "other");
    tool.run(command).expect(0, "1 passed");
}

fn a_changed_key_is_shown_side_by_side() {
    let tool = Tool::new();
    let ran = tool.run(tool.certify("transaction::client-502", "new-key"));
    ran.expect(1, "≠ $.externalId")
        .expect(1, "make the key once")
        .expect(1, "--exact remittances::transaction::client-502 --");
}

fn a_tester_is_led_through_the_scenarios() {
    let tool = Tool::new();
    let mut running = tool.command("certify --manual calm 502 429").stdin(Stdio::piped()).spawn().unwrap();
    let (mut keyboard, screen) =
        (running.stdin.take().unwrap(), BufReader::new(running.stdout.take().unwrap()));
    let mut app = Command::new(std::env::current_exe().unwrap());
    app.arg("--client");
    for line in screen.lines().map(Result::unwrap) {
        if let Some((name, value)) =
            line.trim().split_once('=').filter(|(name, _)| name.starts_with("RETRYSAFE_"))
        {
            app.env(name, value);
        } else if line.starts_with("Scenario 7") {
            writeln!(keyboard, "q").unwrap();
        } else if line.starts_with("Scenario") {
            assert!(app.status().unwrap().success());
            writeln!(keyboard).unwrap();
        }
    }
    let ran = tool.finished(&running.wait_with_output().unwrap()).expect(3, "");
    assert_eq!(ran.with(Verdict::Pass).len(), 6);
    assert_eq!(ran.report().run.halted.as_deref(), Some("the tester quit"));
}
