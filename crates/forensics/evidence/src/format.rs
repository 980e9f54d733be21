//! Tells formats apart by their first bytes. Only memory images, which have no header, need a name.

use std::io::Read;

use serde::{Deserialize, Serialize};

use crate::bytes::Bytes;
use crate::formats::{audit, fat, json, logs, timeline};
use crate::{gzip, lines};

/// How much of a file detection looks at.
pub(crate) const HEAD: usize = 8192;

/// How much data of one container is searched or hashed. Holes in a sparse image do not count.
pub(crate) const CONTAINER_LIMIT: u64 = 4 << 30;

/// A binary file of no known format that is larger than this is taken for an image.
const LARGEST_PLAIN_BINARY: u64 = 256 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Evtx,
    #[serde(rename = "jsonl")]
    JsonLines,
    /// A JSON array, or indented objects.
    Json,
    Volatility,
    /// `auth.log`, or any other file of syslog lines.
    AuthLog,
    /// The log of Linux's auditd.
    AuditLog,
    AccessLog,
    Pcap,
    PlasoCsv,
    Bodyfile,
    Prefetch,
    Mft,
    Hive,
    FatImage,
    /// A disk image, memory image or archive whose content we cannot decode.
    Container,
    Text,
    Binary,
}

impl Format {
    pub fn name(self) -> &'static str {
        match self {
            Self::Evtx => "evtx",
            Self::JsonLines => "jsonl",
            Self::Json => "json",
            Self::Volatility => "volatility",
            Self::AuthLog => "auth_log",
            Self::AuditLog => "audit_log",
            Self::AccessLog => "access_log",
            Self::Pcap => "pcap",
            Self::PlasoCsv => "plaso_csv",
            Self::Bodyfile => "bodyfile",
            Self::Prefetch => "prefetch",
            Self::Mft => "mft",
            Self::Hive => "hive",
            Self::FatImage => "fat_image",
            Self::Container => "container",
            Self::Text => "text",
            Self::Binary => "binary",
        }
    }

    /// The format of a file with this name and size, whose content starts with `head`.
    pub fn detect(name: &str, size: u64, head: &[u8]) -> Self {
        if let Some(format) = by_magic(size, head) {
            return format;
        }
        let mut decoded = Vec::new();
        // Reading from memory cannot fail.
        let _ = lines::decode(head).read_to_end(&mut decoded);
        if is_text(&decoded) {
            by_text(&String::from_utf8_lossy(&decoded))
        } else if size > LARGEST_PLAIN_BINARY || has_image_extension(name) || is_disk(head) {
            Self::Container
        } else {
            Self::Binary
        }
    }
}

const CONTAINER_MAGIC: &[(usize, &[u8])] = &[
    (0, b"EVF\t\r\n\xff\0"),
    (0, b"EVF2\r\n\x81\0"),
    (0, b"LVF\t\r\n\xff\0"),
    (0, b"AFF10\r\n\0"),
    (0, b"ADSEGMENTEDFILE"),
    (0, b"QFI\xfb"),
    (0, b"KDMV"),
    (0, b"vhdxfile"),
    (0, b"conectix"),
    (64, b"\x7f\x10\xda\xbe"),
    (0, b"PAGEDU"),
    (0, b"MDMP\x93\xa7"),
    (0, b"EMiL"),
    // One layer of gzip has been undone by now, and a second is not.
    (0, gzip::MAGIC),
    (0, b"PK\x03\x04"),
    (0, b"7z\xbc\xaf\x27\x1c"),
    (0, b"Rar!\x1a\x07"),
    (0, b"\xfd7zXZ\0"),
    (0, b"\x28\xb5\x2f\xfd"),
    (4, b"1AY&SY"),
    (257, b"ustar\0"),
    (257, b"ustar  \0"),
];

const PCAP_MAGIC: [u32; 2] = [0xa1b2_c3d4, 0xa1b2_3c4d];

