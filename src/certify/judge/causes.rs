//! The likely causes of a client's findings, each with its usual fix.

use crate::judge::Cause;

pub const KEY_IN_HEADER: Cause = Cause {
    likely: "the key is sent in a header that this API ignores",
    fix: "send the key in the place that `expected` names",
};
pub const KEY_DROPPED: Cause = Cause {
    likely: "a later create or a retry is built without the key",
    fix: "send the key in every attempt",
};
pub const NO_KEY: Cause = Cause {
    likely: "no key is sent, so any retry makes a second record",
    fix: "send a new UUID as the key of each record, and keep it for its retries",
};
pub const KEY_NOT_STORED: Cause = Cause {
    likely: "the key does not survive a restart",
    fix: "store the key before the first attempt is sent, and send the stored key after a restart",
};
pub const JOB_STARTS_AGAIN: Cause = Cause {
    likely: "the work starts again with a new key when it runs out of retries, although an earlier attempt took effect",
    fix: "make the key once, outside every loop and job that can repeat; or stop, and report the outcome as unknown",
};
pub const READ_STARTS_AGAIN: Cause = Cause {
    likely: "one retry loop covers both the create and the read, and makes a new key each time",
    fix: "once the create has succeeded, keep its id and retry only the read",
};
pub const KEY_MADE_IN_RETRY: Cause = Cause {
    likely: "each attempt makes its own key, so the server cannot tell that it is a retry",
    fix: "make the key once, before the first attempt, and send it again after every kind of failure",
};
pub const KEY_SHARED: Cause = Cause {
    likely: "one key is used for several records, so the server takes the later ones for retries and never makes them",
    fix: "make a new key for each record; do not derive it from the amount, the parties or the time",
};
pub const FINISHED_WORK_REPEATED: Cause = Cause {
    likely: "finished work is done again under a new key after a restart",
    fix: "store a key for each record, and keep it after that record is made",
};
pub const SUCCESS_STARTS_AGAIN: Cause = Cause {
    likely: "a success is taken as a reason to start again, which makes the record twice",
    fix: "on any success, keep the id in the answer and stop retrying",
};
pub const SUCCESS_REPORTED_AS_FAILURE: Cause = Cause {
    likely: "a success is reported as a failure, so somebody may pay again",
    fix: "treat every 2xx as success; a retry can get another status than a first attempt",
};
pub const REPLAY_NOT_READ: Cause = Cause {
    likely: "the payment is read after a first answer, but not after the answer to a retry",
    fix: "read it after both",
};
pub const ACCEPTED_TAKEN_AS_PAID: Cause = Cause {
    likely: "an accepted payment is taken as paid",
    fix: "read the payment, or its status, by the id in the answer",
};
pub const QUOTE_CACHED: Cause = Cause {
    likely: "a quote is cached",
    fix: "ask for a new quote before each transfer, and keep it only for that transfer's retries",
};
