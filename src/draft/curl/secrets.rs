//! Tells credentials from data by their looks. A wrong yes costs a variable; a wrong no puts a secret in a repository.

/// How well-known issuers begin their keys; `eyJ` begins a JSON Web Token.
const PREFIXES: &str = "eyJ sk_ sk- rk_ pk_ whsec_ ghp_ gho_ github_pat_ glpat- xox AKIA AIza ya29. Bearer";

/// Shorter text is a word or a small id.
const SHORTEST_PREFIXED: usize = 12;
const SHORTEST_RANDOM: usize = 20;

pub fn is_credential(value: &str) -> bool {
    let has_password = url::Url::parse(value).is_ok_and(|url| {
        url.password().is_some() || url.query_pairs().any(|(name, _)| crate::draft::names::is_secret(&name))
    });
    has_password
        || value.contains("PRIVATE KEY")
        || value.split([' ', '=', ':', ',', '/', '"']).any(|word| {
            word.len() >= SHORTEST_PREFIXED && PREFIXES.split(' ').any(|prefix| word.starts_with(prefix))
        })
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