fn by_magic(size: u64, head: &[u8]) -> Option<Format> {
    let magic = head.u32_at(0)?;
    let is_pcapng =
        magic == 0x0a0d_0d0a && matches!(head.u32_at(8), Some(0x1a2b_3c4d | 0x4d3c_2b1a));
    Some(if head.starts_with(b"ElfFile\0") {
        Format::Evtx
    } else if head.starts_with(b"regf") && head.u32_at(20) == Some(1) {
        Format::Hive
    } else if head.starts_with(b"FILE0\0") || head.starts_with(b"FILE*\0") {
        Format::Mft
    } else if head.has_at(1, b"\0\0\0SCCA")
        || head.starts_with(b"MAM\x04")
        || head.starts_with(b"MAM\x84")
    {
        Format::Prefetch
    } else if is_pcapng || PCAP_MAGIC.contains(&magic) || PCAP_MAGIC.contains(&magic.swap_bytes()) {
        Format::Pcap
    } else if size <= fat::LARGEST_IMAGE && fat::volume_offset(head).is_some() {
        Format::FatImage
    } else if CONTAINER_MAGIC
        .iter()
        .any(|(at, magic)| head.has_at(*at, magic))
    {
        Format::Container
    } else {
        return None;
    })
}

/// A boot sector or partition table, or the superblock of ext2, ext3 or ext4.
fn is_disk(head: &[u8]) -> bool {
    head.has_at(510, b"\x55\xaa") || head.has_at(1080, b"\x53\xef")
}

fn has_image_extension(name: &str) -> bool {
    const EXTENSIONS: &str =
        "001 aff4 core dd dmg dmp e01 img iso lime mem raw vhd vmdk vmem vmsn vmss";
    let name = name.to_ascii_lowercase();
    let name = name.trim_end_matches(".gz");
    let extension = name.rsplit_once('.').map(|(_, extension)| extension);
    EXTENSIONS.split(' ').any(|known| extension == Some(known))
        || ["hiberfil.sys", "pagefile.sys", "swapfile.sys"]
            .iter()
            .any(|known| name.ends_with(known))
}

/// Logs hold the odd control character, so a few do not make a file binary.
fn is_text(bytes: &[u8]) -> bool {
    let is_control = |byte: &&u8| matches!(byte, 0..=8 | 14..=26 | 28..=31);
    bytes.iter().filter(is_control).count() * 50 <= bytes.len()
}

/// RTF and many configuration files start with a brace too.
fn starts_object(text: &str) -> bool {
    let inside = text.strip_prefix('{').map(str::trim_start);
    inside.is_some_and(|inside| inside.starts_with(['"', '}']))
}

fn by_text(text: &str) -> Format {
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let first = lines.clone().next().unwrap_or_default();
    let after_bracket = text.trim_start().strip_prefix('[').map(str::trim_start);
    let is_array = after_bracket.is_some_and(starts_object) || json::wrapper(text).is_some();
    if is_array || starts_object(text.trim_start()) || first == "Record 1" {
        let is_one_a_line = lines.any(|line| line.starts_with('{') && line.ends_with('}'));
        return if text.contains("\"__children\"") || text.contains("\"File output\"") {
            Format::Volatility
        } else if !is_array && first != "{" && (is_one_a_line || !text.contains('\n')) {
            Format::JsonLines
        } else {
            Format::Json
        };
    }
    if timeline::is_plaso_header(first) {
        return Format::PlasoCsv;
    }
    // A log that was carved or rotated can start in the middle of a line.
    let recognise = |line: &str| match line {
        _ if logs::is_syslog(line) => Some(Format::AuthLog),
        _ if audit::is_audit(line) => Some(Format::AuditLog),
        _ if logs::is_access(line) => Some(Format::AccessLog),
        _ if timeline::is_body(line) => Some(Format::Bodyfile),
        _ if line.starts_with("{\"") && line.ends_with('}') => Some(Format::JsonLines),
        _ => None,
    };
    lines.take(2).find_map(recognise).unwrap_or(Format::Text)
}
