//! From what Cargo made to the libraries that C programs link.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Cmd, Shell, cmd};

use super::descriptions::SYSTEM_LIBRARIES;
use super::{Build, DAEMON_SONAME, HEADERS, SONAME};

/// How the names in our headers start.
const INTERFACE: [&str; 3] = ["sd_", "sdevent_", "timer_multi_"];

/// Our stand-ins for libsystemd's functions, which a static libsystemd is to replace.
const STAND_INS: [&str; 3] = ["sd_bus_", "sd_device_", "sd_varlink_"];

/// binutils hand LLVM's bitcode to a plugin, which is usually too old for it.
const WITHOUT_BITCODE: &str = "--remove-section=.llvm*";

/// The target's C compiler, and the binutils that go with it.
pub(super) struct Linker<'a> {
    sh: &'a Shell,
    build: &'a Build,
    scratch: &'a Path,
    compiler: String,
    flags: Vec<String>,
}

impl<'a> Linker<'a> {
    pub(super) fn new(sh: &'a Shell, build: &'a Build, scratch: &'a Path) -> Result<Self> {
        let mut command = match &build.linker {
            Some(linker) => vec![linker.clone()],
            None => words(&sh.var("CC").unwrap_or("cc".into())),
        };
        // As rustc does, so that an x86-64 compiler serves too.
        command.extend((build.architecture == "x86").then(|| "-m32".into()));
        let (compiler, flags) = command.split_first().context("$CC is empty")?;
        Ok(Self {
            sh,
            build,
            scratch,
            compiler: compiler.clone(),
            flags: flags.to_vec(),
        })
    }

    pub(super) fn make_libraries(&self, folder: &Path) -> Result<()> {
        let Self { sh, build, .. } = self;
        sh.copy_file(&build.shared, folder.join(SONAME))?;
        self.make_static(&build.archive, &folder.join("libsdevent.a"))?;
        let anchor = self.compile("crates/libsdevent/src/anchor.c")?;
        self.add_to(&folder.join("libsdevent_nonshared.a"), &anchor)?;

        let daemon = self.scratch.join("daemon.a");
        let objcopy = self.tool("objcopy")?.arg(WITHOUT_BITCODE);
        objcopy.args([&build.daemon_archive, &daemon]).run()?;
        self.add_to(&daemon, &self.compile("crates/daemon/src/formatted.c")?)?;
        self.make_static(&daemon, &folder.join("libsdevent-daemon.a"))?;
        self.make_shared(&daemon, &folder.join(DAEMON_SONAME))
    }

    fn compile(&self, source: &str) -> Result<PathBuf> {
        let name = Path::new(source).file_name().unwrap_or_default();
        let object = self.scratch.join(name).with_extension("o");
        self.cc()
            .args(HEADERS.map(|(_, folder)| format!("-I{folder}")))
            .args(words(&self.sh.var("CFLAGS").unwrap_or("-O2".into())))
            .args(["-fPIC", "-fno-lto", "-c", source, "-o"])
            .arg(&object)
            .run()?;
        Ok(object)
    }

    /// `muldefs` is for `no_backtraces.rs`, where the unwinder is a static library.
    fn make_shared(&self, archive: &Path, library: &Path) -> Result<()> {
        let exports = self.scratch.join("exports");
        self.sh
            .write_file(&exports, "{ global: sd_*; local: *; };")?;
        let link = (self.link(archive, library)?.args(SYSTEM_LIBRARIES))
            .args(["-shared", "-Wl,-z,relro,-z,now,-z,defs,-z,muldefs"])
            .arg(format!("-Wl,-soname,{DAEMON_SONAME}"))
            .arg(format!("-Wl,--version-script={}", exports.display()))
            .args((!self.build.wants_debug_info).then_some("-Wl,--strip-debug"))
            .args(words(&self.sh.var("LDFLAGS").unwrap_or_default()));
        Ok(link.run()?)
    }

