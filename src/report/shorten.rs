//! Cuts long bodies and headers, once, before any format is written.

use crate::model::{Outcome, Report};

/// Holds any single record whole. What is longer is a list or an error page, whose start says enough.
const ANSWER_BYTES: usize = 8 << 10;

/// Larger, because the curl sequences send requests again as they are stored.
const REQUEST_BYTES: usize = 64 << 10;

const HEADER_BYTES: usize = 2 << 10;

const MARK: &str = " bytes cut]";

pub fn shorten(report: &mut Report) {
    for exchange in report.cases.iter_mut().flat_map(|case| &mut case.history.exchanges) {
        cut(&mut exchange.request.body, REQUEST_BYTES);
        if let Outcome::Answered(answer) = &mut exchange.outcome {
            cut(&mut answer.body, ANSWER_BYTES);
            answer.headers.iter_mut().for_each(|(_, value)| cut(value, HEADER_BYTES));
        }
    }
}

pub fn was_cut(body: &str) -> bool {
    body.ends_with(MARK)
}

/// The mark fits within the limit, so that a stored report is not cut again when it is rendered.
fn cut(text: &mut String, limit: usize) {
    if text.len() > limit {
        let kept = text.floor_char_boundary(limit - 40);
        *text = format!("{}… [{}{MARK}", &text[..kept], text.len() - kept);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_is_cut_once_and_between_characters() {
        let mut body = format!("x{}", "ã".repeat(500));
        cut(&mut body, 100);
        let once = body.clone();
        cut(&mut body, 100);
        assert_eq!(body, once);
        assert!(was_cut(&body) && body.ends_with("ã… [942 bytes cut]"), "{body}");
    }
}
