//! Unpacks gzip, and stops at what can only be a bomb.

use std::io::{self, Read, Seek};

use flate2::read::MultiGzDecoder;
use fs_err::File;

pub(crate) const MAGIC: &[u8] = b"\x1f\x8b\x08";

/// Any file may unpack to this much.
pub(crate) const ALLOWANCE: u64 = 256 << 20;
/// Each packed byte earns this many more. Logs pack about 20 to 1, and a bomb 1,000 to 1.
const RATIO: u64 = 200;

pub(crate) struct Unpacker {
    decoder: MultiGzDecoder<File>,
    allowance: u64,
    unpacked: u64,
}

impl Unpacker {
    pub fn new(file: File, allowance: u64) -> Self {
        Self {
            decoder: MultiGzDecoder::new(file),
            allowance,
            unpacked: 0,
        }
    }
}

impl Read for Unpacker {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // Judged by what was read so far and not by the file's size, so a larger bomb lasts no longer.
        if let Some(excess) = self.unpacked.checked_sub(self.allowance)
            && excess / RATIO > self.decoder.get_mut().stream_position()?
        {
            return Err(io::Error::other(format!(
                "it unpacks to over {} MiB and over {RATIO} times its size; if it is genuine, \
                 unpack it yourself",
                self.allowance >> 20
            )));
        }
        let length = self.decoder.read(buffer)?;
        self.unpacked += length as u64;
        Ok(length)
    }
}
