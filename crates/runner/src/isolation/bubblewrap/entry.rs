//! How siftloop comes to listen on the loopback of a sandbox that has no network.
//!
//! siftloop's own binary starts first inside it. It listens on the sandbox's loopback, hands the
//! listening sockets out over its standard input, and becomes the real program. So nothing of ours
//! stays inside, and no byte is relayed twice.

use std::convert::Infallible;
use std::ffi::OsString;
use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;

use anyhow::{Context, Result};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

pub(super) const FLAG: &str = "--enter-sandbox";
/// The start of the message of a failure that is the sandbox's, as bubblewrap's own begin.
pub(super) const COMPLAINT: &str = "bwrap: ";

pub fn enter_if_asked() -> Option<String> {
    let mut arguments = std::env::args_os().skip(1);
    arguments.next().filter(|first| first == FLAG)?;
    let Err(error) = enter(arguments);
    Some(format!("{COMPLAINT}{error:#}"))
}

fn enter(mut arguments: impl Iterator<Item = OsString>) -> Result<Infallible> {
    let outside = std::io::stdin();
    let input = receive(&outside)?;
    for port in arguments
        .next()
        .unwrap_or_default()
        .to_string_lossy()
        .split(',')
    {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.parse()?));
        send(
            &outside,
            listener.with_context(|| format!("cannot open port {port} in the sandbox"))?,
        )?;
    }
    let program = arguments.next().context("no program to start")?;
    let error = std::process::Command::new(&program)
        .args(arguments)
        .stdin(input)
        .exec();
    Err(error).with_context(|| format!("cannot start {}", program.display()))
}

pub(super) fn send(socket: impl AsFd, descriptor: impl AsFd) -> Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let descriptors = [descriptor.as_fd()];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    sendmsg(
        socket,
        &[IoSlice::new(&[0])],
        &mut control,
        SendFlags::NOSIGNAL,
    )?;
    Ok(())
}

pub(super) fn receive(socket: impl AsFd) -> Result<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    recvmsg(
        socket,
        &mut [IoSliceMut::new(&mut [0])],
        &mut control,
        RecvFlags::CMSG_CLOEXEC,
    )?;
    let descriptor = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    descriptor.context("the other side of the sandbox has gone")
}
