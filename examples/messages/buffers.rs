//! A non-blocking stream of lines, buffered both ways. It knows nothing of the loop.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};

pub(crate) const LONGEST_MESSAGE: usize = 64 << 10;

/// A peer with this much unsent is not listened to until it catches up, so memory stays bounded.
const MOST_UNSENT: usize = 64 << 10;

/// What a connection's handler gets.
#[derive(Debug, PartialEq)]
pub(crate) enum Incoming {
    Message(String),
    /// The peer has sent its last message and had every reply. The source is now removed.
    End,
}

pub(crate) struct Buffers<T> {
    stream: T,
    /// Whole lines, and the start of the next.
    lines: VecDeque<Vec<u8>>,
    partial: Vec<u8>,
    has_ended: bool,
    unsent: Vec<u8>,
    /// The last write left something over.
    is_stuck: bool,
}

impl<T: Read + Write> Buffers<T> {
    pub(crate) fn new(stream: T) -> Self {
        Self {
            stream,
            lines: VecDeque::new(),
            partial: Vec::new(),
            has_ended: false,
            unsent: Vec::new(),
            is_stuck: false,
        }
    }

    pub(crate) fn stream(&self) -> &T {
        &self.stream
    }

    pub(crate) fn is_stuck(&self) -> bool {
        self.is_stuck
    }

    fn is_behind(&self) -> bool {
        self.unsent.len() >= MOST_UNSENT
    }

    pub(crate) fn takes_input(&self) -> bool {
        !self.has_ended && !self.is_behind()
    }

    pub(crate) fn has_incoming(&self) -> bool {
        match self.lines.is_empty() {
            true => self.has_ended && self.unsent.is_empty(),
            false => !self.is_behind(),
        }
    }

    pub(crate) fn push(&mut self, message: &str) {
        self.unsent.extend(message.bytes().chain([b'\n']));
    }

    pub(crate) fn pop(&mut self) -> io::Result<Option<Incoming>> {
        if !self.has_incoming() {
            return Ok(None);
        }
        match self.lines.pop_front() {
            Some(line) => String::from_utf8(line)
                .map(|message| Some(Incoming::Message(message)))
                .map_err(io::Error::other),
            None if self.partial.is_empty() => Ok(Some(Incoming::End)),
            None => Err(io::Error::other("the last message was cut short")),
        }
    }

    /// Writes what cannot wait for a flush, and reads if no message is left.
    /// Returns whether the peer showed a sign of life.
    pub(crate) fn exchange(&mut self) -> io::Result<bool> {
        let was_stuck = self.is_stuck;
        let wrote = (was_stuck || !self.takes_input()) && self.write()?;
        let read = self.lines.is_empty() && self.takes_input() && self.read()?;
        Ok(read || wrote && was_stuck)
    }

    /// Returns whether anything was written.
    pub(crate) fn write(&mut self) -> io::Result<bool> {
        if self.unsent.is_empty() {
            return Ok(false);
        }
        let count = unless_blocked(self.stream.write(&self.unsent))?.unwrap_or(0);
        self.unsent.drain(..count);
        self.is_stuck = !self.unsent.is_empty();
        Ok(count > 0)
    }

    /// One read for each run, so that a flood starves no other source.
    fn read(&mut self) -> io::Result<bool> {
        let mut buffer = [0; 16 << 10];
        let Some(count) = unless_blocked(self.stream.read(&mut buffer))? else {
            return Ok(false);
        };
        self.has_ended = count == 0;
        for piece in buffer[..count].split_inclusive(|&byte| byte == b'\n') {
            self.partial.extend(piece);
            let is_whole = self.partial.pop_if(|&mut last| last == b'\n').is_some();
            if self.partial.len() > LONGEST_MESSAGE {
                return Err(io::Error::other("a message is longer than 64 KiB"));
            }
            if is_whole {
                self.partial.pop_if(|&mut last| last == b'\r');
                self.lines.push_back(std::mem::take(&mut self.partial));
            }
        }
        Ok(true)
    }
}

fn unless_blocked(result: io::Result<usize>) -> io::Result<Option<usize>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        result => result.map(Some),
    }
}
