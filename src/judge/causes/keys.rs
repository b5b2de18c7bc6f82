//! Causes in how a server stores, matches and answers keys.

use super::Cause;

// Keys that are not recognised

pub const KEY_NOT_LOOKED_UP: Cause = Cause {
    likely: "the key is not looked up, or is looked up in a replica that is behind",
    fix: "look the key up in the primary database before creating anything, and return the record that has it",
};
pub const NO_UNIQUE_CONSTRAINT: Cause = Cause {
    likely: "the key is checked and then inserted, with no unique constraint",
    fix: "add a unique constraint on (tenant, key), and insert the row before paying",
};
pub const CONSTRAINT_TOO_WIDE: Cause = Cause {
    likely: "the lock or the unique constraint covers other fields besides the key",
    fix: "put the unique constraint, and any lock, on (tenant, key) only",
};
pub const STATE_NOT_LOCKED: Cause = Cause {
    likely: "the record's state is checked and then changed, with no lock",
    fix: "change the state in one conditional UPDATE, and act only if it changed a row",
};
pub const ACTION_NOT_CHECKED: Cause = Cause {
    likely: "the action does not check whether it has already happened",
    fix: "store that the action is done, in the same transaction, and check that first",
};
pub const TENANT_OR_KEY_IGNORED: Cause = Cause {
    likely: "keys are matched without the tenant, or not at all",
    fix: "store and look up each key as (tenant, key)",
};
pub const HEADER_OR_KEY_IGNORED: Cause = Cause {
    likely: "the header is used as the key, or the key is not looked up",
    fix: "look up the key in the body, and ignore the header",
};
pub const KEY_LOST_ON_HANG_UP: Cause = Cause {
    likely: "the key is not stored when the caller hangs up, or the retry arrives before it is stored",
    fix: "store the key before the work starts, and finish the work even if the connection closes",
};
pub const HEADER_IN_KEY: Cause = Cause {
    likely: "the header or the body's values are part of the key, or keys are forgotten",
    fix: "match on (tenant, key) only, and keep the key as long as its record",
};
pub const KEY_FREED_ON_CANCEL: Cause = Cause {
    likely: "the key is freed when its record is cancelled",
    fix: "include cancelled records in the look-up and in the unique constraint",
};
pub const KEY_PER_PARTY: Cause = Cause {
    likely: "keys are unique for each sender or recipient, not for the whole tenant",
    fix: "match on (tenant, key) only",
};
pub const VALUES_IN_KEY: Cause = Cause {
    likely: "the body's values are part of the key",
    fix: "match on (tenant, key) only; compare bodies after the record is found, if at all",
};
pub const BYTES_IN_KEY: Cause = Cause {
    likely: "the body's bytes are part of the key, or keys are kept for each connection or instance",
    fix: "match on (tenant, key) only, in a store that all instances share",
};
pub const KEY_FORGOTTEN: Cause = Cause {
    likely: "keys are forgotten: they expire, a cache drops them, or only one instance has them",
    fix: "keep the key in the database, with its record",
};

// Different requests that are taken for one

pub const CACHED_BY_BODY_OR_HEADER: Cause = Cause {
    likely: "equal requests are cached, by body or by header",
    fix: "turn off caching and deduplication on this route, in the gateway too",
};
pub const RESULT_SHARED: Cause = Cause {
    likely: "equal requests share one result",
    fix: "make a new record for every request on this route",
};
pub const KEY_WITHOUT_ROUTE: Cause = Cause {
    likely: "a stored answer is found by its key alone, without the method and path",
    fix: "store the method and the path with the key, and compare them on a retry",
};
pub const KEY_WITHOUT_TENANT: Cause = Cause {
    likely: "keys are matched without the tenant",
    fix: "store and look up each key as (tenant, key)",
};
pub const CASE_IGNORED: Cause = Cause {
    likely: "upper and lower case are treated as the same in keys",
    fix: "compare keys exactly, or tell callers that case does not count",
};
pub const KEY_TRIMMED: Cause = Cause {
    likely: "spaces around a key are removed",
    fix: "compare keys exactly, or refuse keys with spaces",
};
pub const NO_KEY_MATCHED: Cause = Cause {
    likely: "a request without a key is matched by its body, by a header, or as the empty key",
    fix: "skip the look-up when there is no key, and store NULL, not an empty text",
};
pub const KEY_CUT_OR_HEADER_MATCHED: Cause = Cause {
    likely: "the key is cut short, or records are matched by data or by header",
    fix: "store and compare the whole key, and match on nothing else",
};
pub const KEY_CUT_OR_DATA_MATCHED: Cause = Cause {
    likely: "the key is cut short, or records are matched by their data",
    fix: "store and compare the whole key, and match on nothing else",
};
pub const KEY_CUT: Cause = Cause {
    likely: "only a part or a weak hash of the key is compared",
    fix: "store and compare the whole key; check the length of its column",
};
pub const HEADER_IS_KEY: Cause = Cause {
    likely: "the header is used as the key",
    fix: "look up the key in the body, and ignore the header",
};
pub const DATA_MATCHED: Cause = Cause {
    likely: "records are matched by something other than the key",
    fix: "match on (tenant, key) only",
};
pub const CACHED_BY_HEADER: Cause = Cause {
    likely: "answers are cached by the header",
    fix: "turn off the idempotency middleware or cache on this route",
};
pub const OTHER_RESULT_RETURNED: Cause = Cause {
    likely: "a write is answered from another request's stored result",
    fix: "look up stored results by tenant, path and the whole key",
};

