//! What the inbox takes from the rest of its crate.

pub(crate) mod descriptor {
    pub(crate) fn above_stdio<T>(fd: T) -> rustix::io::Result<T> {
        Ok(fd)
    }
}

pub(crate) mod fork {
    pub(crate) struct Origin;

    impl Origin {
        pub(crate) fn here() -> super::types::Result<Self> {
            Ok(Self)
        }

        pub(crate) fn is_here(&self) -> bool {
            true
        }
    }
}

pub(crate) mod types {
    pub(crate) type Result<T> = std::result::Result<T, Error>;

    #[derive(Debug)]
    pub(crate) struct Error;

    impl Error {
        pub(crate) fn os(_: &str) -> fn(rustix::io::Errno) -> Self {
            |_| Self
        }
    }

    pub(crate) struct SourceId {
        pub(crate) serial: u64,
        pub(crate) slot: u32,
    }
}
