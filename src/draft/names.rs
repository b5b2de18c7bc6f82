//! What the name of a header, a parameter or a field suggests about it.

/// Longer names are cut before they are read or reused.
const LONGEST: usize = 60;

/// `customerID`, `customer_id` and `Customer-Id` all give `customer_id`.
pub fn snake(name: &str) -> String {
    let mut snake = String::new();
    let mut previous = '_';
    for letter in name.chars().take(LONGEST) {
        let starts_word = !previous.is_ascii_alphanumeric()
            || (letter.is_ascii_uppercase() && !previous.is_ascii_uppercase());
        if letter.is_ascii_alphanumeric() {
            snake.extend((starts_word && !snake.is_empty()).then_some('_'));
            snake.push(letter.to_ascii_lowercase());
        }
        previous = letter;
    }
    snake
}

/// Lower-case letters and digits alone, for comparing names across spellings.
pub fn normalised(name: &str) -> String {
    snake(name).replace('_', "")
}

/// `list` is separated by spaces, as in the functions below.
pub fn is_one_of(name: &str, list: &str) -> bool {
    let name = normalised(name);
    list.split(' ').any(|known| known == name)
}

pub fn has_word(name: &str, list: &str) -> bool {
    snake(name).split('_').any(|word| list.split(' ').any(|known| known == word))
}

pub fn ends_in_word(name: &str, list: &str) -> bool {
    is_one_of(snake(name).rsplit('_').next().unwrap_or_default(), list)
}

/// Whether lower-case `text` holds any of these.
pub fn mentions(text: &str, list: &str) -> bool {
    list.split(' ').any(|part| text.contains(part))
}

pub fn without_x_prefix(header: &str) -> &str {
    header.strip_prefix("X-").or(header.strip_prefix("x-")).unwrap_or(header)
}

pub fn singular(noun: &str) -> String {
    let endings =
        [("ies", "y"), ("sses", "ss"), ("ches", "ch"), ("xes", "x"), ("ss", "ss"), ("us", "us"), ("s", "")];
    let mut forms =
        endings.iter().filter_map(|(many, one)| Some(format!("{}{one}", noun.strip_suffix(many)?)));
    forms.next().unwrap_or_else(|| noun.to_owned())
}

/// How surely a name is that of an idempotency key.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum KeyLikelihood {
    /// As often a trace id or a label. It takes the API's word to make it a key.
    Possible,
    /// The caller's own id for the record, by which some APIs deduplicate.
    Likely,
    Certain,
}

pub fn key_likelihood(name: &str) -> Option<KeyLikelihood> {
    let plain = normalised(name);
    let is_about_the_key = has_word(name, "replay replayed expiry expiration expires ttl timeout status");
    let is_an_id = ends_in_word(name, "id uuid key token ref reference nonce");
    if mentions(&plain, "idempoten paypalrequestid repeatabilityrequestid clientrequesttoken")
        || (is_an_id && plain.contains("dedup"))
    {
        (!is_about_the_key).then_some(KeyLikelihood::Certain)
    } else if plain == "externalid" {
        Some(KeyLikelihood::Likely)
    } else {
        is_an_id.then_some(KeyLikelihood::Possible)
    }
}

/// Headers that a client works out for itself, or that only a browser has a use for.
pub fn is_incidental_header(name: &str) -> bool {
    const NAMES: &str = "host connection contentlength transferencoding acceptencoding acceptlanguage te expect \
                         useragent referer priority pragma cachecontrol dnt postmantoken traceparent tracestate";
    is_one_of(name, NAMES) || name.to_ascii_lowercase().starts_with("sec-")
}
