//! Packet captures, pcap and pcapng: flows, DNS, HTTP requests and TLS server names.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::net::IpAddr;

use jiff::Timestamp;
use pcap_parser::traits::{PcapNGPacketBlock, PcapReaderIterator};
use pcap_parser::{Block, Linktype, PcapBlockOwned, PcapError};
use serde::Serialize;

use super::flatten::typed_events;
use super::packet::Packet;
use crate::problem::records;
use crate::{At, Event, EvidenceFile, Problem, Records};

/// When this many flows are open they are all given out, so that memory stays bounded.
const MOST_FLOWS: usize = 100_000;
const LARGEST_BLOCK: usize = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    Tcp,
    Udp,
    Icmp,
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
pub struct Endpoints {
    pub protocol: Protocol,
    pub src_ip: IpAddr,
    pub src_port: u16,
    pub dst_ip: IpAddr,
    pub dst_port: u16,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Traffic {
    /// The time of the packet, or of a flow's first one.
    pub time: Option<Timestamp>,
    /// The number of that packet, from 1, as Wireshark counts.
    pub packet: u64,
    #[serde(flatten)]
    pub endpoints: Endpoints,
    #[serde(flatten)]
    pub message: Message,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Message {
    /// Both directions of a conversation. Its source is whoever sent the first packet.
    Flow(Flow),
    Dns {
        query: String,
        record_type: String,
        response: bool,
        answer: Vec<String>,
    },
    Http {
        #[serde(rename = "cs-method")]
        method: String,
        #[serde(rename = "cs-host")]
        host: String,
        #[serde(rename = "cs-uri")]
        uri: String,
        url: String,
        #[serde(rename = "cs-user-agent")]
        user_agent: Option<String>,
        #[serde(rename = "cs-referer")]
        referer: Option<String>,
        /// The first kilobyte.
        body: Option<String>,
    },
    Tls {
        server_name: String,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Flow {
    pub packets: u64,
    /// The length of the frames on the wire.
    pub bytes: u64,
    /// The part of `packets` and of `bytes` that the source sent.
    pub packets_sent: u64,
    pub bytes_sent: u64,
    pub last: Option<Timestamp>,
    pub src_mac: Option<String>,
    pub dst_mac: Option<String>,
}

/// A capture's totals. The maps count packets, queries and requests.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Summary {
    /// All frames, whether or not they carry IP.
    pub packets: u64,
    pub first: Option<Timestamp>,
    pub last: Option<Timestamp>,
    pub flows: u64,
    pub protocols: BTreeMap<Protocol, u64>,
    pub sources: BTreeMap<IpAddr, u64>,
    pub dns_queries: BTreeMap<String, u64>,
    pub http_hosts: BTreeMap<String, u64>,
    pub tls_server_names: BTreeMap<String, u64>,
}

/// Messages in the order of capture, and then the flows.
pub fn traffic(file: &EvidenceFile) -> Records<Traffic> {
    records(Capture::open(file))
}

pub(crate) fn events(file: &EvidenceFile) -> Records<Event> {
    typed_events(file, traffic(file), |traffic| traffic.time)
}

/// The records of [`traffic`], counted as they pass.
pub struct Survey {
    capture: Capture,
    summary: Summary,
}

impl Survey {
    pub fn open(file: &EvidenceFile) -> Result<Self, Problem> {
        Ok(Self {
            capture: Capture::open(file)?,
            summary: Summary::default(),
        })
    }

    /// The totals of the whole capture. Records that were not yet taken are counted and dropped.
    pub fn summary(mut self) -> Summary {
        self.by_ref().for_each(drop);
        let tally = self.capture.tally;
        Summary {
            packets: tally.packets,
            first: tally.first,
            last: tally.last,
            ..self.summary
        }
    }
}

impl Iterator for Survey {
    type Item = Result<Traffic, Problem>;

    fn next(&mut self) -> Option<Self::Item> {
        let record = self.capture.next()?;
        Some(record.inspect(|traffic| self.summary.count(traffic)))
    }
}

impl Summary {
    fn count(&mut self, traffic: &Traffic) {
        let endpoints = traffic.endpoints;
        match &traffic.message {
            Message::Flow(flow) => {
                self.flows += 1;
                *self.protocols.entry(endpoints.protocol).or_default() += flow.packets;
                *self.sources.entry(endpoints.src_ip).or_default() += flow.packets_sent;
                if flow.packets > flow.packets_sent {
                    *self.sources.entry(endpoints.dst_ip).or_default() +=
                        flow.packets - flow.packets_sent;
                }
            }
            Message::Dns { response: true, .. } => {}
            Message::Dns { query, .. } => *self.dns_queries.entry(query.clone()).or_default() += 1,
            Message::Http { host, .. } => *self.http_hosts.entry(host.clone()).or_default() += 1,
            Message::Tls { server_name } => {
                *self
                    .tls_server_names
                    .entry(server_name.clone())
                    .or_default() += 1
            }
        }
    }
}

struct Capture {
    file: EvidenceFile,
    /// `None` once the file has ended.
    reader: Option<Box<dyn PcapReaderIterator + Send>>,
    tally: Tally,
}

impl Capture {
    fn open(file: &EvidenceFile) -> Result<Self, Problem> {
        let reader = pcap_parser::create_reader(LARGEST_BLOCK, file.reader()?).map_err(
            |error| match error {
                PcapError::Incomplete(_) => file.cut(file.size, "the header is incomplete"),
                _ => file.unreadable("not a pcap or pcapng file"),
            },
        )?;
        Ok(Self {
            file: file.clone(),
            reader: Some(reader),
            tally: Tally::default(),
        })
    }

    /// Reads one block. A capture has no marks to find the next block by, so an error ends it.
    fn advance(&mut self) -> Option<()> {
        let reader = self.reader.as_mut()?;
        let offset = reader.consumed() as u64;
        let read = reader
            .next()
            .map_err(|error| error.to_owned_vec())
            .map(|(length, block)| {
                self.tally.block(&block);
                length
            });
        let problem = match read {
            Ok(length) => {
                reader.consume(length);
                return Some(());
            }
            Err(PcapError::Incomplete(_)) if reader.refill().is_ok() => return Some(()),
            Err(PcapError::Eof) => None,
            Err(PcapError::UnexpectedEof | PcapError::Incomplete(_)) => {
                Some(self.file.cut(offset, "the last packet is incomplete"))
            }
            Err(_) => Some(self.file.damaged(
                At::Offset(offset),
                "no packet starts here, and the rest is lost",
            )),
        };
        self.reader = None;
        self.tally.close_flows();
        self.tally.ready.extend(problem.map(Err));
        Some(())
    }
}

impl Iterator for Capture {
    type Item = Result<Traffic, Problem>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.tally.ready.is_empty() {
            self.advance()?;
        }
        self.tally.ready.pop_front()
    }
}

#[derive(Clone, Copy)]
struct Interface {
    link: Linktype,
    ticks_a_second: u64,
    offset_seconds: i64,
}

impl Interface {
    fn time(self, seconds: u64, ticks: u64) -> Option<Timestamp> {
        let seconds = i64::try_from(seconds.checked_add(ticks / self.ticks_a_second)?).ok()?;
        let nanoseconds = u128::from(ticks % self.ticks_a_second) * 1_000_000_000
            / u128::from(self.ticks_a_second);
        Timestamp::new(
            seconds.checked_add(self.offset_seconds)?,
            nanoseconds as i32,
        )
        .ok()
    }
}

#[derive(Default)]
struct Tally {
    interfaces: Vec<Interface>,
    packets: u64,
    first: Option<Timestamp>,
    last: Option<Timestamp>,
    flows: HashMap<Endpoints, Traffic>,
    ready: VecDeque<Result<Traffic, Problem>>,
}

impl Tally {
    fn block(&mut self, block: &PcapBlockOwned<'_>) {
        match block {
            PcapBlockOwned::LegacyHeader(header) => self.interfaces.push(Interface {
                link: header.network,
                ticks_a_second: if header.is_nanosecond_precision() {
                    1_000_000_000
                } else {
                    1_000_000
                },
                offset_seconds: 0,
            }),
            PcapBlockOwned::NG(Block::SectionHeader(_)) => self.interfaces.clear(),
            PcapBlockOwned::NG(Block::InterfaceDescription(interface)) => {
                self.interfaces.push(Interface {
                    link: interface.linktype,
                    ticks_a_second: interface.ts_resolution().unwrap_or(1_000_000).max(1),
                    offset_seconds: interface.ts_offset(),
                })
            }
            PcapBlockOwned::Legacy(frame) => {
                let time = (frame.ts_sec.into(), frame.ts_usec.into());
                self.frame(0, Some(time), frame.data, frame.origlen);
            }
            PcapBlockOwned::NG(Block::EnhancedPacket(frame)) => {
                let ticks = u64::from(frame.ts_high) << 32 | u64::from(frame.ts_low);
                self.frame(
                    frame.if_id,
                    Some((0, ticks)),
                    frame.packet_data(),
                    frame.origlen,
                );
            }
            PcapBlockOwned::NG(Block::SimplePacket(frame)) => {
                self.frame(0, None, frame.packet_data(), frame.origlen);
            }
            PcapBlockOwned::NG(_) => {}
        }
    }

    /// `time` is whole seconds, and ticks of the interface's clock.
    fn frame(&mut self, interface: u32, time: Option<(u64, u64)>, bytes: &[u8], length: u32) {
        self.packets += 1;
        let Some(&interface) = self.interfaces.get(interface as usize) else {
            return;
        };
        let time = time.and_then(|(seconds, ticks)| interface.time(seconds, ticks));
        self.first = self.first.into_iter().chain(time).min();
        self.last = self.last.max(time);
        let Some(packet) = Packet::parse(bytes, interface.link) else {
            return;
        };
        let (endpoints, number) = (packet.endpoints, self.packets);
        let traffic = |message| Traffic {
            time,
            packet: number,
            endpoints,
            message,
        };
        self.ready.extend(packet.message().map(traffic).map(Ok));

        let reversed = Endpoints {
            src_ip: endpoints.dst_ip,
            src_port: endpoints.dst_port,
            dst_ip: endpoints.src_ip,
            dst_port: endpoints.src_port,
            ..endpoints
        };
        let key = if self.flows.contains_key(&reversed) {
            reversed
        } else {
            endpoints
        };
        let open = self.flows.entry(key).or_insert_with(|| {
            let mac = |side: usize| {
                packet
                    .macs
                    .map(|macs| macs[side].map(|byte| format!("{byte:02x}")).join(":"))
            };
            traffic(Message::Flow(Flow {
                src_mac: mac(0),
                dst_mac: mac(1),
                ..Flow::default()
            }))
        });
        if let Message::Flow(flow) = &mut open.message {
            flow.packets += 1;
            flow.bytes += u64::from(length);
            flow.last = time;
            if key == endpoints {
                flow.packets_sent += 1;
                flow.bytes_sent += u64::from(length);
            }
        }
        if self.flows.len() >= MOST_FLOWS {
            self.close_flows();
        }
    }

    fn close_flows(&mut self) {
        let mut flows: Vec<_> = self.flows.drain().map(|(_, flow)| flow).collect();
        flows.sort_by_key(|flow| flow.packet);
        self.ready.extend(flows.into_iter().map(Ok));
    }
}
