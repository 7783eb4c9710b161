//! Reading valid JSON into a type, where `serde_json` alone is stricter than the libraries that write it.
//!
//! It goes by the type that is asked for, so `1.0` becomes an integer only where one is wanted. It descends
//! only into structs and typed lists. The rest is parsed in one piece, so deep nesting costs no more.

use std::fmt;

use serde::{
    Deserializer,
    de::{
        Error as _, IntoDeserializer, MapAccess, Unexpected, Visitor,
        value::{MapDeserializer, SeqDeserializer},
    },
    forward_to_deserialize_any,
};
use serde_json::{Error, Value, value::RawValue};

use super::syntax::replace_lone_surrogates;

pub(super) struct Lenient<'a>(pub &'a RawValue);

impl Lenient<'_> {
    fn value(&self) -> Result<Value, Error> {
        serde_json::from_str(&replace_lone_surrogates(self.0.get())).map_err(|error| {
            // The place is within this value, and would be taken for one in the whole text.
            let place = format!(" at line {} column {}", error.line(), error.column());
            Error::custom(error.to_string().trim_end_matches(&place))
        })
    }

    fn whole_number(&self, min: i128, max: i128) -> Result<i128, Error> {
        let text = self.0.get();
        let Ok(float) = text.parse::<f64>() else {
            return Err(Error::custom(format!("invalid type: {text:.60}, expected a whole number")));
        };
        // Plain digits are read exactly. The cast saturates, beyond every bound here.
        match text.parse().unwrap_or(float as i128) {
            _ if float.is_finite() && float.fract() != 0.0 => {
                Err(Error::custom(format!("must be a whole number, not {text:.60}")))
            }
            number if number < min => Err(Error::custom(format!("must not be below {min}"))),
            number if number > max => Err(Error::custom(format!("must not be above {max}"))),
            number => Ok(number),
        }
    }
}

macro_rules! integers {
    ($($method:ident $visit:ident $int:ty;)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            let number = self.whole_number(<$int>::MIN.into(), <$int>::MAX.into())?;
            // Of the integer types, only the `NonZero` ones refuse a number within their bounds.
            visitor.$visit(number as $int).map_err(|error| match number {
                0 => Error::custom("must not be 0"),
                _ => error,
            })
        }
    )*};
}

impl<'de> Deserializer<'de> for Lenient<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.value()?.deserialize_any(visitor)
    }

    integers! {
        deserialize_u8 visit_u8 u8;
        deserialize_u16 visit_u16 u16;
        deserialize_u32 visit_u32 u32;
        deserialize_u64 visit_u64 u64;
        deserialize_i8 visit_i8 i8;
        deserialize_i16 visit_i16 i16;
        deserialize_i32 visit_i32 i32;
        deserialize_i64 visit_i64 i64;
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.get() == "null" { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if !self.0.get().starts_with('[') {
            return self.deserialize_any(visitor);
        }
        let items: Vec<&RawValue> = serde_json::from_str(self.0.get())?;
        SeqDeserializer::new(items.into_iter().map(Lenient)).deserialize_any(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0.get().as_bytes()[0] {
            b'{' => {
                MapDeserializer::new(self.0.deserialize_map(Fields)?.into_iter()).deserialize_any(visitor)
            }
            b'[' => Err(Error::invalid_type(Unexpected::Seq, &visitor)),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_map(visitor)
    }

    /// This is how a `RawValue` asks for its text.
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.0.deserialize_newtype_struct(name, visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.value()?.deserialize_enum(name, variants, visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        bool i128 u128 f32 f64 char str string bytes byte_buf unit unit_struct tuple tuple_struct identifier
    }
}

impl<'de> IntoDeserializer<'de, Error> for Lenient<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// Splits an object into its keys and values, in order, and reads neither.
struct Fields;

impl<'de> Visitor<'de> for Fields {
    type Value = Vec<(Lenient<'de>, Lenient<'de>)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        let mut fields = Vec::new();
        while let Some((key, value)) = object.next_entry()? {
            fields.push((Lenient(key), Lenient(value)));
        }
        Ok(fields)
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU32;

    use serde::Deserialize;
    use serde_json::json;

    use super::*;
    use crate::json::parse;

    #[derive(Debug, Deserialize)]
    struct Order<'a> {
        sizes: Vec<u64>,
        seconds: Option<NonZeroU32>,
        note: Option<Value>,
        #[serde(borrow)]
        data: Option<&'a RawValue>,
    }

    #[test]
    fn a_whole_number_is_an_integer_however_it_is_written() {
        let text = r#"{"sizes": [1.0, 1e3, 2.5E+1, -0.0, 18446744073709551615], "seconds": 6e1}"#;
        let order: Order = parse(text).unwrap();
        assert_eq!((order.sizes, order.seconds), (vec![1, 1000, 25, 0, u64::MAX], NonZeroU32::new(60)));
    }

    #[test]
    fn only_what_the_type_cannot_hold_is_changed() {
        let text = r#"{"s\u0069zes": [1.0], "\ud83c": 1e999, "seconds": null, "note": {"\udf0a": [1.0, "a\ud83c"]},
                       "data": [1.0, "\ud83c"]}"#;
        let order: Order = parse(text).unwrap();
        assert_eq!(order.note, Some(json!({ "\u{fffd}": [1.0, "a\u{fffd}"] })));
        assert_eq!(order.data.unwrap().get(), r#"[1.0, "\ud83c"]"#);
    }

    #[test]
    fn a_number_that_does_not_fit_is_refused_with_the_reason() {
        for (field, said) in [
            (r#""seconds": 1.5"#, "`seconds`: must be a whole number, not 1.5"),
            (r#""seconds": 0.0"#, "`seconds`: must not be 0"),
            (r#""seconds": -1"#, "`seconds`: must not be below 0"),
            (r#""seconds": 4294967296"#, "`seconds`: must not be above 4294967295"),
            (r#""seconds": 1e999"#, "`seconds`: must not be above 4294967295"),
            (r#""seconds": "1""#, r#"`seconds`: invalid type: "1", expected a whole number"#),
            (r#""sizes": [18446744073709551616]"#, "`sizes[0]`: must not be above 18446744073709551615"),
            (r#""note": [1e999]"#, "`note`: number out of range"),
        ] {
            assert_eq!(parse::<Order>(&format!("{{{field}}}")).unwrap_err(), said);
        }
    }

    #[test]
    fn deep_nesting_is_an_error_and_no_overflow() {
        let text = format!(r#"{{"note": {}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
        assert_eq!(parse::<Order>(&text).unwrap_err(), "`note`: recursion limit exceeded");
    }
}