    /// Rust's `archive` also defines its standard library and a `sqrt`, among others, which would
    /// displace the program's. So `library` is one object, in which only our interface is global.
    fn make_static(&self, archive: &Path, library: &Path) -> Result<()> {
        let objcopy = (self.tool("objcopy")?.args(["--wildcard", WITHOUT_BITCODE]))
            .args(STAND_INS.map(|start| format!("--weaken-symbol={start}*")))
            .args((!self.build.wants_debug_info).then_some("--strip-debug"));
        let name = library.file_stem().unwrap_or_default();
        if self.build.architecture.starts_with("mips") {
            // MIPS code cannot be merged or made local after the fact, so it gets names that no program has.
            let mut renamings = String::new();
            let mut private = self.symbols(archive, &["GLOBAL", "WEAK"], true)?;
            private.retain(|symbol| !is_interface(symbol));
            for symbol in private {
                renamings += &format!("{symbol} .{}.{symbol}\n", name.display());
            }
            let file = self.scratch.join("renamings");
            self.sh.write_file(&file, renamings)?;
            return Ok(objcopy
                .arg("--redefine-syms")
                .args([&*file, archive, library])
                .run()?);
        }

        let object = self.scratch.join(name).with_extension("o");
        // A group would be merged with another Rust library's of that name.
        let flags = ["-r", "-nostdlib", "-Wl,--force-group-allocation"];
        self.link(archive, &object)?.args(flags).run()?;
        // The linker leaves these behind for the code that it dropped, and they would be errors.
        let unused = self.symbols(&object, &["LOCAL"], false)?;
        objcopy
            .args(unused.iter().map(|name| format!("--strip-symbol={name}")))
            .args(INTERFACE.map(|start| format!("--keep-global-symbol={start}*")))
            .arg(&object)
            .run()?;
        self.add_to(library, &object)
    }

    /// A command that links the interface in `archive`, and only what that needs.
    fn link(&self, archive: &Path, output: &Path) -> Result<Cmd<'a>> {
        let mut interface = self.symbols(archive, &["GLOBAL"], true)?;
        interface.retain(|name| is_interface(name));
        let link = self
            .cc()
            .args(["-fno-lto", "-Wl,--gc-sections,--as-needed"]);
        let link = link.args(interface.iter().map(|name| format!("-Wl,-u,{name}")));
        Ok(link.arg("-o").args([output, archive]))
    }

    /// The names of the symbols with these bindings that `file` defines, or that it does not.
    fn symbols(&self, file: &Path, bindings: &[&str], defined: bool) -> Result<BTreeSet<String>> {
        let readelf = self.tool("readelf")?.args(["--symbols", "--wide"]);
        let table = readelf.arg(file).read()?;
        let names = table.lines().filter_map(|row| match &words(row)[..] {
            [_, _, _, _, binding, .., section, name] if bindings.contains(&&**binding) => {
                ((section != "UND") == defined).then(|| name.clone())
            }
            _ => None,
        });
        Ok(names.collect())
    }

    fn add_to(&self, archive: &Path, object: &Path) -> Result<()> {
        Ok(self.tool("ar")?.arg("rcsD").args([archive, object]).run()?)
    }

    fn cc(&self) -> Cmd<'a> {
        self.sh.cmd(&self.compiler).args(&self.flags).quiet()
    }

    /// What the variable of that name says, as `$OBJCOPY` does, or else the compiler.
    fn tool(&self, name: &str) -> Result<Cmd<'a>> {
        let path = match self.sh.var(name.to_uppercase()) {
            Ok(path) => path,
            Err(_) => self.cc().arg(format!("-print-prog-name={name}")).read()?,
        };
        Ok(cmd!(self.sh, "{path}").quiet())
    }
}

fn is_interface(symbol: &str) -> bool {
    INTERFACE.iter().any(|start| symbol.starts_with(start))
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}
