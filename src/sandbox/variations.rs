//! The ways in which a server can differ from the default sandbox without breaking the contract.

use std::fmt::{self, Display};
use std::str::FromStr;

use super::faults::by_name;

#[derive(PartialEq)]
enum Group {
    Lawful,
    Open,
    Wallet,
}

struct Row {
    variation: Variation,
    name: &'static str,
    group: Group,
    about: &'static str,
}

macro_rules! variations {
    ($($group:ident { $($variation:ident $name:literal $about:literal;)* })*) => {
        /// One named difference that is no breach. Any of them can be used together; of wallet
        /// designs that exclude each other, the one listed first applies.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Variation { $($(#[doc = $about] $variation,)*)* }

        /// In the order of `Variation`, which indexes it.
        const ROWS: &[Row] =
            &[$($(Row { variation: Variation::$variation, name: $name, group: Group::$group, about: $about },)*)*];
    };
}

variations! {
    Lawful {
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
        LatePayouts "late-payouts" "Payments reach totals, lists and the wallet's count only after the lag";
        FlappingReplicas "flapping-replicas" "Half of all reads, lists and totals come from a replica that lags";
        SlowDeactivation "slow-deactivation" "A deactivated account reads as active until the lag has passed";
        RejectedPayments "rejected-payments" "Three payments in ten are rejected at once, and not counted";
        LateRejections "late-rejections" "Three payments in ten are counted, then rejected after a quarter of the lag";
        HeldPayments "held-payments" "Three payments in ten are held, and not counted";
        CancelKeepsTotal "cancel-keeps-total" "A cancelled payment stays in the used limit";
        LateCancels "late-cancels" "A cancelled payment leaves the used limit only after the lag";
        DayRollsOver "day-rolls-over" "The day's used limit starts again, half the lag after the first payout";
        FeeBesideAmount "fee-beside-amount" "The used limit counts a fee of 1.54 that totalAmount leaves out";
        PassingReadErrors "passing-read-errors" "Every 31st GET gets 500";
        PassingCreateErrors "passing-create-errors" "Every 31st first create gets 500, after or before its work in turn";
        BackgroundUpdates "background-updates" "A job moves each new person's updatedAt after a quarter of the lag";
        GatewayDropsHangUps "gateway-drops-hang-ups" "A write is not run if its client hangs up within 5 ms of the last byte";
        OtherCallers "other-callers" "At every 13th request, others pay from the given senders and the wallet";
    }
    Open {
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
    Wallet {
        Replay409NamesRecord "replay-409-names-record" "Wallet: a replay gets 409 and the first transfer's id";
        Replay400NamesRecord "replay-400-names-record" "Wallet: a replay gets 400 and a link to the first transfer";
        Replay303 "replay-303" "Wallet: a replay is redirected to the first transfer";
        ReplayBare409 "replay-bare-409" "Wallet: a replay gets a 409 that names nothing";
        Replay208 "replay-208" "Wallet: a replay gets the first answer with the status 208";
        InFlight422 "in-flight-422" "Wallet: a duplicate gets 422 while the first request runs";
        InFlight400 "in-flight-400" "Wallet: a duplicate gets 400 while the first request runs";
        InFlight202 "in-flight-202" "Wallet: a duplicate gets 202 and no result while the first request runs";
        SlowCreate "slow-create" "Wallet: a transfer takes the lag, and duplicates get Retry-After meanwhile";
        IdInLocation "id-in-location" "Wallet: the answer has no body, and the id is in Location";
        EmptyAnswer "empty-answer" "Wallet: the answer is 204";
        ConstantAnswer "constant-answer" "Wallet: every transfer gets the same JSON";
        TextAnswer "text-answer" "Wallet: the answer is plain text";
        CursorPages "cursor-pages" "Wallet: the list has pages of five, by next_cursor and cursor";
        OffsetPages "offset-pages" "Wallet: the list has pages of five, by offset";
        LinkPages "link-pages" "Wallet: the list has pages of five, by a Link header";
        ListByPost "list-by-post" "Wallet: the list is read only by POST /wallet/transfers/search";
        SignedRequests "signed-requests" "Wallet: every write needs its body's HMAC in x-signature";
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
        ROWS[*self as usize].group == Group::Open
    }

    /// Whether it is a design of the header-keyed API, which leaves the Remittances API as it is.
    pub fn is_wallet(&self) -> bool {
        ROWS[*self as usize].group == Group::Wallet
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
