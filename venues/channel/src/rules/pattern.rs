//! The `match` of a rule: a name, which may have `{sub}` in it once and `*` at its end.

use crate::name;

const SUB: &str = "{sub}";

#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    /// As it was written.
    pub text: String,
    /// What comes before `{sub}` or `*`.
    pub prefix: String,
    /// What comes between the two, if it has `{sub}`.
    after_sub: Option<String>,
    has_star: bool,
}

impl Pattern {
    /// The error completes a sentence about the pattern.
    pub fn new(typed: &str) -> Result<Self, String> {
        let text = name::bare(typed);
        let (literal, has_star) = text.strip_suffix('*').map_or((text, false), |rest| (rest, true));
        let (prefix, after_sub) =
            literal.split_once(SUB).map_or((literal, None), |(before, after)| (before, Some(after)));
        let rest = after_sub.unwrap_or_default();
        let fault = match after_sub {
            _ if text.is_empty() => Some("is empty".into()),
            _ if literal.contains('*') => Some("may have `*` only at its end".into()),
            Some(after) if after.contains(SUB) => Some("may have `{sub}` only once".into()),
            Some("") if has_star => Some("needs a character between `{sub}` and `*`, as in `{sub}/*`".into()),
            _ => name::fault_in(&[prefix, rest].concat()),
        };
        let pattern =
            Self { text: text.into(), prefix: prefix.into(), after_sub: after_sub.map(Into::into), has_star };
        fault.map_or(Ok(pattern), Err)
    }

    pub fn has_sub(&self) -> bool {
        self.after_sub.is_some()
    }

    pub fn matches(&self, name: &str) -> bool {
        self.sub_in(name).is_some()
    }

    /// What stands at `{sub}` in a name that matches. It is empty if the pattern has no `{sub}`.
    ///
    /// It ends at the first of the character that follows `{sub}`. So `ada/x` owns nothing under `{sub}/*`, where it
    /// would otherwise own a part of what `ada` does.
    pub fn sub_in<'a>(&self, name: &'a str) -> Option<&'a str> {
        let rest = name.strip_prefix(&self.prefix)?;
        let (sub, rest) = match &self.after_sub {
            None => ("", rest),
            Some(after) => {
                let end = after.chars().next().map_or(Some(rest.len()), |next| rest.find(next));
                let (sub, rest) = rest.split_at(end.filter(|&end| end > 0)?);
                (sub, rest.strip_prefix(after)?)
            }
        };
        (self.has_star || rest.is_empty()).then_some(sub)
    }

    /// Whether a name that starts with `prefix` may match.
    pub fn reaches(&self, prefix: &str) -> bool {
        self.prefix.starts_with(prefix)
            || (prefix.starts_with(&self.prefix) && (self.has_star || self.has_sub()))
    }

    /// Whether it is plain that it matches every name that `other` does.
    pub fn hides(&self, other: &Self) -> bool {
        self == other || (self.has_star && !self.has_sub() && other.prefix.starts_with(&self.prefix))
    }
}

#[test]
fn a_sub_ends_at_the_character_that_follows_it() {
    let sub_in = |pattern, name| Pattern::new(pattern).unwrap().sub_in(name);
    assert_eq!(sub_in("run/{sub}/*", "run/ada/x/7"), Some("ada"));
    assert_eq!(sub_in("inbox/{sub}", "inbox/auth0|1/2"), Some("auth0|1/2"));
    assert_eq!(sub_in("{sub}.inbox", "ada.inbox"), Some("ada"));
    for name in ["run/ada", "run//7", "runs/ada/7"] {
        assert_eq!(sub_in("run/{sub}/*", name), None, "{name}");
    }
    assert_eq!([sub_in("{sub}.inbox", "a.b.inbox"), sub_in("news", "news.eu")], [None, None]);
}
