//! JSON laid out for a person and for a diff: a line for each response, parameter or field.

use serde_json::Value;

/// What is shorter stays on one line, and so does what is indented further.
const WIDTH: usize = 160;
const MAX_MARGIN: usize = 8;

pub fn text(document: &Value) -> String {
    lay_out(document, "") + "\n"
}

fn lay_out(value: &Value, margin: &str) -> String {
    let (line, inner) = (value.to_string(), format!("{margin}  "));
    let (open, items, close): (_, Vec<_>, _) = match value {
        _ if margin.len() > MAX_MARGIN || margin.len() + line.len() <= WIDTH => return line,
        Value::Array(items) => ('[', items.iter().map(|item| lay_out(item, &inner)).collect(), ']'),
        Value::Object(fields) => {
            let field =
                |(name, value): (&String, _)| format!("{}: {}", Value::from(&**name), lay_out(value, &inner));
            ('{', fields.iter().map(field).collect(), '}')
        }
        _ => return line,
    };
    format!("{open}\n{inner}{}\n{margin}{close}", items.join(&format!(",\n{inner}")))
}
