//! Which request gets the next page of a list: by number, by offset, by cursor, or by a `Link` header.

use serde_json::Value;
use url::Url;

use crate::model::{Answer, Request};
use crate::suite::{List, text};

/// A page that has been read.
pub struct Page<'a> {
    /// From 0.
    pub number: usize,
    /// The rows on it and on all earlier pages.
    pub rows_so_far: usize,
    pub last_id: &'a str,
    pub request: &'a Request,
    pub answer: &'a Answer,
    pub json: &'a Value,
}

pub fn numbered(spec: &List, first: &Request, number: usize) -> Request {
    match &spec.page {
        Some(name) => with_parameter(first, name, (spec.first_page + number).into()),
        None => first.clone(),
    }
}

pub fn next(spec: &List, first: &Request, page: &Page) -> Option<Request> {
    if spec.page.is_some() {
        return Some(numbered(spec, first, page.number + 1));
    }
    if let Some(name) = &spec.offset {
        return Some(with_parameter(first, name, page.rows_so_far.into()));
    }
    if let Some(name) = &spec.cursor {
        let cursor = if spec.cursor_at.is_empty() {
            Some(page.last_id.to_owned())
        } else {
            spec.cursor_at.first(page.json, text)
        };
        return Some(with_parameter(first, name, cursor.filter(|cursor| !cursor.is_empty())?.into()));
    }
    match linked(&page.request.url, page.answer) {
        Some(url) => Some(Request { url, ..first.clone() }),
        // Stripe's convention, which many payment APIs follow.
        None => (page.json["has_more"] == true)
            .then(|| with_parameter(first, "starting_after", page.last_id.into())),
    }
}

/// A list that is read by POST takes its parameters in the body.
fn with_parameter(first: &Request, name: &str, value: Value) -> Request {
    let mut request = first.clone();
    match serde_json::from_str::<serde_json::Map<_, _>>(&request.body) {
        Ok(mut body) => {
            body.insert(name.to_owned(), value);
            request.body = Value::from(body).to_string();
        }
        Err(_) => request.add_query(name, &text(&value).unwrap_or_default()),
    }
    request
}

/// The link's path and query on our own origin: a server behind a gateway names its inner one, and the request
/// carries our credentials.
fn linked(current: &str, answer: &Answer) -> Option<String> {
    let values = answer.headers.iter().filter(|(name, _)| name.eq_ignore_ascii_case("link"));
    let links = values.flat_map(|(_, value)| value.split('<')).filter_map(|link| link.split_once('>'));
    let is_next =
        |parameters: &str| parameters.replace(['"', ' '], "").split([';', ',']).any(|it| it == "rel=next");
    let (target, _) = links.into_iter().find(|(_, parameters)| is_next(parameters))?;
    let mut url = Url::parse(current).ok()?;
    let linked = url.join(target).ok()?;
    url.set_path(linked.path());
    url.set_query(linked.query());
    Some(url.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_followed_on_our_own_origin_only() {
        let follow = |link: &str| {
            linked(
                "http://localhost:1/a?x=1",
                &Answer { headers: vec![("Link".into(), link.into())], ..Answer::default() },
            )
        };
        assert_eq!(
            follow(r#"</a?p=0>; rel="prev", </a?p=2>; rel="next""#).unwrap(),
            "http://localhost:1/a?p=2"
        );
        assert_eq!(follow("<https://elsewhere.test/a?p=2>; rel=next").unwrap(), "http://localhost:1/a?p=2");
        assert_eq!(follow(r#"</a?p=0>; rel="prev""#), None);
    }
}
