//! Names an SQL statement by its verb and table. Literals and comments are dropped before anything is kept.

use std::sync::LazyLock;

use regex::Regex;

use super::{Call, Role, shape_of};

const HOUSEKEEPING: &[&str] =
    &["deallocate", "discard", "listen", "release", "reset", "savepoint", "set", "show", "unlisten"];
const WRITES: &[&str] = &["insert", "update", "delete", "merge"];

/// The first group is a name, the end of a statement, or a dollar quote. The rest is what is dropped.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let dropped = r"--[^\n]*|/\*(?s:.*?)\*/|[eE]'(?:[^'\\]|\\(?s:.)|'')*'|'[^']*'|\$?[0-9][0-9A-Za-z_.]*";
    let name = r#"(?:"[^"]*"|[A-Za-z_][0-9A-Za-z_]*)"#;
    Regex::new(&format!(r"{dropped}|({name}(?:\.{name})*|;|\$[A-Za-z_]*\$)")).expect("the pattern is valid")
});

#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    Begin,
    Run(Call),
}

/// The statements of a query, less pings and those that only set up the session.
pub fn statements(query: &str) -> Vec<Statement> {
    words(query).split(|word| word == ";").filter_map(statement).collect()
}

fn words(mut query: &str) -> Vec<String> {
    let mut words = Vec::new();
    while let Some(found) = TOKEN.captures(query) {
        query = &query[found.get_match().end()..];
        match found.get(1).map(|word| word.as_str()) {
            Some(quote) if quote.starts_with('$') => query = query.split_once(quote).unwrap_or_default().1,
            Some(word) => words.push(word.replace('"', "").to_lowercase()),
            None => {}
        }
    }
    words
}

fn statement(words: &[String]) -> Option<Statement> {
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let (name, role) = match words[..] {
        [] | ["select"] | ["select", "as", _] | ["rollback", "to", ..] => return None,
        [verb, ..] if HOUSEKEEPING.contains(&verb) => return None,
        ["begin" | "start", ..] => return Some(Statement::Begin),
        ["commit" | "end", ..] => ("COMMIT".to_owned(), Role::Commit),
        ["rollback" | "abort", ..] => ("ROLLBACK".to_owned(), Role::Rollback),
        _ => verb_and_table(&words),
    };
    Some(Statement::Run(Call { name, role, shape: shape_of(&words), ..Call::default() }))
}

fn verb_and_table(words: &[&str]) -> (String, Role) {
    // After WITH, the verb that matters comes later. FOR UPDATE only locks.
    let is_write =
        |place: &usize| WRITES.contains(&words[*place]) && !matches!(words[..*place], [.., "for" | "key"]);
    if let Some(place) = (0..words.len()).find(is_write) {
        let table = words[place + 1..].iter().find(|word| !matches!(**word, "into" | "from" | "only"));
        return (named(words[place], table.copied()), Role::Write);
    }
    let table = words.windows(2).find(|pair| pair[0] == "from" && pair[1] != "select").map(|pair| pair[1]);
    match (words[0], table) {
        ("select" | "with", Some(table)) => (named("select", Some(table)), Role::Read),
        // A function may write, or take a lock.
        ("select" | "call", _) => (named(words[0], words.get(1).copied()), Role::Unknown),
        (verb, _) => (named(verb, None), Role::Unknown),
    }
}

fn named(verb: &str, table: Option<&str>) -> String {
    let table = table.and_then(|table| table.rsplit('.').next()).unwrap_or_default();
    format!("{} {table}", verb.to_uppercase()).trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(query: &str) -> Call {
        match &statements(query)[..] {
            [Statement::Run(call)] => call.clone(),
            other => panic!("{query}: {other:?}"),
        }
    }

    #[test]
    fn a_statement_is_named_by_its_verb_and_table() {
        for (query, name, role) in [
            (
                "insert into payments (key) values ('a;b') on conflict do update set x = 1",
                "INSERT payments",
                Role::Write,
            ),
            ("/* from app */ UPDATE \"public\".\"Payment\" SET paid = true;", "UPDATE payment", Role::Write),
            (
                "SELECT 'delete from x', id FROM payments FOR UPDATE SKIP LOCKED",
                "SELECT payments",
                Role::Read,
            ),
            ("WITH due AS (SELECT id FROM jobs FOR UPDATE) DELETE FROM outbox", "DELETE outbox", Role::Write),
            ("SELECT pg_advisory_lock(7)", "SELECT pg_advisory_lock", Role::Unknown),
            ("commit", "COMMIT", Role::Commit),
        ] {
            assert_eq!((call(query).name.as_str(), call(query).role), (name, role));
        }
    }

    #[test]
    fn no_kind_of_literal_changes_the_shape() {
        let shape =
            |literal: &str| call(&format!("SELECT id FROM t WHERE key = {literal} -- {literal}")).shape;
        for literal in ["'it''s'", r"E'a\'b'", "$$from secret$$", "$tag$ ; $$ $tag$", "12.5e3", "$2"] {
            assert_eq!(shape(literal), shape("1"), "{literal}");
        }
    }

    #[test]
    fn pings_and_session_settings_are_no_statements() {
        for query in ["", ";", "SELECT 1", "-- ping", "SET TIME ZONE 'UTC'", "SAVEPOINT s1", "ROLLBACK TO s1"]
        {
            assert_eq!(statements(query), [], "{query}");
        }
    }
}
