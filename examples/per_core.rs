//! One loop on each core, all listening on one port: `per_core [LOOPS]`
//!
//! With `SO_REUSEPORT` the kernel deals the connections out, so the loops share nothing.

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::time::Duration;
use std::{env, io, thread};

use sdevent::{EventLoop, Events, OnError, Outcome};
use socket2::{Domain, Socket, Type};

fn main() -> Outcome {
    let loops = match env::args().nth(1) {
        Some(number) => number.parse()?,
        None => thread::available_parallelism()?,
    };
    let first = listen((Ipv4Addr::LOCALHOST, 0).into())?;
    let address = first.local_addr()?;
    let mut listeners = vec![first];
    for _ in 1..loops.get() {
        listeners.push(listen(address)?);
    }

    let workers: Vec<_> = (listeners.into_iter().enumerate())
        .map(|(number, listener)| thread::spawn(move || serve(number, listener)))
        .collect();
    println!("listening on {address} with {loops} loops; Ctrl-C stops them");
    for worker in workers {
        worker.join().expect("a loop panicked")?;
    }
    Ok(())
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::IPV4, Type::STREAM.nonblocking(), None)?;
    socket.set_reuse_port(true)?;
    socket.bind(&address.into())?;
    socket.listen(1024)?;
    Ok(socket.into())
}

fn serve(number: usize, listener: TcpListener) -> Outcome {
    // A loop stays on the thread that made it.
    let ev = EventLoop::<u64>::new()?;
    // Every loop that asks for a signal hears it.
    ev.set_signal_exit(true)?;
    let _listener = ev
        .io(listener, Events::IN)
        .ratelimit(Duration::from_millis(100), 1000)
        .on_error(OnError::Continue)
        .attach(move |served, _, (listener, _)| {
            let (mut stream, _) = listener.accept()?;
            *served += 1;
            Ok(writeln!(stream, "hello from loop {number}")?)
        })?;

    let mut served = 0;
    ev.run(&mut served)?;
    println!("loop {number} served {served}");
    Ok(())
}
