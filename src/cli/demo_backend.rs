//! What `demo --backend` needs: the demo backend's dependencies, and a hidden command that runs the backend itself.

use clap::ValueEnum;

use super::backend::BackendArgs;
use super::signals::{interrupted, runtime};
use super::target::TargetArgs;
use super::{Failure, print};
use crate::demo_backend::{Dependencies, Design, PROVIDER_VARIABLE, STORE_VARIABLE, free_port, serve};
use crate::model::Exit;

/// The demo backend's locks last 300 ms, and a failing demo should not take a minute to say so.
const DEMO_RECOVERY: std::time::Duration = std::time::Duration::from_secs(2);

#[derive(clap::Subcommand)]
pub enum DemoBackendCommand {
    /// Serve the backend on loopback, with its dependencies' addresses from the environment
    Serve { port: u16, design: Design },
    /// Serve its store and its provider until Ctrl-C, and print the values for --tap and --provider
    Dependencies,
}

pub fn run(command: &DemoBackendCommand) -> Result<Exit, Failure> {
    match command {
        DemoBackendCommand::Serve { port, design } => {
            runtime()?.block_on(serve(*port, *design)).map_err(Failure::tool)?
        }
        DemoBackendCommand::Dependencies => {
            let dependencies = Dependencies::start().map_err(Failure::tool)?;
            print(&format!("{}\n{}\n", tap(&dependencies), provider(&dependencies)));
            runtime()?.block_on(async { interrupted().await });
        }
    }
    Ok(Exit::Passed)
}

pub fn name(design: Design) -> String {
    design.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

/// The flags that a user would give to check the demo backend, laid over those that were given.
pub fn flags(
    design: Design,
    dependencies: &Dependencies,
    target: &TargetArgs,
    backend: &BackendArgs,
) -> anyhow::Result<(TargetArgs, BackendArgs)> {
    anyhow::ensure!(
        target.base_url.is_empty() && target.target.is_none() && target.suite.is_none(),
        "this command uses the demo backend; `retrysafe run` takes --base-url, --target and --suite"
    );
    let (program, port) = (std::env::current_exe()?, free_port()?);
    let program = shlex::try_quote(&program.to_string_lossy())?.into_owned();
    let target = TargetArgs {
        base_url: vec![format!("http://127.0.0.1:{port}")],
        suite: Some("idempotency-key".to_owned()),
        var: ["path=/payments", r#"body={"amount":12}"#, "amount=12"].map(str::to_owned).into(),
        ..target.clone()
    };
    let backend = BackendArgs {
        start: vec![format!("{program} demo-backend serve {port} {}", name(design))],
        tap: vec![tap(dependencies)],
        provider: vec![provider(dependencies)],
        recovery: backend.recovery.or(Some(DEMO_RECOVERY)),
        ..backend.clone()
    };
    Ok((target, backend))
}

fn tap(dependencies: &Dependencies) -> String {
    format!("{STORE_VARIABLE}=redis://{}", dependencies.store)
}

fn provider(dependencies: &Dependencies) -> String {
    format!("{PROVIDER_VARIABLE}=http://{}", dependencies.provider)
}
