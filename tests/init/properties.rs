//! Drafts of awkward input.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use retrysafe::draft::{from_curl, from_openapi};
use serde_json::{Value, json};

use crate::support::{SHOP, description, load, sent};

fn awkward_text() -> impl Strategy<Value = String> {
    r#"(\{\{|\}\}|[{}"'\\\n\r\t\x00\x1b\x7f\u{2028}é.#=/%?\[ -]|x|9){0,6}"#
}

fn awkward_object() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        Just(json!(u64::MAX)),
        Just(json!(1e300)),
        Just(json!(-1.5)),
        awkward_text().prop_map(Value::from)
    ];
    let object = |inner| prop::collection::vec((awkward_text(), inner), 0..4).prop_map(Value::from_iter);
    let nested = leaf.prop_recursive(2, 12, 3, move |inner| {
        prop_oneof![prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from), object(inner)]
    });
    object(nested.boxed())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_draft_sends_the_body_that_it_was_given(body in awkward_object()) {
        let command = format!("curl localhost/pay --data-raw {}", shlex::try_quote(&body.to_string()).unwrap());
        prop_assert_eq!(&sent(&from_curl(&command, None).unwrap()), &body);
        let described = description("/pay", json!({ "example": body }), json!({}));
        prop_assert_eq!(&sent(&from_openapi(&described, None).unwrap()), &body);
    }

    #[test]
    fn a_draft_loads_whatever_things_are_named(names in prop::collection::vec(
        prop_oneof![awkward_text(), "(id|fake|amount|none|in|body|auth|token|customer|http:|Cards?)"], 9,
    )) {
        let mut text = serde_saphyr::from_str::<Value>(SHOP).unwrap().to_string();
        let words = ["Shop", "customers", "cards", "storeId", "X-Api-Key", "paymentId", "country", "size", "v2"];
        for (word, name) in words.iter().zip(names) {
            let quoted = Value::from(name).to_string();
            text = text.replace(word, &quoted[1..quoted.len() - 1]);
        }
        load(&from_openapi(&text, None).unwrap());
    }

    #[test]
    fn lowered_parts_add_up_to_their_total(parts in prop::collection::vec((1..40_i64, 0..4_u32), 2..5)) {
        let parts: Vec<_> = parts.into_iter().map(|(digits, zeros)| digits * 10_i64.pow(zeros)).collect();
        let (total, splits) = (parts.iter().sum::<i64>(), parts[1..].iter().map(|part| json!({ "amount": part })));
        let example = json!({ "amount": total, "fee_amount": parts[0], "splits": Value::from_iter(splits) });
        let body = sent(&from_openapi(&description("/pay", json!({ "example": example }), json!({})), None).unwrap());
        let splits = body["splits"].as_array().unwrap().iter().map(|split| split["amount"].as_i64().unwrap());
        let lowered = body["amount"].as_i64().unwrap();
        prop_assert_eq!(splits.sum::<i64>() + body["fee_amount"].as_i64().unwrap(), lowered);
        prop_assert!((1..=total).contains(&lowered));
    }
}
