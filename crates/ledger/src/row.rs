//! One line of the ledger, and its signature.
//!
//! Keys are sorted and there is no white space, so a line is `{"body":...` and then a short trailer
//! of fixed fields. The chain can be followed by trailers and hashes alone, without parsing bodies.

use anyhow::{Context, Result, ensure};
use ed25519_dalek::{Signature, Signer as _, SigningKey, VerifyingKey};
use jiff::Timestamp;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use suite::Digest;

use crate::body::{Body, canonical};
use crate::key;
use crate::order::Place;

pub const MAX_BYTES: u64 = 64 * suite::text::MIB;
/// The format of a row that follows one other. A ledger that was never merged has no other.
const PLAIN: u32 = 1;
/// The format of a merge row.
const MERGE: u32 = 2;
const OPENING: &[u8] = br#"{"body":"#;
const TRAILER: &[u8] = br#","kind":""#;
const MAX_TRAILER: usize = 512;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Row {
    /// Its line in the file, from 1.
    pub number: u64,
    /// The SHA-256 of that line, without its newline.
    pub hash: Digest,
    /// The row after which it was written, and for a merge row also each other branch's last.
    pub follows: Vec<u64>,
    pub kind: String,
    pub time: Timestamp,
    /// The signer's public key.
    pub signer: String,
    pub body: Body,
}

impl Row {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(self.body.text.get()).with_context(|| {
            format!(
                "row {} of the ledger is not a `{}` row that this version can read",
                self.number, self.kind
            )
        })
    }
}

/// The body of a merge row.
#[derive(Serialize, Deserialize)]
pub struct Merge {
    /// The last row of each branch but the one that `prev` names.
    pub joins: Vec<Digest>,
    /// The keys that its signer accepted.
    pub signers: Vec<String>,
    pub summary: String,
}

/// The fields after the body, in their canonical order.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trailer {
    pub kind: String,
    pub prev: Digest,
    sig: String,
    pub signer: String,
    pub time: Timestamp,
    version: u32,
}

pub struct Line<'a> {
    pub bytes: &'a [u8],
    body: &'a [u8],
    pub trailer: Trailer,
}

impl<'a> Line<'a> {
    /// Splits a line that has no newline. The error completes the words "row N ...".
    pub fn split(bytes: &'a [u8]) -> Result<Self, String> {
        if bytes.ends_with(b"\r") {
            return Err("ends in CRLF, so an editor or git's `autocrlf` has changed it".into());
        }
        let parts = bytes.strip_prefix(OPENING).and_then(|rest| {
            let window = rest.len().saturating_sub(MAX_TRAILER);
            let place = window + memchr::memmem::rfind(&rest[window..], TRAILER)?;
            let trailer = serde_json::from_slice(&[b"{", &rest[place + 1..]].concat()).ok()?;
            Some((&rest[..place], trailer))
        });
        let (body, trailer): (_, Trailer) = parts.ok_or("is not a row in canonical form")?;
        if !(PLAIN..=MERGE).contains(&trailer.version) {
            let version = trailer.version;
            return Err(format!(
                "has format {version}; this siftloop reads formats up to {MERGE}, so upgrade it"
            ));
        }
        Ok(Self {
            bytes,
            body,
            trailer,
        })
    }

    pub fn hash(&self) -> Digest {
        Digest::of(self.bytes)
    }

    pub fn body<T: DeserializeOwned>(&self) -> Result<T, String> {
        serde_json::from_slice(self.body).map_err(|_| "has a body that cannot be read".into())
    }

    pub fn is_merge(&self) -> bool {
        self.trailer.version == MERGE
    }

    pub fn merge(&self) -> Result<Option<Merge>, String> {
        self.is_merge().then(|| self.body()).transpose()
    }

    /// The hashes of the rows that it follows. A branch's first row follows none.
    pub fn parents(&self) -> Result<Vec<Digest>, String> {
        let prev = Some(self.trailer.prev).filter(|prev| *prev != Digest::default());
        let joins = self.merge()?.into_iter().flat_map(|merge| merge.joins);
        Ok(prev.into_iter().chain(joins).collect())
    }

