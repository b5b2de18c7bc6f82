//! Whether an answer shows its payment as failed or held, where the suite does not say how to tell.

use serde_json::Value;

/// Parts of a status that say that a payment has not been made, and that the API knows it.
const UNPAID_WORDS: [&str; 13] = [
    "fail", "held", "hold", "reject", "cancel", "declin", "error", "review", "void", "refund", "unknown",
    "reconcil", "requires",
];

/// Members that say so by being `true`.
const UNPAID_FLAGS: [&str; 4] = ["failed", "held", "hold", "rejected"];

/// Things beside the payment that have a status of their own.
const OTHER_SUBJECTS: [&str; 12] = [
    "webhook",
    "callback",
    "notif",
    "email",
    "sms",
    "receipt",
    "refund",
    "previous",
    "sender",
    "customer",
    "recipient",
    "beneficiary",
];

/// `id_place` is where the answer holds the record's id. With `/refund/id`, a refund is the record itself.
pub fn shows_unpaid(answer: &Value, id_place: Option<&str>) -> bool {
    let id_place = id_place.unwrap_or_default().to_lowercase();
    let others = Vec::from_iter(OTHER_SUBJECTS.into_iter().filter(|subject| !id_place.contains(subject)));
    any_member_shows_unpaid(answer, &others)
}

fn any_member_shows_unpaid(object: &Value, others: &[&str]) -> bool {
    let mut members = object.as_object().into_iter().flatten();
    members.any(|(name, value)| member_shows_unpaid(&name.to_lowercase(), value, others))
}

fn member_shows_unpaid(name: &str, value: &Value, others: &[&str]) -> bool {
    if others.iter().any(|subject| name.contains(subject)) {
        return false;
    }
    match value {
        Value::Bool(true) => UNPAID_FLAGS.iter().any(|flag| name.ends_with(flag)),
        Value::String(status) if name.contains("status") || name.contains("state") => {
            let status = status.to_lowercase();
            let is_denial = ["not", "no_", "no ", "non"].iter().any(|start| status.starts_with(start));
            !is_denial && UNPAID_WORDS.iter().any(|word| status.contains(word))
        }
        _ => any_member_shows_unpaid(value, others),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_payments_own_status_shows_it_as_unpaid() {
        for (answer, expected) in [
            (json!({"data": {"payoutStatus": "OnHold"}}), true),
            (json!({"status": "pending", "compliance": {"status": "held"}}), true),
            (json!({"status": "requires_action"}), true),
            (json!({"status": "pending", "isHeld": true}), true),
            (json!({"status": "pending", "on_hold": false, "note": "failed", "error": null}), false),
            (json!({"status": "pending", "webhook": {"status": "failed"}}), false),
            (json!({"status": "pending", "refund_status": "cancelled"}), false),
            (json!({"status": "pending", "compliance": {"status": "not_held"}}), false),
        ] {
            assert_eq!(shows_unpaid(&answer, Some("/id")), expected, "{answer}");
        }
    }

    #[test]
    fn a_refund_that_is_the_record_shows_its_own_status() {
        for (answer, id_place, expected) in [
            (json!({"refund": {"id": 1, "status": "held"}}), "/refund/id", true),
            (json!({"refundId": 1, "refundStatus": "failed"}), "/refundId", true),
            (json!({"refund": {"id": 1, "webhook": {"status": "failed"}}}), "/refund/id", false),
            (json!({"id": 1, "refund": {"id": 2, "status": "held"}}), "/id", false),
        ] {
            assert_eq!(shows_unpaid(&answer, Some(id_place)), expected, "{answer}");
        }
    }
}
