//! Splits a pasted command into words, as the shell that it was copied for would. Nothing is expanded or run.

use std::iter::Peekable;
use std::str::Chars;

use anyhow::Context;

type Rest<'a> = Peekable<Chars<'a>>;

const UNCLOSED: &str = "a quote in the command is never closed";

pub fn split(command: &str) -> anyhow::Result<Vec<String>> {
    let command = command.replace("\r\n", "\n");
    let is_for_cmd = command.split_whitespace().take(3).any(|word| word.starts_with("^\""));
    let command = if is_for_cmd { without_carets(&command) } else { command };
    let mut rest = command.chars().peekable();
    let (mut words, mut word) = (Vec::new(), None::<String>);
    while let Some(next) = rest.next() {
        let ends_line =
            || rest.clone().find(|after| !" \t".contains(*after)).is_none_or(|after| after == '\n');
        match next {
            // The continuation marks of sh, cmd and PowerShell.
            '\\' | '^' | '`' if ends_line() => _ = rest.find(|after| *after == '\n'),
            // What is left of a continuation when the lines are joined.
            '\\' if word.is_none() && rest.peek() == Some(&' ') => {}
            '\\' => word.get_or_insert_default().extend(rest.next()),
            '\'' => single_quoted(&mut rest, word.get_or_insert_default()).context(UNCLOSED)?,
            '"' => double_quoted(&mut rest, word.get_or_insert_default()).context(UNCLOSED)?,
            '$' if rest.next_if_eq(&'\'').is_some() => {
                word.get_or_insert_default().push_str(&dollar_quoted(&mut rest).context(UNCLOSED)?);
            }
            '#' if word.is_none() => _ = rest.find(|after| *after == '\n'),
            '|' | ';' | '>' | '&' if word.is_none() => break,
            _ if next.is_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(next),
        }
    }
    words.extend(word);
    Ok(words)
}

/// In what browsers copy for cmd, a caret guards the next character, or joins two lines.
fn without_carets(command: &str) -> String {
    let mut rest = command.chars();
    let mut plain = String::new();
    while let Some(next) = rest.next() {
        plain.extend(if next == '^' { rest.next().filter(|guarded| *guarded != '\n') } else { Some(next) });
    }
    plain
}

fn single_quoted(rest: &mut Rest, word: &mut String) -> Option<()> {
    word.extend(std::iter::from_fn(|| rest.next_if(|next| *next != '\'')));
    rest.next().map(drop)
}

fn double_quoted(rest: &mut Rest, word: &mut String) -> Option<()> {
    loop {
        match rest.next()? {
            '"' => return Some(()),
            '\\' if rest.next_if_eq(&'\n').is_some() => {}
            '\\' => word.push(rest.next_if(|next| "\"\\$`".contains(*next)).unwrap_or('\\')),
            other => word.push(other),
        }
    }
}

/// `$'...'`, whose escapes may spell a character byte by byte.
fn dollar_quoted(rest: &mut Rest) -> Option<String> {
    let mut bytes = Vec::new();
    loop {
        let character = match rest.next()? {
            '\'' => return Some(String::from_utf8_lossy(&bytes).into_owned()),
            '\\' if rest.peek()?.is_digit(8) => {
                bytes.push(number(rest, 8, 3) as u8);
                continue;
            }
            '\\' => match rest.next()? {
                'x' => {
                    bytes.push(number(rest, 16, 2) as u8);
                    continue;
                }
                'u' => char::from_u32(number(rest, 16, 4)).unwrap_or(char::REPLACEMENT_CHARACTER),
                'U' => char::from_u32(number(rest, 16, 8)).unwrap_or(char::REPLACEMENT_CHARACTER),
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                quoted @ ('\\' | '\'' | '"' | '?') => quoted,
                other => {
                    bytes.push(b'\\');
                    other
                }
            },
            other => other,
        };
        bytes.extend(character.encode_utf8(&mut [0; 4]).bytes());
    }
}

fn number(rest: &mut Rest, radix: u32, most_digits: usize) -> u32 {
    let digits = std::iter::from_fn(|| rest.next_if(|next| next.is_digit(radix))?.to_digit(radix));
    digits.take(most_digits).fold(0, |number, digit| number * radix + digit)
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn every_shells_spelling_gives_the_same_words() {
        let spellings = [
            "curl -d '{\"a\":\"é!\"}'",
            "curl \\\r\n  -d \"{\\\"a\\\":\\\"é!\\\"}\" | jq",
            "# pay\ncurl \\  \n -d $'{\"a\":\"\\xc3\\xa9\\u0021\"}'",
            "curl \\ -d $'{\"a\":\"\\u00e9\\041\"}'",
            "curl ^\"url^\" ^\r\n -d ^\"^{^\\^\"a^\\^\":^\\^\"é^!^\\^\"^}^\"",
            "curl `\n -d '{\"a\":\"é!\"}'",
        ];
        for spelling in spellings {
            assert!(
                split(spelling).unwrap().ends_with(&["-d", "{\"a\":\"é!\"}"].map(String::from)),
                "{spelling}"
            );
        }
    }

    #[test]
    fn an_open_quote_is_refused() {
        assert!(["curl 'a", "curl \"a", "curl $'a\\'"].iter().all(|command| split(command).is_err()));
    }
}
