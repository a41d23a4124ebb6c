//! Checks messages that are sent to an address, which a datagram socket can do without connecting.
//!
//! The struct layouts are those of 64-bit kernels, the only ones for which there is a filter.

use std::{
    io::{self, IoSlice},
    os::fd::{AsRawFd, OwnedFd},
};

use rustix::io::Errno;
use socket2::{Domain, MsgHdr, Socket, Type};

use super::{
    BrokerState,
    caller::Caller,
    kernel::{Arguments, Reply},
    sockets::{Destination, read_address},
};

/// A stream socket sends the start of a longer message. Any other socket refuses it.
const MAX_DATA_BYTES: usize = 8 << 20;
const MAX_CONTROL_BYTES: u64 = 128 << 10;
const MAX_PARTS: u64 = 1024;
const HEADER_BYTES: u64 = 56;
const CONTROL_HEADER_BYTES: usize = 16;

/// A `msghdr`, whose addresses are in the caller's memory.
#[derive(Default)]
struct Message {
    address: Option<(u64, u64)>,
    parts: Vec<[u64; 2]>,
    control: Vec<u8>,
}

pub(super) fn send_to(
    state: &BrokerState,
    caller: &Caller,
    arguments: Arguments,
) -> io::Result<Reply> {
    let [socket, data, length, flags, address, address_length] = arguments;
    let address = Some((address, address_length)).filter(|_| address != 0);
    let message = Message { address, parts: vec![[data, length]], ..Message::default() };
    message.send(state, caller, &caller.descriptor(socket)?.into(), flags).map(Reply::Value)
}

pub(super) fn send_one(
    state: &BrokerState,
    caller: &Caller,
    [socket, header, flags, ..]: Arguments,
) -> io::Result<Reply> {
    let socket = Socket::from(caller.descriptor(socket)?);
    // Such a socket ignores the address, and no other thread can put another in its place. The
    // receiver then sees the true sender, which a browser's processes rely on.
    if socket.domain()? == Domain::UNIX
        && socket.r#type()? != Type::DGRAM
        && caller.status().number("Threads", 0)? == 1
    {
        return Ok(Reply::LeaveToKernel);
    }
    Message::read(caller, header)?.send(state, caller, &socket, flags).map(Reply::Value)
}

pub(super) fn send_many(
    state: &BrokerState,
    caller: &Caller,
    [socket, headers, count, flags, ..]: Arguments,
) -> io::Result<Reply> {
    let socket = Socket::from(caller.descriptor(socket)?);
    let count = u64::from(count as u32).min(MAX_PARTS);
    for index in 0..count {
        // Each header is followed by the number of bytes that were sent.
        let header = headers.wrapping_add(index * (HEADER_BYTES + 8));
        match Message::read(caller, header).and_then(|it| it.send(state, caller, &socket, flags)) {
            Ok(sent) => {
                caller.write(header.wrapping_add(HEADER_BYTES), &(sent as u32).to_ne_bytes())?
            }
            Err(cause) if index == 0 => return Err(cause),
            Err(_) => return Ok(Reply::Value(index as usize)),
        }
    }
    Ok(Reply::Value(count as usize))
}

impl Message {
    fn read(caller: &Caller, header: u64) -> io::Result<Self> {
        let words = |address, bytes: u64| {
            let bytes = caller.read(address, bytes as usize)?;
            io::Result::Ok(Vec::from_iter(
                bytes.as_chunks().0.iter().map(|it| u64::from_ne_bytes(*it)),
            ))
        };
        let [address, length, parts, count, control, control_length, _] =
            words(header, HEADER_BYTES)?[..]
        else {
            return Err(Errno::FAULT.into());
        };
        if count > MAX_PARTS || control_length > MAX_CONTROL_BYTES {
            return Err(Errno::MSGSIZE.into());
        }
        Ok(Self {
            address: Some((address, length)).filter(|_| address != 0 && length as u32 != 0),
            parts: words(parts, count * 16)?.as_chunks().0.to_vec(),
            control: caller.read(control, control_length as usize)?,
        })
    }

    fn send(
        mut self,
        state: &BrokerState,
        caller: &Caller,
        socket: &Socket,
        flags: u64,
    ) -> io::Result<usize> {
        let to = self.address.map(|(address, length)| {
            Destination::check(state, caller, socket, read_address(caller, address, length)?)
        });
        let to = to.transpose()?;
        let mut data = Vec::new();
        for &[address, length] in &self.parts {
            data.extend(caller.read(address, (length as usize).min(MAX_DATA_BYTES - data.len()))?);
        }
        let _passed = self.translate_control(caller)?;
        let data = [IoSlice::new(&data)];
        let mut header = MsgHdr::new().with_buffers(&data);
        if !self.control.is_empty() {
            header = header.with_control(&self.control);
        }
        if let Some(to) = &to {
            header = header.with_addr(&to.address);
        }
        // Without a copy, the kernel would go on reading `data` after it is freed.
        let flags = flags as i32 & !libc::MSG_ZEROCOPY | libc::MSG_NOSIGNAL;
        caller.as_its_user(|| socket.sendmsg(&header, flags))
    }

    /// Replaces passed descriptors with the broker's copies, and returns those copies. Control
    /// messages that could change the route, or that name the sender, are dropped.
    fn translate_control(&mut self, caller: &Caller) -> io::Result<Vec<OwnedFd>> {
        let (mut rest, mut kept, mut passed) = (&self.control[..], Vec::new(), Vec::new());
        while let Some((length, header)) = rest.split_first_chunk()
            && let ([level, kind, ..], _) = header.as_chunks()
        {
            let length = usize::from_ne_bytes(*length);
            let mut entry = rest
                .get(..length)
                .filter(|_| length >= CONTROL_HEADER_BYTES)
                .ok_or(Errno::INVAL)?
                .to_vec();
            rest = rest.get(length.next_multiple_of(8)..).unwrap_or_default();
            match (i32::from_ne_bytes(*level), i32::from_ne_bytes(*kind)) {
                (libc::SOL_SOCKET, libc::SCM_RIGHTS) => {
                    for number in entry[CONTROL_HEADER_BYTES..].as_chunks_mut().0 {
                        let copy = caller.descriptor(u32::from_ne_bytes(*number).into())?;
                        *number = copy.as_raw_fd().to_ne_bytes();
                        passed.push(copy);
                    }
                }
                (libc::SOL_UDP, _) => {}
                _ => continue,
            }
            entry.resize(length.next_multiple_of(8), 0);
            kept.extend(entry);
        }
        self.control = kept;
        Ok(passed)
    }
}
