//! Finds the record that an answer points to without holding it: in `Location`, or anywhere in a refusal.

use percent_encoding::percent_decode_str;

use crate::model::Answer;

/// Enough to tell one field from another, and too little to reach a value that differs between answers.
const LEAD_LENGTH: usize = 16;

/// A shorter id turns up by chance as a code or a count, so it must stand where an id would.
const DISTINCTIVE_LENGTH: usize = 6;

/// The last part of the `Location` header's path.
pub fn id_in_location(answer: &Answer) -> Option<String> {
    let path = answer.header("location")?.split(['?', '#']).next()?;
    let last =
        path.trim_end_matches('/').rsplit('/').next().filter(|last| !last.trim_matches('.').is_empty())?;
    Some(percent_decode_str(last).decode_utf8_lossy().into_owned())
}

/// The record that a refusal or a redirect names. Where the id is `known`, `lead` learns the text before it; by that
/// an id is found that we have never seen, as after a lost answer.
pub fn named_record(answer: &Answer, known: Option<&str>, lead: &mut String) -> Option<String> {
    let text =
        format!("{} {}", answer.header("location").unwrap_or_default(), answer.body.replace("\\/", "/"));
    let Some(id) = known else {
        let (_, rest) = text.split_once(lead.as_str()).filter(|_| !lead.is_empty())?;
        return Some(token(rest).to_owned()).filter(|id| !id.is_empty());
    };
    let mut leads = text
        .match_indices(id)
        .filter(|(at, _)| token(&text[*at..]) == id)
        .map(|(at, _)| lead_of(&text[..at]));
    let is_id_place = |lead: &&str| {
        let is_whole = !lead.ends_with(is_id_character);
        is_whole
            && (id.len() >= DISTINCTIVE_LENGTH || lead.ends_with('/') || lead.to_lowercase().contains("id"))
    };
    leads.find(is_id_place)?.clone_into(lead);
    Some(id.to_owned())
}

/// Whether a refusal or a redirect holds anything, other than our key, that could be a record's id.
pub fn may_name_record(answer: &Answer, key: &str) -> bool {
    let is_like_id =
        |word: &str| word.len() >= DISTINCTIVE_LENGTH && word.contains(|it: char| it.is_ascii_digit());
    let mut words = answer.body.split(|character| !is_id_character(character));
    answer.header("location").is_some() || words.any(|word| is_like_id(word) && word != key)
}

fn is_id_character(character: char) -> bool {
    character.is_alphanumeric() || "-_".contains(character)
}

fn token(text: &str) -> &str {
    let end = text.find(|character| !is_id_character(character) && !".:".contains(character));
    text[..end.unwrap_or(text.len())].trim_end_matches(['.', ':'])
}

fn lead_of(before: &str) -> &str {
    let lead = &before[before.ceil_char_boundary(before.len().saturating_sub(LEAD_LENGTH))..];
    lead.rsplit([',', '{']).next().unwrap_or(lead)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(body: &str) -> Answer {
        Answer { status: 409, body: body.to_owned(), ..Answer::default() }
    }

    #[test]
    fn an_unknown_id_is_found_where_a_known_one_stood() {
        for body in [
            r#"{"links":{"conflict_id":"ID"}}"#,
            r#"{"href":"https:\/\/a.test\/payouts\/ID"}"#,
            "Batch ID exists.",
        ] {
            let mut lead = String::new();
            assert_eq!(named_record(&refusal(&body.replace("ID", "PM000123")), None, &mut lead), None);
            assert!(
                named_record(&refusal(&body.replace("ID", "PM000123")), Some("PM000123"), &mut lead)
                    .is_some()
            );
            assert_eq!(
                named_record(&refusal(&body.replace("ID", "PM000456")), None, &mut lead).unwrap(),
                "PM000456"
            );
        }
    }

    #[test]
    fn only_a_word_like_an_id_may_name_a_record() {
        for (body, expected) in [
            (r#"{"link":"/payouts/PM000123"}"#, true),
            ("409: duplicate", false),
            ("key-123456 is used", false),
        ] {
            assert_eq!(may_name_record(&refusal(body), "key-123456"), expected, "{body}");
        }
    }

    #[test]
    fn a_number_that_happens_to_equal_the_id_names_nothing() {
        for (body, names) in [(r#"{"code":4}"#, false), (r#"{"id":44}"#, false), (r#"{"id":4}"#, true)] {
            assert_eq!(
                named_record(&refusal(body), Some("4"), &mut String::new()).is_some(),
                names,
                "{body}"
            );
        }
    }
}
