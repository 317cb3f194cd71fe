//! As much of SPDY/3.1 as Kubernetes' streaming calls use.
//!
//! The client opens every stream, and the server's headers say nothing, so they are never decompressed. Ours go in
//! zlib's stored blocks, which need no compressor. The server has no flow control: TCP's is all there is.

use std::io;

use careen_effects::kubernetes::ApiError;
use http::{Request, StatusCode, header};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader, ReadHalf, WriteHalf};

use crate::api::Api;

const SYN_STREAM: u16 = 1;
const SYN_REPLY: u16 = 2;
const RST_STREAM: u16 = 3;
const GOAWAY: u16 = 7;
const FIN: u8 = 1;
const CANCEL: u32 = 5;
/// The most data in one of our frames.
pub(crate) const CHUNK: usize = 32 << 10;

pub(crate) type StreamId = u32;

/// An upgraded connection. A read or write that is cancelled leaves it unusable.
pub(crate) struct Session {
    pub reader: Reader,
    pub writer: Writer,
}

impl Api {
    /// Upgrades a request for `path` to a session that speaks `protocol`.
    pub async fn upgrade(&self, path: &str, protocol: &str) -> Result<Session, ApiError> {
        let request = Request::post(path).header(header::CONNECTION, "Upgrade").header(header::UPGRADE, "SPDY/3.1");
        let response =
            self.transport.exchange(request.header("X-Stream-Protocol-Version", protocol).body(Vec::new())).await?;
        if response.status() != StatusCode::SWITCHING_PROTOCOLS {
            return Err(self.transport.refusal(response).await);
        }
        let upgraded = hyper::upgrade::on(response).await.map_err(|error| self.transport.broken(&error))?;
        let (reader, writer) = tokio::io::split(TokioIo::new(upgraded));
        Ok(Session {
            reader: Reader { io: BufReader::new(reader), payload: Vec::new() },
            writer: Writer { io: writer, queued: Vec::new(), next: 1 },
        })
    }
}

/// What the server says.
pub(crate) enum Frame<'a> {
    /// It accepts a stream.
    Accepted(StreamId),
    /// Bytes of a stream, which may be none. With `last`, no more will follow.
    Data { stream: StreamId, bytes: &'a [u8], last: bool },
    /// Something that needs no answer.
    Other,
}

pub(crate) struct Reader {
    io: BufReader<ReadHalf<TokioIo<Upgraded>>>,
    payload: Vec<u8>,
}

impl Reader {
    pub async fn next(&mut self) -> io::Result<Frame<'_>> {
        let closed = || io::Error::new(io::ErrorKind::UnexpectedEof, "the cluster closed the connection");
        let head = self
            .io
            .read_u64()
            .await
            .map_err(|error| if error.kind() == io::ErrorKind::UnexpectedEof { closed() } else { error })?;
        let (first, flags, length) = ((head >> 32) as u32, (head >> 24) as u8, head as usize & 0xff_ffff);
        self.payload.clear();
        self.payload.reserve(length);
        if (&mut self.io).take(length as u64).read_to_end(&mut self.payload).await? < length {
            return Err(closed());
        }
        if first >> 31 == 0 {
            return Ok(Frame::Data { stream: first, bytes: &self.payload, last: flags & FIN != 0 });
        }
        let stream = self.payload.first_chunk().map_or(0, |id| u32::from_be_bytes(*id));
        match first as u16 {
            SYN_REPLY => Ok(Frame::Accepted(stream)),
            RST_STREAM => Ok(Frame::Data { stream, bytes: &[], last: true }),
            GOAWAY => Err(closed()),
            _ => Ok(Frame::Other),
        }
    }
}

/// Queues frames, so that those which belong together leave in one packet.
pub(crate) struct Writer {
    io: WriteHalf<TokioIo<Upgraded>>,
    queued: Vec<u8>,
    next: StreamId,
}

impl Writer {
    /// A number that no earlier call in this session was given.
    pub fn fresh_number(&self) -> u32 {
        self.next
    }

    /// Opens a stream. Header names must be in lower case.
    pub fn open(&mut self, headers: &[(&str, &str)]) -> StreamId {
        let stream = self.next;
        self.next += 2;
        let mut block = (headers.len() as u32).to_be_bytes().to_vec();
        for text in headers.iter().flat_map(|(name, value)| [name, value]) {
            block.extend((text.len() as u32).to_be_bytes());
            block.extend(text.as_bytes());
        }
        // No associated stream, priority or credential slot.
        let mut payload = [&stream.to_be_bytes()[..], &[0; 6]].concat();
        // All the headers of a session are one zlib stream.
        if stream == 1 {
            payload.extend([0x78, 0x01]);
        }
        // The empty block makes the other side give out what it has.
        for stored in [&block[..], &[]] {
            let length = stored.len() as u16;
            payload.extend([&[0][..], &length.to_le_bytes(), &(!length).to_le_bytes(), stored].concat());
        }
        self.control(SYN_STREAM, &payload);
        stream
    }

    pub fn data(&mut self, stream: StreamId, bytes: &[u8]) {
        bytes.chunks(CHUNK).for_each(|chunk| self.frame(stream, 0, chunk));
    }

    /// Ends our half of a stream.
    pub fn finish(&mut self, stream: StreamId) {
        self.frame(stream, FIN, &[]);
    }

    /// Lets the server forget a stream.
    pub fn reset(&mut self, stream: StreamId) {
        self.control(RST_STREAM, &[stream.to_be_bytes(), CANCEL.to_be_bytes()].concat());
    }

    pub async fn flush(&mut self) -> io::Result<()> {
        self.io.write_all(&self.queued).await?;
        self.queued.clear();
        self.io.flush().await
    }

    fn control(&mut self, kind: u16, payload: &[u8]) {
        self.frame(0x8003_0000 | u32::from(kind), 0, payload);
    }

    fn frame(&mut self, first: u32, flags: u8, payload: &[u8]) {
        self.queued.extend(first.to_be_bytes());
        self.queued.extend((u32::from(flags) << 24 | payload.len() as u32).to_be_bytes());
        self.queued.extend_from_slice(payload);
    }
}

impl Session {
    /// Sends what is queued, and waits until the server has accepted `stream`. It drops data that comes before that.
    pub async fn accepted(&mut self, stream: StreamId) -> io::Result<()> {
        self.writer.flush().await?;
        while !matches!(self.reader.next().await?, Frame::Accepted(id) if id == stream) {}
        Ok(())
    }
}
