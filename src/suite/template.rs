//! Text with `{{ expressions }}` in it. minijinja evaluates them; we escape each result for where it lands.

use std::sync::LazyLock;

use anyhow::{Context, bail, ensure};
use minijinja::{Environment, Expression, UndefinedBehavior};
use percent_encoding::utf8_percent_encode;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::Scope;
use crate::model::URL_RESERVED;

/// minijinja recurses once for each operator, so a much longer expression would overflow the stack.
const LONGEST_EXPRESSION: usize = 500;

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.add_filter("with_id", with_id);
    environment
});

/// Puts a record's id in place of `{id}` in a path that the user gave.
fn with_id(path: &str, id: &minijinja::Value) -> minijinja::Value {
    let id = utf8_percent_encode(&id.to_string(), URL_RESERVED).to_string();
    minijinja::Value::from_safe_string(path.replace("{id}", &id))
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String")]
pub struct Template {
    pub(super) source: String,
    parts: Vec<Part>,
}

#[derive(Debug)]
enum Part {
    Text(String),
    /// A body's mistake, kept until the leaf is checked so that the error can point at its line.
    Broken(String),
    Expression(String, Box<Expression<'static, 'static>>),
}

impl TryFrom<String> for Template {
    type Error = anyhow::Error;

    fn try_from(source: String) -> anyhow::Result<Self> {
        let mut parts = Vec::new();
        let mut rest = source.as_str();
        while let Some((text, opened)) = rest.split_once("{{") {
            let (code, after) = opened.split_once("}}").context("a `{{` has no `}}`")?;
            let code = code.trim().to_owned();
            ensure!(
                code.len() <= LONGEST_EXPRESSION,
                "an expression is over the limit of {LONGEST_EXPRESSION} bytes"
            );
            match ENVIRONMENT.compile_expression_owned(code.clone()) {
                Ok(expression) => {
                    parts.extend([Part::Text(text.into()), Part::Expression(code, expression.into())])
                }
                Err(error) => {
                    bail!("cannot read `{{{{ {code} }}}}`: {}", error.detail().unwrap_or("syntax error"))
                }
            }
            rest = after;
        }
        parts.push(Part::Text(rest.into()));
        parts.retain(|part| !matches!(part, Part::Text(text) if text.is_empty()));
        Ok(Self { source, parts })
    }
}

impl Template {
    /// A leaf of a body. A mistake in it shows when it is filled.
    pub(super) fn leaf(text: String) -> Self {
        Self::try_from(text.clone())
            .unwrap_or_else(|why| Self { source: text, parts: vec![Part::Broken(why.to_string())] })
    }

    pub fn text(&self, scope: &Scope) -> anyhow::Result<String> {
        self.fill(&scope.context(), false)
    }

    /// Filled as part of a URL: each value is percent-encoded, unless it went through the `safe` filter.
    pub fn path(&self, scope: &Scope) -> anyhow::Result<String> {
        let path = self.fill(&scope.context(), true)?;
        let path = path.trim();
        Ok(if path.is_empty() || path.starts_with('/') { path.to_owned() } else { format!("/{path}") })
    }

    /// The names that its expressions use, such as `sender.id`.
    pub fn names(&self) -> Vec<String> {
        let names = self.parts.iter().flat_map(|part| match part {
            Part::Text(_) | Part::Broken(_) => Default::default(),
            Part::Expression(_, expression) => expression.undeclared_variables(true),
        });
        names.collect()
    }

    /// The variables and resources among those names, such as `sender`.
    pub(super) fn roots(&self) -> Vec<String> {
        self.names().iter().map(|name| name.split('.').next().unwrap_or_default().to_owned()).collect()
    }

    fn fill(&self, context: &minijinja::Value, in_url: bool) -> anyhow::Result<String> {
        let mut filled = String::new();
        for part in &self.parts {
            match part {
                Part::Text(text) => filled.push_str(text),
                Part::Broken(why) => bail!("{why}"),
                Part::Expression(code, expression) => match evaluate(code, expression, context)? {
                    value if in_url && !value.is_safe() => {
                        filled.extend(utf8_percent_encode(&value.to_string(), URL_RESERVED));
                    }
                    value => filled.push_str(&value.to_string()),
                },
            }
        }
        Ok(filled)
    }

    /// A template that is one expression keeps that value's type, so that an amount can be a JSON number.
    pub(super) fn json(&self, context: &minijinja::Value) -> anyhow::Result<Value> {
        match self.parts.as_slice() {
            [Part::Expression(code, expression)] => {
                Ok(serde_json::to_value(evaluate(code, expression, context)?)?)
            }
            _ => self.fill(context, false).map(Value::String),
        }
    }
}

fn evaluate(
    code: &str,
    expression: &Expression,
    context: &minijinja::Value,
) -> anyhow::Result<minijinja::Value> {
    match expression.eval(context) {
        Ok(value) if !value.is_undefined() => Ok(value),
        Ok(_) => bail!("`{code}` has no value"),
        Err(error) => {
            bail!("cannot evaluate `{code}`: {}", error.detail().unwrap_or(&error.kind().to_string()))
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::suite::BodyTemplate;

    fn scope() -> Scope {
        Scope::new(
            [("name".to_owned(), "a/b \"c\"?".to_owned())].into_iter().collect::<super::super::Vars>().into(),
        )
    }

    #[test]
    fn a_value_stays_one_part_of_a_url() {
        let template = Template::try_from("people/{{ name }}".to_owned()).unwrap();
        assert_eq!(template.path(&scope()).unwrap(), "/people/a%2Fb%20%22c%22%3F");
    }

    #[test]
    fn a_long_expression_is_evaluated_or_refused() {
        let sum = |terms: usize| Template::try_from(format!("{{{{ {} }}}}", vec!["1"; terms].join("+")));
        assert_eq!(sum(250).unwrap().text(&scope()).unwrap(), "250");
        assert!(sum(50_000).unwrap_err().to_string().contains("over the limit"));
    }

    #[test]
    fn an_id_stays_one_part_of_a_given_path() {
        let template = Template::try_from("{{ '/a/{id}/b?c=d' | with_id(name) }}".to_owned()).unwrap();
        assert_eq!(template.path(&scope()).unwrap(), "/a/a%2Fb%20%22c%22%3F/b?c=d");
    }

    #[test]
    fn a_value_stays_one_leaf_of_a_body_and_keeps_its_type() {
        let body = BodyTemplate::from(json!({ "a": ["<{{ name }}>"], "n": "{{ 1 + 1 }}" }));
        assert_eq!(body.json(&scope()).unwrap(), json!({ "a": ["<a/b \"c\"?>"], "n": 2 }));
    }
}
