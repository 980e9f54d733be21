"""Makes large forensic artifacts out of small real ones."""

import struct
import zlib
from pathlib import Path

CHUNK, HEADER, ENTRY = 65536, 4096, 1024


def longer_log(sample: Path, target: Path, times: int) -> None:
    """A real log with its chunks repeated, under a header that counts them."""
    data = sample.read_bytes()
    header = bytearray(data[:HEADER])
    (chunks,) = struct.unpack_from("<H", header, 42)
    struct.pack_into("<Q", header, 16, chunks * times - 1)
    struct.pack_into("<H", header, 42, chunks * times)
    struct.pack_into("<I", header, 124, zlib.crc32(header[:120]))
    with target.open("wb") as file:
        file.write(header)
        for _ in range(times):
            file.write(data[HEADER : HEADER + chunks * CHUNK])


def longer_table(sample: Path, target: Path, entries: int) -> None:
    """A real MFT with its file entries repeated under new numbers."""
    data = sample.read_bytes()
    files = [data[at : at + ENTRY] for at in range(64 * ENTRY, len(data), ENTRY)]
    files = [entry for entry in files if entry.startswith(b"FILE") and entry[22] == 1]
    with target.open("wb") as file:
        file.write(data)
        for number in range(len(data) // ENTRY, entries):
            entry = files[number % len(files)]
            file.write(entry[:44] + struct.pack("<I", number) + entry[48:])
