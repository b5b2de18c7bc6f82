//! Tells secrets from data by their looks.

/// How well-known issuers begin their keys.
const PREFIXES: [&str; 12] =
    ["sk_", "sk-", "rk_", "whsec_", "ghp_", "gho_", "github_pat_", "glpat-", "xox", "AKIA", "AIza", "ya29."];

/// Shorter text is a word or a small id.
const SHORTEST_PREFIXED: usize = 12;
const SHORTEST_RANDOM: usize = 20;

/// Text shorter than this turns up by chance in ids and numbers.
pub(super) const DISTINCTIVE_LENGTH: usize = 8;

/// Whether one word is a JSON Web Token or a key of a well-known issuer.
pub(super) fn is_token(word: &str) -> bool {
    if word.len() < SHORTEST_PREFIXED {
        return false;
    }
    // Without its dots it is only JSON in base64, as many page cursors are.
    let is_jwt = word.starts_with("eyJ") && word.matches('.').count() >= 2;
    let is_key = PREFIXES.iter().any(|prefix| word.starts_with(prefix)) || word.contains("_secret_");
    is_jwt || (is_key && word.contains(|letter: char| letter.is_ascii_digit() || letter.is_ascii_uppercase()))
}

/// The length of the card number that `text` begins with, in one piece or in groups.
pub(super) fn card_length(text: &str) -> Option<usize> {
    let mut digits = [0_u8; 16];
    let (bytes, mut count, mut end) = (text.as_bytes(), 0, 0);
    while count < digits.len() {
        let ends_group =
            [4, 8, 10, 12].contains(&count) && matches!(bytes.get(end), Some(b' ' | b'-' | b'+'));
        let at = end + usize::from(ends_group);
        let Some(digit) = bytes.get(at).filter(|byte| byte.is_ascii_digit()) else { break };
        digits[count] = digit - b'0';
        (count, end) = (count + 1, at + 1);
    }
    let has_issuer = matches!(
        (count, digits[0] * 10 + digits[1]),
        (14, 30 | 36 | 38) | (15, 34 | 37) | (16, 22..=27 | 35 | 40..=65)
    );
    let goes_on = match bytes[end..] {
        [b'.' | b'-', next, ..] | [next, ..] => next.is_ascii_alphanumeric() || next == b'_',
        [] => false,
    };
    (has_issuer && !goes_on && passes_luhn(&digits[..count])).then_some(end)
}

fn passes_luhn(digits: &[u8]) -> bool {
    let weigh =
        |(place, digit): (usize, &u8)| if place % 2 == 0 { *digit } else { digit * 2 / 10 + digit * 2 % 10 };
    digits.iter().rev().enumerate().map(weigh).sum::<u8>() % 10 == 0
}

/// Whether the text is unlikely to turn up by chance, as a word of prose, a number or a time may.
pub(super) fn is_distinctive(text: &str) -> bool {
    let has_digit = text.contains(|letter: char| letter.is_ascii_digit());
    let is_long = text.len() >= SHORTEST_PREFIXED && !text.contains(' ');
    text.len() >= DISTINCTIVE_LENGTH && text.contains(char::is_alphabetic) && (has_digit || is_long)
}

/// The widest test, for drafts. A wrong yes costs a variable; a wrong no puts a secret in a repository.
pub fn is_credential(value: &str) -> bool {
    let has_password = url::Url::parse(value).is_ok_and(|url| {
        url.password().is_some() || url.query_pairs().any(|(name, _)| super::may_be_secret(&name))
    });
    let is_prefixed = |word: &str| {
        let mut prefixes = PREFIXES.iter().chain(&["eyJ", "pk_", "Bearer"]);
        word.len() >= SHORTEST_PREFIXED && prefixes.any(|prefix| word.starts_with(prefix))
    };
    has_password
        || value.contains("PRIVATE KEY")
        || value.split([' ', '=', ':', ',', '/', '"']).any(is_prefixed)
}

/// A long run of letters and digits. In a body that is usually an id; in a header or a URL it may well be a key.
pub fn is_random(value: &str) -> bool {
    let mut runs = value.split(|letter: char| !letter.is_ascii_alphanumeric());
    runs.any(|run| {
        run.len() >= SHORTEST_RANDOM
            && run.contains(|letter: char| letter.is_ascii_digit())
            && run.contains(char::is_alphabetic)
    })
}
