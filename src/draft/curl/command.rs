//! The request that curl's flags describe. No error quotes the command, which may hold a secret.

use std::path::Path;

use anyhow::{Context, bail, ensure};
use url::Url;

use crate::suite::document::read_text;

/// Short flags that take a value, and the long names of those that matter to a draft.
const SHORT: &str = "X:request H:header d:data u:user b:cookie F:form T:upload-file E:cert x:proxy \
                     K:config A: c: C: D: e: m: o: r: U: w: y: Y: z:";

/// The other long flags whose value must not be taken for the URL.
const TAKE_A_VALUE: &str = "url url-query json data-raw data-binary data-ascii data-urlencode form-string \
    oauth2-bearer cacert key pass user-agent referer cookie-jar output write-out max-time connect-timeout \
    retry retry-delay max-redirs proxy-user resolve connect-to dump-header cert-type key-type capath aws-sigv4 \
    netrc-file unix-socket variable retry-max-time limit-rate stderr trace trace-ascii";

/// Flags that change neither the request nor where it goes. Any other that a draft does not keep is named.
const HARMLESS: &str = "silent show-error verbose include location fail fail-with-body compressed globoff basic \
    no-progress-meter no-buffer http1.1 http2 user-agent referer cookie-jar output write-out max-time \
    connect-timeout retry retry-delay retry-max-time retry-all-errors max-redirs dump-header limit-rate stderr \
    trace trace-ascii";

pub struct Command {
    pub method: String,
    pub url: Url,
    pub headers: Vec<(String, String)>,
    pub data: String,
    /// The secret half of basic authentication, if the command uses it.
    pub password: Option<String>,
    /// Our flags for the connection settings that the command has.
    pub connection_flags: Vec<&'static str>,
    /// The flags that a suite has no form for, each with what to do about it.
    pub left_out: Vec<String>,
}

/// Each flag by its long name, with its value; a word of its own has no name.
fn flags(words: Vec<String>) -> Vec<(String, String)> {
    let shorts = || SHORT.split(' ').filter_map(|pair| pair.split_once(':'));
    let (mut words, mut flags) = (words.into_iter(), Vec::new());
    while let Some(word) = words.next() {
        if let Some(long) = word.strip_prefix("--") {
            let takes_value =
                shorts().map(|pair| pair.1).chain(TAKE_A_VALUE.split(' ')).any(|known| known == long);
            let (name, value) = long.split_once('=').unwrap_or((long, ""));
            let value = if takes_value { words.next().unwrap_or_default() } else { value.to_owned() };
            flags.push((name.to_owned(), value));
        } else if let Some(letters) = word.strip_prefix('-') {
            for (at, letter) in letters.char_indices() {
                let switches = [('G', "get"), ('k', "insecure"), ('n', "netrc")];
                let switch = switches.into_iter().find(|(short, _)| *short == letter);
                flags.extend(switch.map(|(_, long)| (long.to_owned(), String::new())));
                let Some((_, long)) = shorts().find(|(short, _)| short.starts_with(letter)) else { continue };
                let joined = Some(letters[at + 1..].to_owned()).filter(|value| !value.is_empty());
                let value = joined.or_else(|| words.next()).unwrap_or_default();
                flags.extend((!long.is_empty()).then(|| (long.to_owned(), value)));
                break;
            }
        } else {
            flags.push((String::new(), word));
        }
    }
    flags
}

