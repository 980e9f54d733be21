//! A packet capture at the host's network port: DNS, HTTP, the start of TLS, and other TCP.

use std::net::{Ipv4Addr, SocketAddrV4};

use anyhow::{Result, ensure};
use etherparse::PacketBuilder;
use jiff::{SignedDuration, Timestamp};

use crate::forge::action::{Action, Connect, Method, http_method};
use crate::forge::story::{Moment, Story};
use crate::forge::values::mix;

const SEGMENT: usize = 1400;
const GATEWAY_MAC: [u8; 6] = [0x00, 0x00, 0x5e, 0x00, 0x53, 0x01];
const HOST_MAC: [u8; 6] = [0x00, 0x00, 0x5e, 0x00, 0x53, 0x2a];

pub fn capture(story: &Story) -> Result<Vec<u8>> {
    let mut wire = Wire {
        story,
        clock: story.boot,
        frames: Vec::new(),
    };
    for moment in &story.moments {
        wire.clock = moment.time;
        wire.carry(moment)?;
    }
    wire.frames.sort_by_key(|frame| frame.0);
    // Microsecond pcap 2.4, with a snap length of 65535, on Ethernet.
    let header = [0xa1b2_c3d4_u32, 0x0004_0002, 0, 0, 65535, 1];
    let mut file = header.map(u32::to_le_bytes).concat();
    for (time, frame) in wire.frames {
        let length = frame.len() as u32;
        let header = [
            time.as_second() as u32,
            time.subsec_microsecond() as u32,
            length,
            length,
        ];
        file.extend(header.map(u32::to_le_bytes).as_flattened());
        file.extend(frame);
    }
    Ok(file)
}

struct Wire<'a> {
    story: &'a Story,
    clock: Timestamp,
    frames: Vec<(Timestamp, Vec<u8>)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Flag {
    Syn,
    SynAck,
    Ack,
    Fin,
}

impl Wire<'_> {
    fn carry(&mut self, moment: &Moment) -> Result<()> {
        let story = self.story;
        let client = |address| SocketAddrV4::new(address, moment.client_port());
        let served = |port| SocketAddrV4::new(story.address, port);
        let (ends, messages) = match &moment.action {
            Action::Lookup(lookup) => return self.dns(moment, &lookup.name, &lookup.answer),
            Action::Connect(connect) => {
                if let Some(domain) = &connect.domain {
                    self.dns(moment, domain, &connect.ip.to_string())?;
                }
                let server = SocketAddrV4::new(connect.ip, connect.port());
                ([client(story.address), server], outbound(moment, connect))
            }
            Action::Request(request) => {
                let host = format!("{}.{}", story.host, story.site);
                let messages = [
                    http_request(&host, &request.uri, &request.agent, &request.body),
                    http_response(request.status, &request.page()),
                ];
                ([client(request.ip), served(80)], messages)
            }
            // The exchange is encrypted, so the wire shows neither the account nor the outcome.
            Action::Logon(logon) => {
                let (port, greeting): (_, &[u8]) = match logon.method {
                    Method::Network => (445, b""),
                    Method::Rdp => (3389, b""),
                    Method::Password | Method::Publickey => (22, b"SSH-2.0-OpenSSH_9.2p1\r\n"),
                };
                (
                    [client(logon.ip), served(port)],
                    [greeting.to_vec(), greeting.to_vec()],
                )
            }
            _ => return Ok(()),
        };
        self.tcp(moment, ends, messages)
    }

    fn macs(&self, from: SocketAddrV4) -> ([u8; 6], [u8; 6]) {
        match *from.ip() == self.story.address {
            true => (HOST_MAC, GATEWAY_MAC),
            false => (GATEWAY_MAC, HOST_MAC),
        }
    }

    fn push(&mut self, frame: Vec<u8>) {
        self.clock += SignedDuration::from_micros(900 + frame.len() as i64 * 3);
        self.frames.push((self.clock, frame));
    }

    fn dns(&mut self, moment: &Moment, name: &str, answer: &str) -> Result<()> {
        let (kind, data) = match answer.parse::<Ipv4Addr>() {
            Ok(address) => (1, address.octets().to_vec()),
            Err(_) => (16, counted(answer.as_bytes().chunks(255))),
        };
        ensure!(
            name.len() < 254 && name.split('.').all(|label| (1..64).contains(&label.len())),
            "`{name}` is no DNS name: a label has 1 to 63 bytes"
        );
        let words = |words: &[u16]| words.iter().flat_map(|word| word.to_be_bytes()).collect();
        let id = (moment.dice >> 16) as u16;
        let labels = counted(name.split('.').map(str::as_bytes).chain([&[][..]]));
        let question = [labels, words(&[kind, 1])].concat();
        let query = [words(&[id, 0x0100, 1, 0, 0, 0]), question.clone()].concat();
        let record = words(&[0xc00c, kind, 1, 0, 300, data.len() as u16]);
        let response = [words(&[id, 0x8180, 1, 1, 0, 0]), question, record, data].concat();
        let client = SocketAddrV4::new(self.story.address, moment.client_port() ^ 0x155);
        let server = SocketAddrV4::new(self.story.resolver, 53);
        for (from, to, payload) in [(client, server, query), (server, client, response)] {
            let (source, destination) = self.macs(from);
            let mut frame = Vec::new();
            PacketBuilder::ethernet2(source, destination)
                .ipv4(from.ip().octets(), to.ip().octets(), 64)
                .udp(from.port(), to.port())
                .write(&mut frame, &payload)?;
            self.push(frame);
        }
        Ok(())
    }

    /// A whole connection: the handshake, the client's message, the server's, and the close.
    fn tcp(
        &mut self,
        moment: &Moment,
        ends: [SocketAddrV4; 2],
        messages: [Vec<u8>; 2],
    ) -> Result<()> {
        let bare = |side, flag| (side, flag, &[][..]);
        let mut segments = vec![
            bare(0, Flag::Syn),
            bare(1, Flag::SynAck),
            bare(0, Flag::Ack),
        ];
        for (side, message) in messages.iter().enumerate() {
            segments.extend(message.chunks(SEGMENT).map(|data| (side, Flag::Ack, data)));
        }
        segments.extend([bare(0, Flag::Fin), bare(1, Flag::Fin), bare(0, Flag::Ack)]);
        let mut next = [0, 1].map(|side| mix(moment.dice, side) as u32);
        for (side, flag, data) in segments {
            let (from, to) = (ends[side], ends[1 - side]);
            let (source, destination) = self.macs(from);
            let packet = PacketBuilder::ethernet2(source, destination)
                .ipv4(from.ip().octets(), to.ip().octets(), 64)
                .tcp(from.port(), to.port(), next[side], 64240);
            let packet = match flag {
                Flag::Syn => packet.syn(),
                Flag::SynAck => packet.syn().ack(next[1 - side]),
                Flag::Ack => packet.ack(next[1 - side]),
                Flag::Fin => packet.fin().ack(next[1 - side]),
            };
            let mut frame = Vec::new();
            packet.write(&mut frame, data)?;
            self.push(frame);
            next[side] = next[side].wrapping_add(data.len() as u32 + u32::from(flag != Flag::Ack));
        }
        Ok(())
    }
}

