//! Runs `main()` in a child process, and serves its calls of the runtime.
//!
//! The child's side is `tiletime/host.h`. A request is seven little-endian words (its kind, five
//! numbers and a length) and then that many bytes. A reply is one word, after which a read gets its bytes.

use std::ffi::OsString;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use tiletime_isa::limits::TENSOR_BYTES;
use tiletime_isa::{CoreKind, Named, Space, Unsupported};

use super::memory::{Configuration, Memory};
use super::{Argument, Built, bind};
use crate::{Chip, Error, Options, Run};

/// The kinds of request, in the order in which `host.h` lists them.
#[derive(Clone, Copy)]
enum Kind {
    Allocate,
    Free,
    Write,
    Read,
    Copy,
    Argument,
    Launch,
    Ask,
    Refuse,
    Synchronize,
}

const KINDS: [Kind; 10] = {
    use Kind::*;
    [Allocate, Free, Write, Read, Copy, Argument, Launch, Ask, Refuse, Synchronize]
};

/// Why a program ended.
#[derive(Debug)]
pub enum Ending {
    /// `main()` returned 0.
    Returned,
    /// A launch had an error, or used something that is not modelled. Its run says which.
    Stopped,
    /// The program's own fault, as a sentence.
    Failed(String),
    /// It cannot go on, for a cause that no run holds.
    Refused(Error),
}

/// How a program is run.
pub struct Host<'a> {
    /// The chip.
    pub chip: &'a Chip,
    /// What each launch computes.
    pub options: &'a Options,
    /// Whether the hazards that the vendor's compiler orders by itself are ordered.
    pub auto_sync: bool,
    /// How long `main()` may go without calling the runtime.
    pub patience: Option<Duration>,
}

/// Ends the child with its parent, whatever becomes of that.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

struct Server<'a> {
    host: &'a Host<'a>,
    built: &'a Built,
    memory: Memory,
    /// The arguments of the next launch.
    arguments: Vec<Argument>,
    elapsed_us: f64,
    on_run: &'a mut dyn FnMut(Run),
}

impl Host<'_> {
    /// Runs the program to its end, and hands over each launch's run as it finishes.
    pub fn run(
        &self,
        built: &Built,
        name: &Path,
        arguments: &[OsString],
        on_run: &mut dyn FnMut(Run),
    ) -> Ending {
        let executable = built.executable.as_deref().unwrap_or(name);
        let mut attempt = || {
            let (mut channel, theirs) = UnixStream::pair()?;
            rustix::io::fcntl_setfd(&theirs, rustix::io::FdFlags::empty())?;
            let mut command = Command::new(executable);
            command
                .arg0(name)
                .args(arguments)
                .env("TILETIME_CHANNEL", theirs.as_raw_fd().to_string());
            let mut child = Running(command.spawn()?);
            drop(theirs);
            channel.set_read_timeout(self.patience)?;
            let mut server = Server {
                host: self,
                built,
                memory: Memory::default(),
                arguments: Vec::new(),
                elapsed_us: 0.0,
                on_run,
            };
            let failure = loop {
                match server.serve(&mut channel) {
                    Ok(None) => {}
                    Ok(Some(ending)) => return Ok(ending),
                    Err(failure) => break failure.kind(),
                }
            };
            let waited =
                if failure == ErrorKind::WouldBlock { Some(Duration::ZERO) } else { self.patience };
            Ok(self.ending(wait(&mut child.0, waited)?))
        };
        attempt().unwrap_or_else(|cause| Ending::Refused(Error::file("run", executable, cause)))
    }

    fn ending(&self, status: Option<ExitStatus>) -> Ending {
        Ending::Failed(match status.map(|status| (status.code(), status.signal())) {
            Some((Some(0), _)) => return Ending::Returned,
            Some((Some(code), _)) => format!("the program exited with status {code}"),
            Some((_, Some(7 | 11))) => {
                "the program crashed with a segmentation fault in its host code. As on a card, \
                the host reaches device memory only through aclrtMemcpy"
                    .into()
            }
            Some((_, Some(6))) => "the program aborted in its host code (SIGABRT)".into(),
            Some((_, Some(13))) => {
                "the program's output was closed while it wrote to it (SIGPIPE)".into()
            }
            Some((_, signal)) => {
                format!("the program crashed in its host code, with signal {}", signal.unwrap_or(0))
            }
            None => format!(
                "the program seems to hang: its host code ran for {} s without a call of the runtime. If it needs \
                 longer, raise --host-timeout",
                self.patience.unwrap_or_default().as_secs()
            ),
        })
    }
}

