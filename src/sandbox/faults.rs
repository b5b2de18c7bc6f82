//! A fault is one kind of breach on one route, and is named `<route>-<kind>`.

use std::fmt::{self, Display};
use std::str::FromStr;

use super::kinds::{KINDS, Kind, Row};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Route {
    Sender,
    Beneficiary,
    Person,
    Transaction,
    FundingAccount,
    RecipientAccount,
    Quote,
    Wallet,
    /// The wallet's payments, with their captures and refunds.
    Action,
}

impl Route {
    /// In order of declaration: the database stores a route as its index here.
    pub const ALL: [Route; 9] = {
        use Route::*;
        [Sender, Beneficiary, Person, Transaction, FundingAccount, RecipientAccount, Quote, Wallet, Action]
    };

    pub fn name(self) -> &'static str {
        match self {
            Self::Sender => "sender",
            Self::Beneficiary => "beneficiary",
            Self::Person => "person",
            Self::Transaction => "transaction",
            Self::FundingAccount => "funding-account",
            Self::RecipientAccount => "recipient-account",
            Self::Quote => "quote",
            Self::Wallet => "wallet",
            Self::Action => "action",
        }
    }
}

/// One named way for the sandbox to break the contract.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fault {
    pub(super) route: Route,
    pub(super) kind: Kind,
}

impl Fault {
    pub fn all() -> Vec<Self> {
        let on = |route| {
            KINDS
                .iter()
                .filter(move |row| row.routes.contains(&route))
                .map(move |row| Self { route, kind: row.kind })
        };
        Route::ALL.into_iter().flat_map(on).collect()
    }

    /// What goes wrong, in one line.
    pub fn about(&self) -> String {
        self.row().about.into()
    }

    /// The clause that it breaks; `wallet` or `action` on the header-keyed API, which no clause covers.
    pub fn clause(&self) -> &'static str {
        let [elsewhere, on_transactions] = self.row().clause;
        match self.route {
            Route::Wallet | Route::Action => self.route.name(),
            Route::Transaction => on_transactions,
            _ => elsewhere,
        }
    }

    /// Whether it is a fault of the header-keyed API, and not of the Remittances API.
    pub fn is_wallet(&self) -> bool {
        matches!(self.route, Route::Wallet | Route::Action)
    }

    fn row(&self) -> &'static Row {
        &KINDS[self.kind as usize]
    }
}

impl Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&format!("{}-{}", self.route.name(), self.row().name))
    }
}

impl FromStr for Fault {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> anyhow::Result<Self> {
        by_name("fault", name, Self::all())
    }
}

/// The item of that name, or an error that offers the three nearest.
pub fn by_name<T: Display + Copy>(what: &str, name: &str, all: Vec<T>) -> anyhow::Result<T> {
    let name = name.trim();
    if let Some(found) = all.iter().find(|item| item.to_string() == name) {
        return Ok(*found);
    }
    let mut names: Vec<_> = all.iter().map(T::to_string).collect();
    names.sort_by_cached_key(|known| (!known.contains(name), strsim::levenshtein(known, name)));
    names.truncate(3);
    anyhow::bail!("no {what} is named {name:?}; the nearest are {}", names.join(", "))
}
