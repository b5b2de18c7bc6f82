//! `retrysafe test` never passes without a server to check.

use crate::workspace::{Ran, Workspace};

const CASE: &str = "--exact remittances::quote::fresh";

#[test]
fn without_a_base_url_it_lists_but_does_not_run() {
    let workspace = Workspace::new();
    workspace.run(&format!("test {CASE}")).exits(2).says("RETRYSAFE_BASE_URL").says("--sandbox");
    Ran::of(workspace.command("test").env("RETRYSAFE_BASE_URL", "")).exits(2).says("no server to check");
    workspace.run("test --list").exits(0).says("remittances::quote::fresh: test");
}

#[test]
fn the_sandbox_is_checked_when_it_is_asked_for() {
    let workspace = Workspace::new();
    workspace.run(&format!("test --sandbox {CASE}")).exits(0).says("test result: ok. 1 passed");
    workspace.run("test --sandbox --base-url http://127.0.0.1:9").exits(2);
}

#[test]
fn a_halted_run_fails() {
    let ran = Workspace::new().run("test --sandbox --exact remittances::sender::replay --max-requests 1");
    ran.exits(3).says("remittances::run::complete").says("test result: FAILED");
}