/// How a child ended, or `None` if it did not in time.
fn wait(child: &mut Child, patience: Option<Duration>) -> io::Result<Option<ExitStatus>> {
    let started = Instant::now();
    loop {
        match child.try_wait()? {
            None if patience.is_none_or(|patience| started.elapsed() < patience) => {
                std::thread::sleep(Duration::from_millis(1))
            }
            status => return Ok(status),
        }
    }
}

impl Server<'_> {
    /// Serves one request, and says why the program ends if it does.
    fn serve(&mut self, channel: &mut UnixStream) -> io::Result<Option<Ending>> {
        let mut head = [[0; 8]; 7];
        channel.read_exact(head.as_flattened_mut())?;
        let [kind, numbers @ .., length] = head.map(u64::from_le_bytes);
        let mut bytes = Vec::new();
        if (&*channel).take(length.min(TENSOR_BYTES)).read_to_end(&mut bytes)? as u64 != length {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let Some(&kind) = KINDS.get(kind as usize) else {
            return Err(ErrorKind::InvalidData.into());
        };
        let (text, [a, b, c, ..]) = (|| String::from_utf8_lossy(&bytes).into_owned(), numbers);
        let misused = |cause| Ending::Failed(format!("the program {cause}"));
        let none = |()| (0, &[][..]);
        let answer = match kind {
            Kind::Allocate => {
                Ok((self.memory.allocate(a, text(), self.host.chip).unwrap_or(0), &[][..]))
            }
            Kind::Free => self.memory.free(a).map(none).map_err(misused),
            Kind::Write => self.memory.write(a, &bytes).map(none).map_err(misused),
            Kind::Read if c == 0 => {
                self.memory.read_at_once(a, b).map(|data| (0, data)).map_err(misused)
            }
            Kind::Synchronize => {
                self.memory.synchronize();
                Ok(none(()))
            }
            Kind::Read => self.memory.read(a, b).map(|data| (0, data)).map_err(misused),
            Kind::Copy => self.memory.copy(a, b, c).map(none).map_err(misused),
            Kind::Argument => {
                self.arguments.push(match a {
                    0 => Argument::Bytes(bytes),
                    1 => Argument::Integer((b as i64).into()),
                    _ => Argument::Float(f64::from_bits(b)),
                });
                Ok(none(()))
            }
            Kind::Launch => self.launch(&text(), numbers).map(none),
            Kind::Ask => Ok((self.fact(&text()).unwrap_or(0), &[][..])),
            Kind::Refuse => Err(Ending::Refused(Unsupported { what: text(), site: None }.into())),
        };
        match answer {
            Ok((word, data)) => channel
                .write_all(&word.to_le_bytes())
                .and_then(|()| channel.write_all(data))
                .map(|()| None),
            Err(ending) => Ok(Some(ending)),
        }
    }

    fn launch(
        &mut self,
        name: &str,
        [blocks, threads, tiling_key, by_name, further]: [u64; 5],
    ) -> Result<(), Ending> {
        let (kernel, given) = (
            self.built.kernel(Some(name)).map_err(Ending::Refused)?,
            std::mem::take(&mut self.arguments),
        );
        let exact =
            |argument| if let Argument::Bytes(bytes) = argument { bytes } else { Vec::new() };
        let arguments = match by_name {
            0 => given.into_iter().map(exact).collect(),
            _ => bind(kernel, &given).map_err(Ending::Refused)?,
        };
        let grid = [blocks, further >> 32, further].map(|extent| extent as u32);
        if grid.contains(&0) {
            return Err(Ending::Failed(format!(
                "the program launches `{}` on no blocks",
                kernel.name
            )));
        }
        let Host { chip, options, auto_sync, .. } = *self.host;
        let threads =
            (threads != 0).then(|| [0, 16, 32].map(|shift| u32::from((threads >> shift) as u16)));
        let configuration = Configuration { grid, threads, tiling_key, auto_sync };
        let run =
            self.memory.launch(self.built, (kernel, &arguments), configuration, chip, options);
        let run = run.map_err(Ending::Refused)?;
        let goes_on = run.cycles.is_some() && run.errors().next().is_none();
        self.elapsed_us += run.time_us.unwrap_or(0.0);
        (self.on_run)(run);
        goes_on.then_some(()).ok_or(Ending::Stopped)
    }

    /// A number about the chip, or the simulated time.
    fn fact(&self, name: &str) -> Option<u64> {
        let chip = self.host.chip;
        let cores =
            |kind| Some(u64::from(chip.groups) * u64::from(chip.cores.get(&kind)?.per_group));
        match name {
            "nanoseconds" => Some((self.elapsed_us * 1e3) as u64),
            "L2" => Some(chip.global.l2_capacity),
            "GM" => Some(chip.global.hbm_capacity),
            _ => CoreKind::from_name(name)
                .map_or_else(|| Some(chip.memories.get(&Space::from_name(name)?)?.capacity), cores),
        }
    }
}