// Wrong answers to a retry

pub const STATUS_IS_THE_SAME: Cause = Cause {
    likely: "the status does not depend on whether the record is new",
    fix: "choose the status after the insert, from whether it made a row",
};
pub const BODY_IS_APPLIED: Cause = Cause {
    likely: "the retry's body is saved over the record, or copied into the answer",
    fix: "for a known key, return the stored record and use nothing from the new body",
};
pub const RECORD_NOT_RETURNED: Cause = Cause {
    likely: "the retry is recognised, but the record is not loaded for the answer",
    fix: "load the existing record, and return it as the first answer did",
};
pub const RACE_LOSER_VALIDATED: Cause = Cause {
    likely: "of two simultaneous requests, the second is refused because the first used up its input, such as the quote",
    fix: "when validation fails, look the key up again before refusing",
};
pub const RACE_LOSER_FAILS: Cause = Cause {
    likely: "of two simultaneous requests, the second gets the unique constraint's error",
    fix: "catch that error, load the record that has the key, and return it",
};
pub const KNOWN_KEY_REFUSED: Cause = Cause {
    likely: "a known key is treated as a conflict",
    fix: "for a known key, return the existing record",
};
pub const KNOWN_STATUS_UNDECLARED: Cause = Cause {
    likely: "a known key is treated as a conflict",
    fix: "return the first result; or, if this status means \"already made\" in your API, give it as `--var replayed=STATUS`",
};
pub const KNOWN_KEY_REDIRECTED: Cause = Cause {
    likely: "a known key is refused or redirected, and the answer names its record",
    fix: "none is needed if your callers treat this answer as a success",
};
pub const VALIDATED_FIRST: Cause = Cause {
    likely: "the request is validated before its key is looked up, or the key is not found",
    fix: "look the key up first, and validate only new requests",
};
pub const RETRY_CODE_FAILS: Cause = Cause {
    likely: "the code that answers a known key fails",
    fix: "find this request's error in the server's log; a known key should only load and return its record",
};
pub const REFUSAL_STORED: Cause =
    Cause { likely: "a refusal is stored under the key", fix: "store the key only together with its record" };
pub const REFUSAL_STORED_AS_SUCCESS: Cause = Cause {
    likely: "a refused request's key is stored as if it had succeeded",
    fix: "when a request is refused, release its key or store the refusal",
};
pub const HANG_UP_SPENDS_KEY: Cause = Cause {
    likely: "when the caller hangs up, the key or the quote is used up but no record is made",
    fix: "save the key, the use of the quote and the record in one database transaction",
};
pub const HALF_REQUEST_STORED: Cause = Cause {
    likely: "the error or the body of the interrupted request is stored under the key",
    fix: "take the key only after the whole body has arrived",
};
pub const LOCK_KEPT_ON_HANG_UP: Cause = Cause {
    likely: "the key's lock is not released when the caller hangs up",
    fix: "release the lock on every way out of the request, and let it expire too",
};
pub const OVERLAP_FAILS: Cause = Cause {
    likely: "simultaneous requests make each other fail",
    fix: "let one request take the key, and make the others wait for its record",
};
pub const KEY_REQUIRED: Cause = Cause {
    likely: "the key is required",
    fix: "make the key optional, and create a new record when it is absent",
};
