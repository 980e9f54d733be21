//! Packet captures.

use etherparse::PacketBuilder;
use evidence::indicators::{Ioc, IocType};
use evidence::{At, Format, ProblemKind, pcap};

use crate::{assert_fields, read, write};

const CLIENT: [u8; 4] = [10, 0, 0, 5];
const SERVER: [u8; 4] = [203, 0, 113, 7];

fn frames() -> [Vec<u8>; 4] {
    let ip = |from, to| {
        PacketBuilder::ethernet2([2, 0, 0, 0, 0, 1], [2, 0, 0, 0, 0, 2]).ipv4(from, to, 64)
    };
    let question = b"\x03bad\x07example\0\0\x01\0\x01";
    let query = [b"\0\x01\x01\0\0\x01\0\0\0\0\0\0", &question[..]].concat();
    let answer = [
        b"\0\x01\x81\x80\0\x01\0\x01\0\0\0\0",
        &question[..],
        b"\xc0\x0c\0\x01\0\x01\0\0\0\x3c\0\x04\xc6\x33\x64\x09",
    ]
    .concat();
    let request = b"POST /up HTTP/1.1\r\nHost: bad.example\r\nUser-Agent: curl\r\n\r\nid=1";
    let hello = [
        &b"\x16\x03\x01\0\0\x01\0\0\0\x03\x03"[..],
        &[7; 32],
        b"\0\0\x02\x13\x01\x01\0\0\x14\0\x17\0\0\0\0\0\x0c\0\x0a\0\0\x07a.b.net",
    ]
    .concat();
    let mut frames: [Vec<u8>; 4] = Default::default();
    ip(CLIENT, SERVER)
        .udp(5000, 53)
        .write(&mut frames[0], &query)
        .unwrap();
    ip(SERVER, CLIENT)
        .udp(53, 5000)
        .write(&mut frames[1], &answer)
        .unwrap();
    ip(CLIENT, SERVER)
        .tcp(5001, 80, 1, 512)
        .write(&mut frames[2], request)
        .unwrap();
    ip(CLIENT, SERVER)
        .tcp(5002, 443, 1, 512)
        .write(&mut frames[3], &hello)
        .unwrap();
    frames
}

fn words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

pub fn classic() -> Vec<u8> {
    let mut file = words(&[0xa1b2_c3d4, 0x0004_0002, 0, 0, 65535, 1]);
    for frame in frames() {
        file.extend(words(&[
            1000,
            500_000,
            frame.len() as u32,
            frame.len() as u32,
        ]));
        file.extend(frame);
    }
    file
}

pub fn next_generation() -> Vec<u8> {
    let mut file = words(&[
        0x0a0d_0d0a,
        28,
        0x1a2b_3c4d,
        1,
        u32::MAX,
        u32::MAX,
        28,
        1,
        20,
        1,
        65535,
        20,
    ]);
    for mut frame in frames() {
        let length = frame.len() as u32;
        frame.resize(frame.len().next_multiple_of(4), 0);
        let block = 32 + frame.len() as u32;
        file.extend(
            [
                words(&[6, block, 0, 0, 1_000_500_000, length, length]),
                frame,
                words(&[block]),
            ]
            .concat(),
        );
    }
    file
}

#[test]
fn both_capture_formats_give_messages_and_then_flows() {
    let (format, events, problems) = read("capture", classic());
    assert_eq!((format, problems), (Format::Pcap, vec![]));
    assert_fields(
        &events[0],
        &[
            ("kind", "dns"),
            ("query", "bad.example"),
            ("record_type", "A"),
        ],
    );
    assert_fields(&events[1], &[("answer", "198.51.100.9")]);
    assert_fields(
        &events[2],
        &[
            ("url", "http://bad.example/up"),
            ("cs-user-agent", "curl"),
            ("body", "id=1"),
        ],
    );
    assert_fields(&events[3], &[("server_name", "a.b.net")]);
    let flow = [
        ("kind", "flow"),
        ("src_ip", "10.0.0.5"),
        ("dst_port", "53"),
        ("packets", "2"),
        ("src_mac", "02:00:00:00:00:01"),
    ];
    assert_fields(&events[4], &flow);
    assert_eq!(
        events[0].time.unwrap().to_string(),
        "1970-01-01T00:16:40.5Z"
    );
    assert_eq!(read("capture", next_generation()).1, events);
}

#[test]
fn a_cut_capture_keeps_its_whole_packets() {
    let folder = tempfile::tempdir().unwrap();
    let bytes = classic();
    let file = write(folder.path(), "capture", &bytes[..bytes.len() - 5]);
    let mut survey = pcap::Survey::open(&file).unwrap();
    let problem = survey.find_map(Result::err).unwrap();
    let summary = survey.summary();
    assert_eq!(
        (summary.packets, summary.flows, problem.kind),
        (3, 2, ProblemKind::Cut)
    );
}

#[test]
fn search_sees_what_only_the_decoded_packets_hold() {
    let folder = tempfile::tempdir().unwrap();
    let file = write(folder.path(), "capture", classic());
    let values = [
        Ioc::new(IocType::Ip, "198.51.100.9"),
        Ioc::new(IocType::Url, "http://bad.example/up"),
    ];
    let found = evidence::search(&file.path, &values, None).unwrap();
    let places = Vec::from_iter(found.places.into_iter().map(|place| place.unwrap().at));
    assert_eq!(places, [At::Record(2), At::Record(3)]);
}
