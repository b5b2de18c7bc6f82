//! The ways in which a server can differ from the default sandbox without breaking the contract.

use std::fmt::{self, Display};
use std::str::FromStr;

use super::faults::by_name;

struct Row {
    variation: Variation,
    name: &'static str,
    open: bool,
    about: &'static str,
}

macro_rules! variations {
    ($(open = $open:literal { $($variation:ident $name:literal $about:literal;)* })*) => {
        /// One named difference that is no breach. Any of them can be used together.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Variation { $($(#[doc = $about] $variation,)*)* }

        /// In the order of `Variation`, which indexes it.
        const ROWS: &[Row] =
            &[$($(Row { variation: Variation::$variation, name: $name, open: $open, about: $about },)*)*];
    };
}

variations! {
    open = false {
        StatusesMove "statuses-move" "A transaction moves on to Processing and Completed by itself";
        ResponseFields "response-fields" "Each answer has its own requestId and servedAt";
        ShuffledMembers "shuffled-members" "JSON members come in random order";
        WholeSeconds "whole-seconds" "Timestamps have no fraction";
        TrailingReads "trailing-reads" "A GET of a record shows it as it was 600 ms ago";
        TrailingLists "trailing-lists" "Lists show what existed 600 ms ago";
        TrailingTotals "trailing-totals" "The used limit is that of 600 ms ago";
        Other2xx "other-2xx" "Quotes get 201, new accounts 200 and DELETEs 202";
        Compression "compression" "Answers are gzipped for a client that accepts it";
        ClosedConnections "closed-connections" "An HTTP/1.1 connection is closed after each answer";
        Throttling "throttling" "Every 37th request gets 429, with Retry-After as seconds or a date in turn";
        GatewayErrorsBefore "gateway-errors-before" "Every 41st request gets 502, 503 or 504 and is not run";
        GatewayErrorsAfter "gateway-errors-after" "Every 43rd request is run and then gets 502, 503 or 504";
        BareQuote "bare-quote" "A quote is not wrapped in a quotes array";
        BareList "bare-list" "Lists are bare arrays, without totals";
        SmallPages "small-pages" "A page holds at most three rows, whatever size is asked for";
        OldestFirst "oldest-first" "The transaction list starts with the oldest";
        NumericAmounts "numeric-amounts" "Amounts are JSON numbers";
        OtherLevelShape "other-level-shape" "The level is under currentComplianceLevel";
        SlowLevel "slow-level" "Level 1 is granted 400 ms after the person is made";
        SlowVerification "slow-verification" "A funding account is Pending for its first 400 ms";
        TotalsWithFee "totals-with-fee" "The used limit counts fees";
        V2ReadsOnly "v2-reads-only" "People can be read only under /v2";
        NoEchoedKey "no-echoed-key" "A person is returned without externalId";
    }
    open = true {
        PersonOverlapConflicts "person-overlap-conflicts" "Overlapping person creates get 409, and 200 on retry";
        CaseFoldedKeys "case-folded-keys" "Keys that differ only in letter case are one key";
        TrimmedKeys "trimmed-keys" "Spaces around a key are dropped";
        UuidKeysOnly "uuid-keys-only" "A person's key must be a UUID";
        SeparateKeySpaces "separate-key-spaces" "Each person route has keys of its own";
        UniqueEmail "unique-email" "A second person with the same e-mail gets 422";
        MalformedReplayRefused "malformed-replay-refused" "A malformed replay gets 400";
        QuoteReuse "quote-reuse" "One quote can serve several transactions";
        IdempotentAccounts "idempotent-accounts" "Creating an account is idempotent on externalId";
    }
}

impl Variation {
    pub fn all() -> Vec<Self> {
        ROWS.iter().map(|row| row.variation).collect()
    }

    /// What differs, in one line.
    pub fn about(&self) -> String {
        ROWS[*self as usize].about.into()
    }

    /// Whether the contract leaves the point open, so that it may be a note; otherwise it is plainly lawful.
    pub fn is_open(&self) -> bool {
        ROWS[*self as usize].open
    }
}

impl Display for Variation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(ROWS[*self as usize].name)
    }
}

impl FromStr for Variation {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> anyhow::Result<Self> {
        by_name("variation", name, Self::all())
    }
}
