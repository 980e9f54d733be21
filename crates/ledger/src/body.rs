//! A row's body, and its one spelling.
//!
//! A lap of a large suite lists many thousands of runs, and a tree of JSON values takes twenty times
//! the room of their text. So no tree is built unless a caller asks for it.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::OnceLock;

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

/// The deepest nesting that `serde_json` reads back.
const MAX_DEPTH: usize = 127;

/// JSON text, which is read as a [`Value`] when it is first used as one.
#[derive(Debug, Clone)]
pub struct Body {
    pub(crate) text: Box<RawValue>,
    value: OnceLock<Value>,
}

impl From<Box<RawValue>> for Body {
    fn from(text: Box<RawValue>) -> Self {
        let value = OnceLock::new();
        Self { text, value }
    }
}

impl Deref for Body {
    type Target = Value;

    fn deref(&self) -> &Value {
        self.value
            .get_or_init(|| serde_json::from_str(self.text.get()).unwrap_or_default())
    }
}

impl PartialEq for Body {
    fn eq(&self, other: &Self) -> bool {
        self.text.get() == other.text.get()
    }
}

impl Serialize for Body {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (**self).serialize(serializer)
    }
}

/// Why a body has no canonical form.
#[derive(Debug, thiserror::Error)]
pub enum Flaw {
    #[error(
        "body{0} is not an integer, and a fraction has no one spelling; scale it, as dollars are to micro-dollars"
    )]
    Fraction(String),
    #[error("the body has more than {MAX_DEPTH} levels; nest it less deeply")]
    TooDeep,
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}

impl Flaw {
    fn within(self, step: String) -> Self {
        match self {
            Self::Fraction(path) => Self::Fraction(step + &path),
            other => other,
        }
    }
}

/// The same JSON with sorted keys and no white space.
pub fn canonical(json: &RawValue) -> Result<Vec<u8>, Flaw> {
    let mut bytes = Vec::with_capacity(json.get().len());
    write(json.get(), 0, &mut bytes)?;
    Ok(bytes)
}

fn write(json: &str, depth: usize, bytes: &mut Vec<u8>) -> Result<(), Flaw> {
    let close = |bytes: &mut Vec<u8>, bracket| {
        bytes.pop_if(|last| *last == b',');
        bytes.push(bracket);
    };
    match json.bytes().next() {
        Some(b'[' | b'{') if depth == MAX_DEPTH => return Err(Flaw::TooDeep),
        Some(b'[') => {
            bytes.push(b'[');
            let items: Vec<&RawValue> = serde_json::from_str(json)?;
            for (place, item) in items.into_iter().enumerate() {
                write(item.get(), depth + 1, bytes)
                    .map_err(|it| it.within(format!("[{place}]")))?;
                bytes.push(b',');
            }
            close(bytes, b']');
        }
        Some(b'{') => {
            bytes.push(b'{');
            for (name, field) in serde_json::from_str::<BTreeMap<String, &RawValue>>(json)? {
                serde_json::to_writer(&mut *bytes, &name)?;
                bytes.push(b':');
                write(field.get(), depth + 1, bytes).map_err(|it| it.within(format!(".{name}")))?;
                bytes.push(b',');
            }
            close(bytes, b'}');
        }
        _ => match serde_json::from_str::<Value>(json)? {
            plain if plain.is_f64() => return Err(Flaw::Fraction(String::new())),
            plain => serde_json::to_writer(bytes, &plain)?,
        },
    }
    Ok(())
}
