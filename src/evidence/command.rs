//! The number that the user's `--count` command prints.

use rust_decimal::Decimal;

use super::Unreadable;
use crate::client::Client;
use crate::suite::decimal;

pub async fn read(client: &Client, command: &str) -> Result<Decimal, Unreadable> {
    let output = client.unless_halted(crate::shell::output(command, None, client.timeout())).await?;
    let output = output.map_err(|error| Unreadable(client.secrets.masked(format!("--count {error:#}"))))?;
    decimal(&output.as_str().into()).ok_or_else(|| {
        let start: String = client.secrets.masked(output.trim()).chars().take(80).collect();
        Unreadable(format!("--count must print one number and nothing else, but printed {start:?}"))
    })
}
