//! Sources that now and then stand in for the plainer ones of a random program.
//!
//! None uses the pool, since a program may fork only while it has one thread.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::process::{self, Command};
use std::rc::Rc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use sdevent::kind::Kind;
use sdevent::{Builder, Source};
use sdevent_test_support::random::{Blueprint, Recipe, Slot};

use super::callbacks::Actor;
use super::world::World;

/// A listener with up to two clients in its queue, which is then full, and its abstract name.
fn listener(clients: usize) -> Result<(UnixListener, String)> {
    static MADE: AtomicU32 = AtomicU32::new(0);
    let name = format!(
        "sdevent-fuzz-{}-{}",
        process::id(),
        MADE.fetch_add(1, Relaxed)
    );
    let address = SocketAddr::from_abstract_name(&name)?;
    let listener = UnixListener::bind_addr(&address)?;
    rustix::net::listen(&listener, 1)?;
    for _ in 0..clients {
        UnixStream::connect_addr(&address)?;
    }
    Ok((listener, name))
}

impl World {
    pub(super) fn make_building_block(
        self: &Rc<Self>,
        slot: Slot,
        blueprint: Blueprint,
    ) -> Option<Result<Source>> {
        let (ev, dice, priority) = (&self.ev, self.dice(), blueprint.priority);
        let timeout = || Duration::from_millis(dice.pick(&[0, 1, 30]));
        Some(match blueprint.recipe {
            Recipe::Inotify { file, .. } if dice.one_in(3) => {
                let watch = ev.watch_path(self.outside.path(file));
                self.attach(watch.priority(priority), slot, ())
            }
            Recipe::Child { exits_at_once, .. } if dice.one_in(6) => {
                let mut command = Command::new("sleep");
                let output = ev.output(command.arg(if exits_at_once { "0" } else { "100" }));
                self.attach(output.timeout(timeout()).priority(priority), slot, ())
            }
            Recipe::Waker if dice.one_in(3) => listener(2).and_then(|(listener, _)| {
                self.attach(ev.accept(listener).priority(priority), slot, ())
            }),
            Recipe::Channel if dice.one_in(3) => {
                listener(dice.below(3)).and_then(|(listener, name)| {
                    let connect = ev.connect_unix(format!("\0{name}")).timeout(timeout());
                    self.attach(connect.priority(priority), slot, listener)
                })
            }
            _ => return None,
        })
    }

    fn attach<K: Kind>(
        self: &Rc<Self>,
        builder: Builder<'_, (), K>,
        slot: Slot,
        kept: impl Sized + 'static,
    ) -> Result<Source> {
        let actor = Actor::new(self, slot);
        let source = self.set_up(builder, slot).attach(move |(), cx, _| {
            let _kept = &kept;
            actor.handle(cx)
        });
        Ok(source?.erase())
    }
}
