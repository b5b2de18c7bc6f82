//! The table of fault kinds: each one's name, the routes that can have it, and the clause that it breaks.

use super::faults::Route::{self, *};

pub struct Row {
    pub kind: Kind,
    pub name: &'static str,
    pub routes: &'static [Route],
    /// The clause on other routes, and on transactions.
    pub clause: [&'static str; 2],
    pub about: &'static str,
}

const PEOPLE: &[Route] = &[Sender, Beneficiary, Person];
const MONEY: &[Route] = &[Transaction];
const KEYED: &[Route] = &[Sender, Beneficiary, Person, Transaction];
const KEYED_OR_WALLET: &[Route] = &[Sender, Beneficiary, Person, Transaction, Wallet];
const ACCOUNTS: &[Route] = &[FundingAccount, RecipientAccount];
const QUOTES: &[Route] = &[Quote];
const WALLET: &[Route] = &[Wallet];
const ACTIONS: &[Route] = &[Action];
const STAMPED: &[Route] = &[Sender, Beneficiary, Person, FundingAccount, RecipientAccount];
const EVERY: &[Route] = &[Sender, Beneficiary, Person, Transaction, FundingAccount, RecipientAccount, Quote];

macro_rules! kinds {
    ($($clause:expr => { $($kind:ident $name:literal $routes:expr, $about:literal;)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Kind { $($($kind,)*)* }

        /// In the order of `Kind`, which indexes it.
        pub const KINDS: &[Row] =
            &[$($(Row { kind: Kind::$kind, name: $name, routes: $routes, clause: $clause, about: $about },)*)*];
    };
}

kinds! {
    ["person.new", "transaction.new"] => {
        WrongNewStatus "wrong-new-status" KEYED, "A new key is answered with 200";
        DedupesByEmail "dedupes-by-email" PEOPLE, "A new key with a known e-mail gets the earlier person";
        DedupesByName "dedupes-by-name" PEOPLE, "A new key with a known full name gets the earlier person";
        DedupesByData "dedupes-by-data" PEOPLE, "A new key with exactly the same data gets the earlier person";
        DedupesByAmount "dedupes-by-amount" MONEY, "A new key with known parties and amount gets the earlier one";
        KeyCutAtEnd "key-cut-at-end" KEYED, "Only the first 32 characters of a key count";
        KeyCutAtStart "key-cut-at-start" KEYED, "Only the last 32 characters of a key count";
        RefusalStored "refusal-stored" MONEY, "A refusal is stored under the key and given to a valid retry";
        FirstPaysTwice "first-pays-twice" MONEY, "The first create starts two payouts";
    }
    ["person.replay", "transaction.replay"] => {
        IgnoresKey "ignores-key" KEYED_OR_WALLET, "The key is accepted and ignored";
        WrongReplayStatus "wrong-replay-status" KEYED, "A replay gets the right record with the status of a new one";
        ReplayConflicts "replay-conflicts" KEYED, "A replay gets 409";
        ReplayErrors "replay-errors" KEYED_OR_WALLET, "A replay gets 500";
        ReplayEmpty "replay-empty" KEYED, "A replay gets 200 and an empty object";
        ReplayNewId "replay-new-id" KEYED_OR_WALLET, "A replay gets the record under another id";
        SecondReplayCreates "second-replay-creates" KEYED, "The first replay uses up the key, so the next creates";
        ThirdReplayErrors "third-replay-errors" KEYED, "The third replay of a key gets 500; all others are right";
        ReplayOverwrites "replay-overwrites" KEYED, "A replay's values replace the stored ones";
        ReplayOverwritesQuietly "replay-overwrites-quietly" KEYED, "A replay gets the old values and stores its own";
        ReplayEchoes "replay-echoes" KEYED, "A replay gets its own values back under the old id";
        ReplayTouches "replay-touches" PEOPLE, "A replay moves updatedAt";
        ReplayResetsLevel "replay-resets-level" &[Sender], "A replay takes the compliance level back to 0";
        ReplayReprices "replay-reprices" MONEY, "A replay with a fresh quote changes the amounts";
        ReplayChecksSpentQuote "replay-checks-spent-quote" MONEY, "A replay gets 422 if its quote is spent";
        ReplayChecksExpiredQuote "replay-checks-expired-quote" MONEY, "A replay gets 422 if its quote has expired";
        ReplayChecksAccounts "replay-checks-accounts" MONEY, "A replay gets 422 if an account is now inactive";
        ChangedReplayRefused "changed-replay-refused" KEYED, "A replay with other values gets 422";
        KeyIncludesBytes "key-includes-bytes" KEYED, "The body's bytes are part of the key";
        KeyIncludesValues "key-includes-values" KEYED, "The body's values are part of the key";
        KeyPerConnection "key-per-connection" KEYED, "A key is known only on the connection that brought it";
        KeyStoreLags "key-store-lags" KEYED, "A key is unknown for its first 300 ms";
        KeyExpires "key-expires" KEYED, "A key is forgotten after 800 ms";
        KeyEvicted "key-evicted" KEYED, "A key is forgotten once three newer ones are stored";
        CancelFreesKey "cancel-frees-key" MONEY, "The key of a cancelled transaction creates again";
    }
    ["transaction.one-payout"; 2] => {
        PaysTwice "pays-twice" MONEY, "A replay gets 200 and the same id, and pays again";
        PaysTwiceLate "pays-twice-late" MONEY, "A replay gets 200 and the same id, and pays again 400 ms later";
        FreshQuotePays "fresh-quote-pays" MONEY, "A replay pays again only if it brings a fresh quote";
        ThirdReplayPays "third-replay-pays" MONEY, "Only the third replay of a key pays again";
        GhostRow "ghost-row" &[Transaction, Wallet], "A replay is answered rightly but lists a second record";
        PaysSecondsLater "pays-seconds-later" MONEY, "A replay pays again 1.25 times the lag later";
        GhostRowSecondsLater "ghost-row-seconds-later" &[Transaction, Wallet], "A replay lists a second record 1.25 times the lag later";
        CancelledReplayPays "cancelled-replay-pays" MONEY, "A replay pays again only if the transaction is cancelled";
        SecondTenantReplayPays "second-tenant-replay-pays" MONEY, "A replay pays again only in the second tenant";
    }
    ["person.concurrent", "transaction.concurrent"] => {
        Race "race" KEYED_OR_WALLET, "Check, then insert 5 ms later, with no unique constraint";
        NarrowRace "narrow-race" KEYED, "Check, then insert 0.3 ms later, with no unique constraint";
        RaceOnDistinctQuotes "race-on-distinct-quotes" MONEY, "Overlapping creates duplicate if their quotes differ";
        RaceOnDistinctAmounts "race-on-distinct-amounts" MONEY, "Overlapping creates duplicate if their amounts differ";
        RaceOnDistinctParties "race-on-distinct-parties" MONEY, "Overlapping creates duplicate if their parties differ";
        RaceOnDistinctData "race-on-distinct-data" PEOPLE, "Overlapping creates duplicate if their data differ";
        RaceLoserUnavailable "race-loser-unavailable" KEYED_OR_WALLET, "One record, but the losers of a race get 503";
        RaceLoserDropped "race-loser-dropped" KEYED_OR_WALLET, "One record, but the losers of a race get a closed connection";
        RaceLoserErrors "race-loser-errors" KEYED_OR_WALLET, "One record, but the losers of a race get 500";
        RaceLoserConflicts "race-loser-conflicts" MONEY, "One record, but the losers of a race get 409";
        RaceLoserRefused "race-loser-refused" KEYED, "One record, but the losers of a race get 422";
        RaceLoserCreated "race-loser-created" KEYED, "One record, but the losers of a race are told that it is new";
        RaceLoserPays "race-loser-pays" MONEY, "One record and the right answers, but each loser of a race pays";
        MidFlightErrors "mid-flight-errors" KEYED, "A duplicate gets 500 only from 1 to 15 ms into the first call";
    }
    ["person.lost", "transaction.lost"] => {
        StuckAfterHangUp "stuck-after-hang-up" KEYED_OR_WALLET, "After a lost answer the key gets 409 for good";
        StuckAfterCutBody "stuck-after-cut-body" KEYED_OR_WALLET, "After a body cut short the key gets 409 for good";
        ForgetsAfterHangUp "forgets-after-hang-up" MONEY, "After a lost answer the payout stays and the key is gone";
        PaysAfterHangUp "pays-after-hang-up" MONEY, "After a lost answer the retry gets 200 and pays again";
    }
    ["person.keyless", "transaction.keyless"] => {
        KeylessDeduped "keyless-deduped" KEYED, "Without a key, the same data gets the earlier record";
        KeylessRefused "keyless-refused" KEYED, "A create without a key gets 400";
        KeylessUnpaid "keyless-unpaid" MONEY, "A create without a key is accepted and never paid";
    }
    ["person.tenant", "transaction.tenant"] => {
        KeyGlobal "key-global" KEYED, "Another tenant's key gets 200 and that tenant's record";
        KeyCollides "key-collides" KEYED, "Another tenant's key gets 409";
        KeyLeaks "key-leaks" KEYED, "Another tenant's key makes a new id, answered with that tenant's values";
        KeyStolen "key-stolen" KEYED, "Using another tenant's key makes that tenant lose it";
        KeyScopedBySender "key-scoped-by-sender" MONEY, "A key is matched only within one sender";
    }
    ["account.deactivate"; 2] => {
        FirstDeleteErrors "first-delete-errors" ACCOUNTS, "The first DELETE works but gets 500";
        DeleteIgnored "delete-ignored" ACCOUNTS, "DELETE succeeds and returns the account still active";
        DeleteNotStored "delete-not-stored" ACCOUNTS, "DELETE answers inactive and stores nothing";
        DeleteReverts "delete-reverts" ACCOUNTS, "The account is active again 500 ms after DELETE";
    }
    ["account.repeat"; 2] => {
        SecondDeleteErrors "second-delete-errors" ACCOUNTS, "A repeated DELETE gets 409";
        ThirdDeleteErrors "third-delete-errors" ACCOUNTS, "The third DELETE gets 500; all others are right";
        DeleteErases "delete-erases" ACCOUNTS, "DELETE removes the account, so a repeat gets 404";
        DeleteToggles "delete-toggles" ACCOUNTS, "A repeated DELETE makes the account active again";
        DeleteTogglesQuietly "delete-toggles-quietly" ACCOUNTS, "A repeated DELETE answers inactive and reactivates";
        SecondDeleteTouches "second-delete-touches" ACCOUNTS, "A repeated DELETE moves updatedAt";
        SecondDeleteEmpty "second-delete-empty" ACCOUNTS, "A repeated DELETE gets 204 and no account";
        OverlappingDeleteErrors "overlapping-delete-errors" ACCOUNTS, "A DELETE within 5 ms of the first gets 500";
    }
    ["quote.fresh"; 2] => {
        Cached "cached" QUOTES, "The same terms get the same quote until it is spent or expires";
        Coalesced "coalesced" QUOTES, "Overlapping requests for the same terms get one quote";
        SharesExpiry "shares-expiry" QUOTES, "The same terms get a new id with the earlier quote's expiry";
        ExpiresBeforeCreated "expires-before-created" QUOTES, "expireAt is before createdAt, though the quote can be used";
        ExpiresPrevious "expires-previous" QUOTES, "A new quote ends the earlier one for the same terms";
    }
    ["read.safe"; 2] => {
        RepeatedReadErrors "repeated-read-errors" EVERY, "The second GET of a record gets 500";
        SecondReadMissing "second-read-missing" QUOTES, "Every GET of a quote but the first gets 404";
        ReadTouches "read-touches" STAMPED, "A GET moves updatedAt";
        DetailsReadTouches "details-read-touches" PEOPLE, "A GET of the details moves the person's updatedAt";
        LevelReadTouches "level-read-touches" &[Sender], "A GET of the compliance level moves updatedAt";
        ReadReactivates "read-reactivates" ACCOUNTS, "A GET of an inactive account makes it active afterwards";
        ReadExtends "read-extends" QUOTES, "A GET extends the quote by a minute";
        ReadSpends "read-spends" QUOTES, "A GET uses up the quote";
        ReadPays "read-pays" MONEY, "A GET of the transaction pays it again";
        StatusReadPays "status-read-pays" MONEY, "A GET of the status pays the transaction again";
        ListReadPays "list-read-pays" MONEY, "A GET of the list pays its first row again";
    }
    ["header.ignored"; 2] => {
        HeaderIsKey "header-is-key" KEYED, "An Idempotency-Key header takes the place of externalId";
        HeaderIsFallbackKey "header-is-fallback-key" KEYED, "An Idempotency-Key header is the key if no other is";
        HeaderJoinsKey "header-joins-key" KEYED, "An Idempotency-Key header is part of the key";
        HeaderCachesAnswer "header-caches-answer" EVERY, "A known Idempotency-Key header gets the earlier answer";
        HeaderRefused "header-refused" EVERY, "A write with an Idempotency-Key header gets 400";
    }
    ["wallet"; 2] => {
        RepeatsEffect "repeats-effect" WALLET, "A replay gets its usual answer, and the transfer is made and listed again";
        ReplayOtherAmount "replay-other-amount" WALLET, "A replay gets the same id with the amount 999";
        ChangedPayloadPays "changed-payload-pays" WALLET, "Another payload under a known key makes a second transfer";
        GhostRowDecimal "ghost-row-decimal" WALLET, "A replay lists a second record, and the list writes 12 as 12.0";
    }
    ["action"; 2] => {
        ActionRace "race" ACTIONS, "Check, then act 5 ms later: two refunds of 60 fit a payment of 100";
        ActsAgain "acts-again" ACTIONS, "A repeated capture or refund acts again, with a key or without";
        KeySpansPayments "key-spans-payments" ACTIONS, "A known key on another payment gets the first success and does nothing";
        RefusalTurnsSuccess "refusal-turns-success" ACTIONS, "A refused action, repeated, reports success and does nothing";
        RefusalActs "refusal-acts" ACTIONS, "A refused action, repeated, is refused again and acts";
    }
}