    /// Checks that its signer signed exactly these bytes.
    pub fn check_signature(&self) -> Result<(), String> {
        let holds = || {
            let (mut public, mut signature) = ([0; 32], [0; 64]);
            hex::decode_to_slice(&self.trailer.signer, &mut public).ok()?;
            hex::decode_to_slice(&self.trailer.sig, &mut signature).ok()?;
            let signature = Signature::from_bytes(&signature);
            let unsigned = Trailer {
                sig: String::new(),
                ..self.trailer.clone()
            };
            (VerifyingKey::from_bytes(&public).ok()?)
                .verify_strict(&join(self.body, &unsigned), &signature)
                .ok()?;
            let respelt = Trailer {
                sig: hex::encode(signature.to_bytes()),
                ..unsigned
            };
            (join(self.body, &respelt) == self.bytes).then_some(())
        };
        holds().ok_or_else(|| "does not match its signature, so it was changed".into())
    }

    /// Checks that the body has one reading: no duplicate key, whoever signed it.
    pub fn check_body(&self) -> Result<(), String> {
        match canonical(&self.body::<Box<RawValue>>()?) {
            Ok(body) if body == self.body => Ok(()),
            _ => Err("has a body that is not in canonical form".into()),
        }
    }

    pub fn row(&self, place: &Place) -> Result<Row, String> {
        Ok(Row {
            number: place.number,
            hash: place.rank.1,
            follows: place.follows.clone(),
            kind: self.trailer.kind.clone(),
            time: self.trailer.time,
            signer: self.trailer.signer.clone(),
            body: self.body::<Box<RawValue>>()?.into(),
        })
    }
}

/// A signed line, without its newline. The signature covers the line with an empty `sig`.
pub fn seal(kind: &str, body: &impl Serialize, prev: Digest, key: &SigningKey) -> Result<Vec<u8>> {
    seal_as(PLAIN, kind, body, prev, key)
}

pub fn seal_merge(body: &Merge, prev: Digest, key: &SigningKey) -> Result<Vec<u8>> {
    seal_as(MERGE, "merge", body, prev, key)
}

fn seal_as(
    version: u32,
    kind: &str,
    body: &impl Serialize,
    prev: Digest,
    key: &SigningKey,
) -> Result<Vec<u8>> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-.".contains(letter);
    ensure!(
        (1..=64).contains(&kind.len()) && kind.chars().all(is_plain),
        "a row's kind is 1 to 64 letters, digits, `_`, `-` or `.`, which {kind:?} is not"
    );
    let body = canonical(&to_raw_value(body)?)?;
    let mut trailer = Trailer {
        kind: kind.to_owned(),
        prev,
        sig: String::new(),
        signer: key::public(key),
        time: Timestamp::from_millisecond(Timestamp::now().as_millisecond())?,
        version,
    };
    trailer.sig = hex::encode(key.sign(&join(&body, &trailer)).to_bytes());
    let line = join(&body, &trailer);
    ensure!(
        (line.len() as u64) < MAX_BYTES,
        "the row is over the limit of 64 MiB; record a digest of the data in its place"
    );
    Ok(line)
}

/// Whether these bytes, which no newline ends, are the start of a row whose write was cut short.
pub fn is_torn(bytes: &[u8]) -> bool {
    // After a power cut, a file can have its new length before it has its new bytes.
    let written = &bytes[..bytes
        .iter()
        .rposition(|&byte| byte != 0)
        .map_or(0, |end| end + 1)];
    let is_unfinished = |error: serde_json::Error| error.is_eof() || written.ends_with(b"-");
    written.iter().zip(OPENING).all(|(got, want)| got == want)
        && serde_json::from_slice::<IgnoredAny>(written).is_err_and(is_unfinished)
}

fn join(body: &[u8], trailer: &Trailer) -> Vec<u8> {
    let trailer = serde_json::to_vec(trailer).expect("a trailer holds only strings and a number");
    [OPENING, body, b",", &trailer[1..]].concat()
}