impl Command {
    pub fn parse(mut words: Vec<String>) -> anyhow::Result<Self> {
        let is_curl =
            |word: &String| word.trim_end_matches(".exe").rsplit(['/', '\\']).next() == Some("curl");
        words.drain(..=words.iter().position(is_curl).context("this is not a curl command")?);
        let (mut method, mut login, mut left_out, mut is_basic) = (None, None, Vec::new(), true);
        let (mut urls, mut headers, mut data, mut query, mut connection_flags) =
            (vec![], vec![], vec![], vec![], vec![]);
        for (flag, value) in flags(words) {
            match flag.as_str() {
                "" | "url" => urls.push(value),
                "request" => method = Some(value.to_ascii_uppercase()),
                "get" => method = method.or(Some("GET".to_owned())),
                "header" => headers.extend(parse_headers(&value)?),
                "cookie" => headers.push(("Cookie".to_owned(), value)),
                "oauth2-bearer" => headers.push(("Authorization".to_owned(), format!("Bearer {value}"))),
                "user" => login = Some(value),
                "url-query" => query.push(encoded(&value)),
                "data-urlencode" => data.push(encoded(&value)),
                "data-raw" => data.push(value),
                "data" | "data-binary" | "data-ascii" | "json" => data.push(match value.strip_prefix('@') {
                    Some(file) => read_text(Path::new(file)).context("cannot read the body's @FILE")?,
                    None => value,
                }),
                "form" | "form-string" | "upload-file" => {
                    bail!(
                        "the command uploads a file or a multipart form; a suite sends JSON or a URL-encoded form"
                    )
                }
                "cacert" | "insecure" => connection_flags.push("--ca-cert"),
                "cert" => connection_flags.push("--client-cert"),
                "key" => connection_flags.push("--client-key"),
                "proxy" => connection_flags.push("--proxy"),
                "aws-sigv4" => {
                    is_basic = false;
                    left_out
                        .push("--aws-sigv4: to sign each request, give `run` --signer COMMAND".to_owned());
                }
                "digest" | "ntlm" | "negotiate" | "anyauth" => {
                    is_basic = false;
                    left_out.push(format!(
                        "--{flag}: retrysafe does not support this kind of login; use a token, or have --signer COMMAND add the header"
                    ));
                }
                _ if HARMLESS.split(' ').any(|harmless| harmless == flag) => {}
                _ if is_flag_name(&flag) => left_out.push(format!("--{flag}: a suite has no such setting")),
                _ => left_out.push("a flag that is not curl's".to_owned()),
            }
        }
        let method = method.unwrap_or_else(|| if data.is_empty() { "GET" } else { "POST" }.to_owned());
        ensure!(
            ["POST", "PUT", "PATCH"].contains(&method.as_str()),
            "give the command that makes a record: a POST, a PUT or a PATCH"
        );
        let mut url = parse_url(urls.iter().find(|url| url.contains("://")).or(urls.first()))?;
        query.splice(..0, url.query().map(str::to_owned));
        url.set_query(Some(&query.join("&")));
        let in_url = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        // Basic authentication would send the password itself, which the other schemes never do.
        let login = login.or((in_url != ":").then_some(in_url)).filter(|_| is_basic);
        let password =
            login.and_then(|login| Some(login.trim_end_matches(':').splitn(2, ':').last()?.to_owned()));
        Ok(Self {
            method,
            url,
            headers,
            data: data.join("&").trim().to_owned(),
            password,
            connection_flags,
            left_out,
        })
    }
}

/// Only such a word is repeated to the user, since any other may be a secret.
fn is_flag_name(word: &str) -> bool {
    word.len() <= 30 && word.bytes().all(|byte| byte.is_ascii_lowercase() || b"-.0123".contains(&byte))
}

/// One header, or one for each line of `@FILE`.
fn parse_headers(value: &str) -> anyhow::Result<Vec<(String, String)>> {
    let parse = |line: &str| {
        let (name, value) = line.split_once(':')?;
        Some((name.trim().to_owned(), value.trim().to_owned()))
    };
    let Some(file) = value.strip_prefix('@') else { return Ok(Vec::from_iter(parse(value))) };
    let text = read_text(Path::new(file)).context("cannot read the headers' @FILE")?;
    Ok(text.lines().filter_map(parse).collect())
}

fn parse_url(text: Option<&String>) -> anyhow::Result<Url> {
    let text = text.context("the command has no URL")?.trim();
    let url = Url::parse(&if text.contains("://") { text.to_owned() } else { format!("http://{text}") }).ok();
    let is_whole = |url: &Url| {
        url.host_str().is_some_and(|host| !host.contains(['$', '{']))
            && !url.path().contains("/$")
            && !url.path().contains("%7B%7B")
    };
    url.filter(|url| matches!(url.scheme(), "http" | "https") && is_whole(url))
        .context("the command's URL is not a whole http:// or https:// URL; fill in any variables in it")
}

/// `name=value`, as `--data-urlencode` sends it.
fn encoded(pair: &str) -> String {
    let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
    format!("{name}={}", url::form_urlencoded::byte_serialize(value.as_bytes()).collect::<String>())
}
