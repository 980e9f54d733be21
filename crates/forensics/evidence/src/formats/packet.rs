//! What one captured frame says: its endpoints, and any DNS, HTTP or TLS message that starts in it.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use etherparse::{EtherType, LaxNetSlice, LaxSlicedPacket, LinkSlice, TransportSlice};
use pcap_parser::Linktype;
use pcap_parser::data::{PacketData, get_packetdata};
use simple_dns::PacketFlag;
use simple_dns::rdata::RData;

use super::pcap::{Endpoints, Message, Protocol};

pub(super) struct Packet<'a> {
    pub endpoints: Endpoints,
    /// Source and destination.
    pub macs: Option<[[u8; 6]; 2]>,
    payload: &'a [u8],
}

impl<'a> Packet<'a> {
    /// `None` for a frame that carries no IP packet.
    pub fn parse(frame: &'a [u8], link: Linktype) -> Option<Self> {
        let sliced = match get_packetdata(frame, link, frame.len())? {
            PacketData::L2(bytes) => LaxSlicedPacket::from_ethernet(bytes).ok()?,
            PacketData::L3(kind, bytes) => LaxSlicedPacket::from_ether_type(EtherType(kind), bytes),
            _ => return None,
        };
        let (src_ip, dst_ip): (IpAddr, IpAddr) = match &sliced.net? {
            LaxNetSlice::Ipv4(ip) => (
                ip.header().source_addr().into(),
                ip.header().destination_addr().into(),
            ),
            LaxNetSlice::Ipv6(ip) => (
                ip.header().source_addr().into(),
                ip.header().destination_addr().into(),
            ),
            _ => return None,
        };
        let (protocol, src_port, dst_port, payload) = match &sliced.transport {
            Some(TransportSlice::Tcp(tcp)) => (
                Protocol::Tcp,
                tcp.source_port(),
                tcp.destination_port(),
                tcp.payload(),
            ),
            Some(TransportSlice::Udp(udp)) => (
                Protocol::Udp,
                udp.source_port(),
                udp.destination_port(),
                udp.payload(),
            ),
            Some(TransportSlice::Icmpv4(_) | TransportSlice::Icmpv6(_)) => {
                (Protocol::Icmp, 0, 0, &[][..])
            }
            _ => (Protocol::Other, 0, 0, &[][..]),
        };
        let macs = match &sliced.link {
            Some(LinkSlice::Ethernet2(ethernet)) => {
                Some([ethernet.source(), ethernet.destination()])
            }
            _ => None,
        };
        let endpoints = Endpoints {
            protocol,
            src_ip,
            src_port,
            dst_ip,
            dst_port,
        };
        Some(Self {
            endpoints,
            macs,
            payload,
        })
    }

    pub fn message(&self) -> Option<Message> {
        let is_dns = self.endpoints.src_port == 53 || self.endpoints.dst_port == 53;
        match self.endpoints.protocol {
            Protocol::Udp if is_dns => dns(self.payload),
            // Over TCP, a message follows its length.
            Protocol::Tcp if is_dns => dns(self.payload.get(2..)?),
            Protocol::Tcp => {
                http(self.payload, self.endpoints.dst_ip).or_else(|| tls(self.payload))
            }
            _ => None,
        }
    }
}

fn dns(payload: &[u8]) -> Option<Message> {
    let packet = simple_dns::Packet::parse(payload).ok()?;
    let question = packet.questions.first()?;
    let answers = packet
        .answers
        .iter()
        .filter_map(|record| match &record.rdata {
            RData::A(a) => Some(Ipv4Addr::from(a.address).to_string()),
            RData::AAAA(aaaa) => Some(Ipv6Addr::from(aaaa.address).to_string()),
            RData::CNAME(name) => Some(name.0.to_string()),
            RData::PTR(name) => Some(name.0.to_string()),
            RData::MX(mx) => Some(mx.exchange.to_string()),
            RData::TXT(text) => String::try_from(text.clone()).ok(),
            _ => None,
        });
    Some(Message::Dns {
        query: question.qname.to_string(),
        record_type: match question.qtype {
            simple_dns::QTYPE::TYPE(kind) => format!("{kind:?}"),
            other => format!("{other:?}"),
        },
        response: packet.has_flags(PacketFlag::RESPONSE),
        answer: answers.collect(),
    })
}

/// Streams are not reassembled: a request keeps the headers that its first segment holds.
fn http(payload: &[u8], server: IpAddr) -> Option<Message> {
    if !payload.first()?.is_ascii_uppercase() {
        return None;
    }
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut request = httparse::Request::new(&mut headers);
    let body = match request.parse(payload).ok()? {
        httparse::Status::Complete(start) => &payload[start..],
        httparse::Status::Partial => &[],
    };
    let (method, uri, _) = (request.method?, request.path?, request.version?);
    let header = |name: &str| {
        let found = request
            .headers
            .iter()
            .find(|header| header.name.eq_ignore_ascii_case(name));
        found.map(|header| String::from_utf8_lossy(header.value).into_owned())
    };
    let host = header("host").unwrap_or_else(|| server.to_string());
    Some(Message::Http {
        method: method.to_owned(),
        // A request to a proxy names the whole URL.
        url: if uri.starts_with('/') {
            format!("http://{host}{uri}")
        } else {
            uri.to_owned()
        },
        host,
        uri: uri.to_owned(),
        user_agent: header("user-agent"),
        referer: header("referer"),
        body: (!body.is_empty())
            .then(|| String::from_utf8_lossy(&body[..body.len().min(1024)]).into_owned()),
    })
}

/// The server name of a ClientHello (RFC 8446 section 4.1.2, RFC 6066 section 3).
fn tls(payload: &[u8]) -> Option<Message> {
    let [0x16, 3, _, _, _, 1, ..] = payload else {
        return None;
    };
    // Past the two headers, the version and the random bytes.
    let mut rest = payload.get(43..)?;
    // The session id, the cipher suites and the compression methods.
    for width in [1, 2, 1] {
        take_vector(&mut rest, width)?;
    }
    rest = rest.get(2..)?;
    loop {
        let kind = rest.split_off(..2)?;
        let extension = take_vector(&mut rest, 2)?;
        if kind == [0, 0] {
            let name = take_vector(&mut extension.get(3..)?, 2)?;
            let server_name = String::from_utf8_lossy(name).into_owned();
            return Some(Message::Tls { server_name });
        }
    }
}

/// Takes the bytes that follow a big-endian length of `width` bytes.
fn take_vector<'a>(bytes: &mut &'a [u8], width: usize) -> Option<&'a [u8]> {
    let length = bytes.split_off(..width)?.iter();
    bytes.split_off(..length.fold(0, |sum, &byte| sum << 8 | usize::from(byte)))
}
