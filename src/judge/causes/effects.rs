//! Causes in what a server does besides answering: payouts, recovery and changes to records.

use super::Cause;

// Money and other effects

pub const RETRY_PAYS: Cause = Cause {
    likely: "a retry starts a payout before it checks the key",
    fix: "insert the key under a unique constraint first, and pay only if that insert made a row",
};
pub const RETRY_INSERTS: Cause = Cause {
    likely: "a retry inserts a row before it checks the key",
    fix: "insert the row and the key in one database transaction, under a unique constraint",
};
pub const RETRY_ACTS: Cause = Cause {
    likely: "a retry does its work again before it checks the key",
    fix: "insert the key under a unique constraint first, and do the work only if that insert made a row",
};
pub const PAYOUT_NOT_STARTED: Cause = Cause {
    likely: "a record is accepted, but its payout never starts",
    fix: "queue the payout in the database transaction that saves the record",
};
pub const FIRST_REQUEST_PAYS_TWICE: Cause = Cause {
    likely: "every create pays more than once, even with no retry",
    fix: "start the payout in one place only, and send the provider a key made from the record's id",
};
pub const READ_PAYS: Cause = Cause {
    likely: "a read starts the payout again",
    fix: "move that work out of the read, into the create or a worker",
};
pub const EFFECT_WITHOUT_RECORD: Cause = Cause {
    likely: "a create pays although it is refused, or pays more than once",
    fix: "pay only after the record is saved, with a provider key made from the record's id",
};

// Crashes and failing dependencies

pub const NEW_PROVIDER_KEY: Cause = Cause {
    likely: "each attempt sends the provider a new key",
    fix: "make the provider's key from the caller's key or the saved record's id, so that every attempt sends the same one",
};
pub const NO_PROVIDER_KEY: Cause = Cause {
    likely: "the provider is called again without a key, when the first call's outcome is unknown",
    fix: "send the provider a key that is the same on every attempt, or ask it about the first call before paying again; \
          if its key is not `Idempotency-Key`, or this call pays nothing, set `key` or `routes` for the provider in the settings",
};
pub const KEY_STORED_APART: Cause = Cause {
    likely: "the key is not stored together with the record, or is ignored when its store fails",
    fix: "save the key and the record in one database transaction, and refuse the request if the key cannot be checked",
};
pub const PAYMENT_ABANDONED: Cause = Cause {
    likely: "nothing finishes a payment that was saved but not paid",
    fix: "let a retry or a scheduled job pay such records, with the same provider key",
};
pub const LOCK_NEVER_EXPIRES: Cause = Cause {
    likely: "a lock or an \"in progress\" mark stays after its request has died",
    fix: "let the lock expire, so that a retry can take the work over",
};
pub const NO_RECONNECT: Cause = Cause {
    likely: "a broken connection to a dependency is never opened again",
    fix: "use a connection pool that checks its connections and replaces broken ones",
};
pub const UNKNOWN_OUTCOME_STORED: Cause = Cause {
    likely: "an error is stored under the key although the payment was made, or the retry fails on what the first attempt left",
    fix: "store no error when the outcome is unknown; let the retry ask the provider again with the same key",
};
pub const RETRY_CANNOT_RESUME: Cause = Cause {
    likely: "the retry fails on what the first attempt left",
    fix: "let a retry continue from the last step that was saved",
};

// Records that change

pub const RETRY_WRITES: Cause = Cause {
    likely: "a retry writes to the record",
    fix: "for a known key, only read the record: no update and no upsert",
};
pub const RETRY_OR_READ_WRITES: Cause = Cause {
    likely: "a retry writes to the record, or a read does",
    fix: "for a known key, and in every read, only read the record",
};
pub const APPROVAL_RESTARTED: Cause = Cause {
    likely: "a retry starts the record's approval again",
    fix: "start the approval only when the insert made a row",
};
pub const READ_WRITES: Cause =
    Cause { likely: "a read writes to the record", fix: "move the write out of the read" };
pub const REPEATED_READ_FAILS: Cause = Cause {
    likely: "a read fails when it is repeated",
    fix: "find this request's error in the server's log; check any cache on this route",
};
pub const READ_SPENDS_INPUT: Cause = Cause {
    likely: "reading an input, such as a quote, uses it up",
    fix: "mark it as used only when a record is created with it",
};
pub const BORN_EXPIRED: Cause = Cause {
    likely: "the record has already expired when it is returned",
    fix: "count the expiry from the time of creation, with the same clock and time zone",
};
pub const EXPIRY_MOVED: Cause = Cause {
    likely: "a later create, or a read, moves an earlier record's expiry",
    fix: "set the expiry once, when the record is created",
};
pub const CACHED_EXPIRY: Cause = Cause {
    likely: "a cached result is returned under a new id",
    fix: "give each record its own expiry, even if its price comes from a cache",
};

// Deactivation

pub const DEACTIVATION_FAILS: Cause =
    Cause { likely: "the deactivation fails", fix: "find this request's error in the server's log" };
pub const DEACTIVATION_LOST: Cause = Cause {
    likely: "the deactivation is not stored, or something undoes it",
    fix: "commit the change before answering, and clear any cached copy",
};
pub const RECORD_REMOVED: Cause =
    Cause { likely: "the record is removed, not deactivated", fix: "keep the row, and mark it as inactive" };
pub const OLD_STATE_RETURNED: Cause = Cause {
    likely: "the answer shows the record before the change",
    fix: "return the record as it is after the update",
};
pub const FLAG_TOGGLED: Cause =
    Cause { likely: "each call inverts the active flag", fix: "set the flag to inactive, whatever it was" };
pub const INACTIVE_REFUSED: Cause = Cause {
    likely: "an inactive record is treated as missing, or as a conflict",
    fix: "include inactive records in the look-up, and return them as a success",
};
pub const INACTIVE_FAILS: Cause = Cause {
    likely: "the code fails when the record is already inactive",
    fix: "if the record is already inactive, return it as a success",
};
pub const OVERLAPPING_DEACTIVATION_FAILS: Cause = Cause {
    likely: "a deactivation fails when another one is running or has just ended",
    fix: "treat an update that changes no row as a success, and return the record",
};
pub const INACTIVE_NOT_RETURNED: Cause = Cause {
    likely: "a repeated deactivation returns early, without the record",
    fix: "return the record even if it was already inactive",
};
pub const DEACTIVATION_WRITES_AGAIN: Cause = Cause {
    likely: "a repeated deactivation writes to the record again",
    fix: "update the record only while it is active",
};
pub const DEACTIVATION_OR_READ_WRITES: Cause = Cause {
    likely: "a repeated deactivation writes to the record, or a read does",
    fix: "update the record only while it is active, and never in a read",
};
