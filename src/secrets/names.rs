//! What the name of a header, a parameter or a field says about the secrecy of its value.

use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Secrecy {
    /// Reason enough to keep a value out of a drafted file, and to mask a header.
    Possible,
    /// Secret, unless the value is short (`"token": "USDC"`) or is known to be an id.
    Likely,
    Certain,
}

/// Names are compared by their letters alone, in any case.
const SECRET_NAMES: [(Secrecy, &[&str]); 3] = [
    (
        Secrecy::Certain,
        &[
            "secret",
            "secretid",
            "secretkey",
            "password",
            "passwordconfirmation",
            "passwd",
            "passphrase",
            "passcode",
            "pwd",
            "pin",
            "otp",
            "apikey",
            "accesskey",
            "privatekey",
            "signingkey",
            "authkey",
            "cardnumber",
            "pan",
            "securitycode",
            "cardcode",
            "verificationvalue",
            "cvv",
            "cvc",
            "cvn",
            "ssn",
        ],
    ),
    (
        Secrecy::Likely,
        &[
            "token",
            "credential",
            "credentials",
            "authorization",
            "auth",
            "bearer",
            "jwt",
            "assertion",
            "signature",
            "sig",
            "hmac",
            "cookie",
            "session",
            "sessionid",
            "sessionkey",
            "subscriptionkey",
            "csrf",
            "xsrf",
        ],
    ),
    (Secrecy::Possible, &["key", "pass", "sid", "authentication", "authoriz"]),
];

/// Every field of every answer is looked up, and most end in a letter that rules out nearly all of those names.
static BY_LAST_LETTER: LazyLock<[Vec<(Secrecy, &str)>; 26]> = LazyLock::new(|| {
    let names = SECRET_NAMES.iter().flat_map(|(secrecy, names)| names.iter().map(|name| (*secrecy, *name)));
    std::array::from_fn(|letter| {
        names.clone().filter(|(_, name)| name.ends_with(char::from(b'a' + letter as u8))).collect()
    })
});

/// A name as short as this counts only as a whole word: `pin` is no part of `shipping`.
const LONGEST_WHOLE_WORD: usize = 4;

/// A token or a key with one of these in its name belongs to the protocol, and reports must show it.
const PUBLIC_PARTS: [&str; 11] = [
    "idempoten",
    "dedup",
    "repeatability",
    "requesttoken",
    "page",
    "pagination",
    "cursor",
    "continuation",
    "nexttoken",
    "synctoken",
    "accesscontrol",
];

/// What stands under such a name is no secret, whatever it looks like.
const PUBLIC_ENDINGS: [&str; 9] =
    ["id", "ids", "reference", "amount", "total", "balance", "after", "before", "next"];

/// Judged by how the name ends, since `token_type` and `password_changed_at` hold no secret.
pub fn secrecy(name: &str) -> Option<Secrecy> {
    // As in `cvv2` and `Signature-256`.
    let name = name.trim_end_matches(|letter: char| !letter.is_ascii_alphabetic());
    let last = name.bytes().next_back()?.to_ascii_lowercase();
    let mut candidates = BY_LAST_LETTER[usize::from(last - b'a')].iter();
    let (secrecy, _) = candidates.find(|(_, known)| ends_in(name, known))?;
    (*secrecy == Secrecy::Certain || !has_public_part(name)).then_some(*secrecy)
}

/// The widest test, for where a wrong yes costs little: a secret's name stands anywhere in this one.
pub fn may_be_secret(name: &str) -> bool {
    let bytes = name.as_bytes();
    let ends_word = |at: usize| !bytes.get(at).is_some_and(u8::is_ascii_alphabetic) || starts_word(bytes, at);
    let letters = letters(name);
    SECRET_NAMES.iter().flat_map(|(_, known)| *known).filter(|known| letters.contains(**known)).any(|known| {
        let is_word_before = |at: usize| ends_word(at) && name.get(..at).is_some_and(|it| ends_in(it, known));
        known.len() > LONGEST_WHOLE_WORD || (1..=name.len()).any(is_word_before)
    })
}

pub fn is_secret_header(name: &str) -> bool {
    may_be_secret(name) && !has_public_part(name)
}

/// Ids, keys, cursors and amounts can look like card numbers or tokens.
pub fn is_public(name: &str) -> bool {
    has_public_part(name) || PUBLIC_ENDINGS.iter().any(|ending| ends_in(name, ending))
}

fn has_public_part(name: &str) -> bool {
    let letters = letters(name);
    PUBLIC_PARTS.iter().any(|part| letters.contains(part))
}

fn letters(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphabetic).map(|letter| letter.to_ascii_lowercase()).collect()
}

/// Runs for every field of every answer, so it compares in place.
fn ends_in(name: &str, ending: &str) -> bool {
    let bytes = name.as_bytes();
    let mut letters = bytes.iter().enumerate().rev().filter(|(_, byte)| byte.is_ascii_alphabetic());
    let mut start = bytes.len();
    for wanted in ending.bytes().rev() {
        match letters.next() {
            Some((at, letter)) if letter.to_ascii_lowercase() == wanted => start = at,
            _ => return false,
        }
    }
    ending.len() > LONGEST_WHOLE_WORD || starts_word(bytes, start)
}

fn starts_word(name: &[u8], at: usize) -> bool {
    let Some(before) = at.checked_sub(1).map(|before| name[before]) else { return true };
    !before.is_ascii_alphabetic() || (before.is_ascii_lowercase() && name[at].is_ascii_uppercase())
}

/// The name as it can stand in a mask, and in the shell variable that replaces the mask in a curl script.
pub fn label(name: &str) -> String {
    let words = name.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_judged_by_its_ending() {
        for name in ["client_secret", "clientSecret", "card[cvc]", "cardCVV2", "PIN", "$.card.number_pan"] {
            assert_eq!(secrecy(name), Some(Secrecy::Certain), "{name}");
        }
        for name in ["access_token", "X-Amz-Signature", "refreshToken", "JSESSIONID"] {
            assert_eq!(secrecy(name), Some(Secrecy::Likely), "{name}");
        }
        for name in ["token_type", "japan", "nextPageToken", "idempotency_key", "NextToken", "id", "é", ""] {
            assert_eq!(secrecy(name), None, "{name}");
        }
    }

    #[test]
    fn a_header_is_secret_by_any_part_of_its_name() {
        for name in ["x-auth-user", "X-Hub-Signature-256", "Ocp-Apim-Subscription-Key", "set-cookie"] {
            assert!(is_secret_header(name), "{name}");
        }
        for name in ["Idempotency-Key", "www-authenticate", "access-control-allow-credentials", "x-shipping"]
        {
            assert!(!is_secret_header(name), "{name}");
        }
    }
}
