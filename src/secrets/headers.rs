//! Secrets in headers, and the parts of them that a server may echo on their own.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::found::is_masked;
use super::names::{is_public, is_secret_header, label, may_be_secret};
use super::scan::{find, is_word_byte};
use super::shapes::{DISTINCTIVE_LENGTH, is_distinctive};
use super::{MASK_START, Masker, SHORTEST_SOUGHT, Secrets};

impl Secrets {
    /// A header that the user gave. Its value and its parts are masked wherever they turn up.
    pub fn add_header(&self, name: &str, value: &str) {
        self.hide_header(name);
        if is_harmless(name) || (value.len() < SHORTEST_SOUGHT && !is_secret_header(name)) {
            return;
        }
        let bare = value.strip_prefix("Bearer ").or(value.strip_prefix("Basic ")).unwrap_or(value);
        self.add(&label(name), bare);
        for (part_name, part) in parts(name, value) {
            self.add(&format!("{}_{}", label(name), label(&part_name)), &part);
        }
    }

    /// The values of this header are masked in it, whatever its name suggests.
    pub fn hide_header(&self, name: &str) {
        let (mut masker, name) = (self.masker(), name.to_ascii_lowercase());
        if !is_harmless(&name) && !masker.hidden_headers.contains(&name) {
            masker.hidden_headers.push(name);
            masker.header_verdicts.clear();
        }
    }
}

impl Masker {
    fn is_secret_header(&mut self, name: &str) -> bool {
        if let Some(is_secret) = self.header_verdicts.get(name) {
            return *is_secret;
        }
        let is_hidden = self.hidden_headers.iter().any(|hidden| hidden.eq_ignore_ascii_case(name));
        let is_secret = (is_hidden || is_secret_header(name)) && !self.found.is_spared(name);
        self.header_verdicts.insert(name.to_owned(), is_secret);
        is_secret
    }

    pub(super) fn mask_headers(&mut self, headers: &mut [(String, String)]) {
        for (name, value) in headers {
            self.given.mask(value);
            if value.is_empty() || !self.is_secret_header(name) {
                let is_id = || value.bytes().all(is_word_byte) && is_public(name);
                if !find(value).is_empty() && !is_id() {
                    self.found.mask(value);
                }
            } else if value.len() < SHORTEST_SOUGHT {
                *value = format!("{MASK_START}{}]", label(name));
            } else if !is_masked(value) {
                for (_, part) in parts(name, value).into_iter().filter(|(_, part)| is_distinctive(part)) {
                    self.found.mask_for(name, &part);
                }
                *value = self.found.mask_for(name, value);
            }
        }
    }
}

/// Headers that hold no credential, and whose values also occur in ordinary text.
fn is_harmless(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.starts_with("accept")
        || ["connection", "content-type", "host", "user-agent"].contains(&name.as_str())
}

/// The secrets within a header's value, each with a name: what follows a scheme, a Basic password, and the value of
/// each cookie or parameter.
fn parts(name: &str, value: &str) -> Vec<(String, String)> {
    let mut parts = Vec::new();
    let mut rest = value;
    if let Some((scheme, credential)) = value.split_once(' ')
        && is_secret_header(name)
        && !scheme.contains('=')
    {
        rest = credential.trim();
        parts.push(("credential".to_owned(), rest.to_owned()));
        let pair = BASE64_STANDARD.decode(rest).ok().and_then(|pair| String::from_utf8(pair).ok());
        if let Some((user, password)) = pair.as_ref().and_then(|pair| pair.split_once(':')) {
            parts.push(("password".to_owned(), password.to_owned()));
            // Some APIs take their key as the user.
            if password.is_empty() || is_distinctive(user) {
                parts.push(("user".to_owned(), user.to_owned()));
            }
        }
    }
    // After the first, the pairs of a Set-Cookie are its attributes.
    let most = if name.eq_ignore_ascii_case("set-cookie") { 1 } else { usize::MAX };
    for (name, value) in rest.split([';', ',']).take(most).filter_map(|pair| pair.split_once('=')) {
        let value = value.trim().trim_matches('"');
        let shortest = if may_be_secret(name) { SHORTEST_SOUGHT } else { DISTINCTIVE_LENGTH };
        if value.len() >= shortest {
            parts.push((name.trim().to_owned(), value.to_owned()));
        }
    }
    parts
}
