//! futures-io's traits, for an [`Async`] and for a reference to one.

use std::io::{self, IoSlice, Read, Write};
use std::os::fd::AsFd;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_io::{AsyncRead, AsyncWrite};
use rustix::io::Errno;
use rustix::net::{Shutdown, shutdown};

use super::descriptor::Async;

/// `$object` is what has `Read` and `Write`, and `$access` the method that borrows it.
macro_rules! implement {
    (<$($lifetime:lifetime)?> $type:ty, $object:ty, $access:ident) => {
        impl<$($lifetime,)? T: AsFd> AsyncRead for $type
        where
            $object: Read,
        {
            #[inline]
            fn poll_read(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buffer: &mut [u8],
            ) -> Poll<io::Result<usize>> {
                self.get_mut().$access().poll_read(cx, buffer)
            }
        }

        impl<$($lifetime,)? T: AsFd> AsyncWrite for $type
        where
            $object: Write,
        {
            #[inline]
            fn poll_write(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bytes: &[u8],
            ) -> Poll<io::Result<usize>> {
                self.get_mut().$access().poll_write(cx, bytes)
            }

            #[inline]
            fn poll_write_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                slices: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                self.get_mut().$access().poll_write_vectored(cx, slices)
            }

            #[inline]
            fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.get_mut().$access().poll_flush(cx)
            }

            fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                ready!(self.as_mut().poll_flush(cx))?;
                Poll::Ready(match shutdown(&*self, Shutdown::Write) {
                    Err(Errno::NOTSOCK | Errno::NOTCONN) => Ok(()),
                    result => Ok(result?),
                })
            }
        }
    };
}

implement!(<> Async<T>, T, exclusive);
implement!(<'a> &'a Async<T>, &'a T, shared);