fn outbound(moment: &Moment, connect: &Connect) -> [Vec<u8>; 2] {
    let Connect {
        agent, body, reply, ..
    } = connect;
    match (&connect.uri, connect.port()) {
        (Some(uri), port) => {
            let host = match port {
                80 => connect.peer(),
                _ => format!("{}:{port}", connect.peer()),
            };
            [
                http_request(&host, uri, agent, body),
                http_response(200, reply),
            ]
        }
        (None, 443) => [
            client_hello(moment.dice, connect.domain.as_deref()),
            Vec::new(),
        ],
        (None, _) => [body.clone().into_bytes(), reply.clone().into_bytes()],
    }
}

fn http_request(host: &str, uri: &str, agent: &str, body: &str) -> Vec<u8> {
    let mut head = format!("{} {uri} HTTP/1.1\r\nHost: {host}\r\n", http_method(body));
    if !agent.is_empty() {
        head += &format!("User-Agent: {agent}\r\n");
    }
    if !body.is_empty() {
        head += &format!(
            "Content-Type: text/plain\r\nContent-Length: {}\r\n",
            body.len()
        );
    }
    format!("{head}Connection: close\r\n\r\n{body}").into_bytes()
}

fn http_response(status: u16, body: &str) -> Vec<u8> {
    // HTTP lets the reason phrase be empty.
    let reason = if status == 200 { "OK" } else { "" };
    let headers = format!("Content-Type: text/plain\r\nContent-Length: {}", body.len());
    format!("HTTP/1.1 {status} {reason}\r\n{headers}\r\n\r\n{body}").into_bytes()
}

fn client_hello(dice: u64, server_name: Option<&str>) -> Vec<u8> {
    let sized =
        |head: &[u8], body: &[u8]| [head, &(body.len() as u16).to_be_bytes(), body].concat();
    let extensions = server_name.map_or(Vec::new(), |name| {
        sized(&[0, 0], &sized(&[], &sized(&[0], name.as_bytes())))
    });
    let random = [2, 3, 4, 5].map(|salt| mix(dice, salt).to_be_bytes());
    // No session, two ECDHE suites, and no compression.
    let offer = [0, 0, 4, 0xc0, 0x2f, 0xc0, 0x30, 1, 0];
    let hello = [&[3, 3], random.as_flattened(), &sized(&offer, &extensions)].concat();
    sized(&[22, 3, 1], &sized(&[1, 0], &hello))
}

/// Each part after a byte that gives its length.
fn counted<'a>(parts: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
    parts
        .flat_map(|part| [&[part.len() as u8], part].concat())
        .collect()
}
