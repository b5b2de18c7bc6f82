//! The small notations that flags and settings share.

use std::io;
use std::num::NonZeroU32;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use rust_decimal::Decimal;

use crate::model::Shard;
use crate::suite::document::read_text;

const LONGEST: Duration = Duration::from_secs(3600);

pub fn parse_duration(text: &str) -> anyhow::Result<Duration> {
    let text = if text.trim() == "0" { "0s" } else { text.trim() };
    let duration =
        text.parse::<jiff::SignedDuration>().ok().and_then(|signed| Duration::try_from(signed).ok());
    duration
        .filter(|duration| *duration <= LONGEST)
        .context("give a time of up to an hour with its unit, such as 30s or 500ms")
}

/// Requests a minute.
pub fn parse_rate(text: &str) -> anyhow::Result<NonZeroU32> {
    let (count, unit) = text.split_once('/').unwrap_or((text, "min"));
    let per_minute = match unit.trim() {
        "m" | "min" | "minute" => Some(1),
        "s" | "sec" | "second" => Some(60),
        _ => None,
    };
    let rate = per_minute.and_then(|factor| count.trim().parse::<u32>().ok()?.checked_mul(factor));
    rate.and_then(NonZeroU32::new).context("give a rate above zero, such as 120/min or 5/s")
}

/// An amount of money, which may be zero.
pub fn parse_amount(text: &str) -> anyhow::Result<Decimal> {
    let amount = text.trim().parse::<Decimal>().ok().filter(|amount| *amount >= Decimal::ZERO);
    amount.context("give an amount that is not negative, such as 25.50")
}

pub fn parse_race_width(text: &str) -> anyhow::Result<usize> {
    text.trim().parse().ok().filter(|width| (2..=64).contains(width)).context("give a number from 2 to 64")
}

pub fn parse_race_rounds(text: &str) -> anyhow::Result<usize> {
    text.trim()
        .parse()
        .ok()
        .filter(|rounds| (1..=1000).contains(rounds))
        .context("give a number from 1 to 1000")
}

pub fn parse_shard(text: &str) -> anyhow::Result<Shard> {
    let shard = text.split_once('/').and_then(|(index, of)| {
        Some(Shard { index: index.trim().parse().ok()?, of: of.trim().parse().ok()? })
    });
    let shard = shard.context("give a share such as 2/3")?;
    ensure!((1..=shard.of).contains(&shard.index), "shards count from 1 up to their number");
    Ok(shard)
}

/// Trims the value, and reads it from a file if it is `@FILE`. `@@` stands for a leading `@`.
/// The error does not quote the value, which may be a secret that happens to begin so.
pub fn resolve(value: &str, folder: &Path) -> anyhow::Result<String> {
    match file_named_by(value) {
        Some(file) => {
            Ok(read_text(&folder.join(file)).context("cannot read the file that it names")?.trim().to_owned())
        }
        None => Ok(value.trim().strip_prefix('@').unwrap_or(value.trim()).to_owned()),
    }
}

pub fn file_named_by(value: &str) -> Option<&str> {
    value.trim().strip_prefix('@').filter(|file| !file.starts_with('@'))
}

pub fn read_pem(path: &Path) -> anyhow::Result<String> {
    let name = path.display();
    read_text(path).map_err(|error| match error.downcast_ref().map(io::Error::kind) {
        Some(io::ErrorKind::InvalidData) => anyhow!(
            "{name} is binary, and only PEM can be read. Convert PKCS#12 (.p12, .pfx) with \
             `openssl pkcs12 -nodes -in FILE -out client.pem`, and DER with `openssl x509 -inform der -in FILE`."
        ),
        _ => error.context(format!("cannot read {name} as PEM")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_need_a_unit() {
        assert_eq!(parse_duration(" 1.5s ").unwrap(), Duration::from_millis(1500));
        assert_eq!(parse_duration("0").unwrap(), Duration::ZERO);
        assert!(["30", "-1s", "2h", ""].iter().all(|text| parse_duration(text).is_err()));
    }

    #[test]
    fn rates_come_to_requests_a_minute() {
        assert_eq!(["120/min", "2/s", "120"].map(|text| parse_rate(text).unwrap().get()), [120; 3]);
        assert!(["0/min", "5/day", "many"].iter().all(|text| parse_rate(text).is_err()));
    }

    #[test]
    fn amounts_are_not_negative() {
        assert_eq!([" 25.50", "0"].map(|text| parse_amount(text).unwrap().to_string()), ["25.50", "0"]);
        assert!(["-1", "-0.01", "1,5", ""].iter().all(|text| parse_amount(text).is_err()));
    }

    #[test]
    fn shards_count_from_one() {
        assert_eq!(parse_shard("2/3").unwrap(), Shard { index: 2, of: 3 });
        assert!(["0/3", "4/3", "1"].iter().all(|text| parse_shard(text).is_err()));
    }
}
