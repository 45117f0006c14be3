//! Everything that depends on the operating system. This is the Linux port.

use std::io::{self, PipeReader, PipeWriter, Write};
use std::marker::PhantomData;
use std::net::{Shutdown, TcpListener};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::thread::JoinHandleExt;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

pub(crate) use libc::{EINPROGRESS, MSG_NOSIGNAL};

/// Starts a thread that takes no asynchronous signal.
pub(crate) fn spawn(
    name: &str,
    body: impl FnOnce() + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    let _inherited = corepool::host::SignalsBlocked::new();
    std::thread::Builder::new().name(name.to_owned()).spawn(body)
}

pub(crate) fn this_thread() -> libc::pthread_t {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() }
}

/// Joins it, unless that would be to wait for oneself.
pub(crate) fn join(thread: JoinHandle<()>) {
    if thread.as_pthread_t() != this_thread() {
        // The panic hook has already reported any panic.
        let _ = thread.join();
    }
}

/// Bypasses the lock of `std::io::stderr`, which a fork can leave held.
pub(crate) fn write_to_stderr(line: &str) {
    // SAFETY: the call only reads `line`.
    unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) };
}

/// A descriptor to wait for, and afterwards whether it is ready.
#[repr(transparent)]
pub(crate) struct Interest<'a>(libc::pollfd, PhantomData<BorrowedFd<'a>>);

impl<'a> Interest<'a> {
    pub(crate) fn new(file: &'a impl AsFd, writing: bool) -> Self {
        let events = if writing { libc::POLLOUT } else { libc::POLLIN };
        Self(libc::pollfd { fd: file.as_fd().as_raw_fd(), events, revents: 0 }, PhantomData)
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.0.revents != 0
    }
}

/// Waits until one of `interests` is ready, or `limit` has passed.
pub(crate) fn poll(interests: &mut [Interest<'_>], limit: Duration) {
    let started = Instant::now();
    loop {
        let left = limit.saturating_sub(started.elapsed());
        let millis = left.as_micros().div_ceil(1000).try_into().unwrap_or(libc::c_int::MAX);
        // SAFETY: an `Interest` is a `pollfd`, and the length is the slice's own.
        let ready =
            unsafe { libc::poll(interests.as_mut_ptr().cast(), interests.len() as _, millis) };
        if ready > 0 || started.elapsed() >= limit {
            return;
        }
    }
}

/// A flag that is raised once, and that a thread can wait for along with its sockets.
#[derive(Debug)]
pub(crate) struct Flag {
    raised: AtomicBool,
    pipe: (PipeReader, PipeWriter),
}

impl Flag {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self { raised: AtomicBool::new(false), pipe: io::pipe()? })
    }

    pub(crate) fn raise(&self) {
        if !self.raised.swap(true, Ordering::AcqRel) {
            (&self.pipe.1).write_all(&[1]).expect("an empty pipe takes a byte");
        }
    }

    pub(crate) fn is_raised(&self) -> bool {
        self.raised.load(Ordering::Acquire)
    }

    pub(crate) fn interest(&self) -> Interest<'_> {
        Interest::new(&self.pipe.0, false)
    }

    /// Whether it was raised within `limit`.
    pub(crate) fn wait(&self, limit: Duration) -> bool {
        poll(&mut [self.interest()], limit);
        self.is_raised()
    }
}

const VACANT: i32 = -1;
static LISTENERS: [AtomicI32; 256] = [const { AtomicI32::new(VACANT) }; 256];

/// A listening socket that forked children close at once. Its owner must be a thread that never
/// forks, so that it is not closed a second time there.
pub(crate) struct PrivateListener {
    pub(crate) socket: TcpListener,
    slot: &'static AtomicI32,
}

impl PrivateListener {
    pub(crate) fn new(socket: TcpListener) -> io::Result<Self> {
        extern "C" fn close_all() {
            let sockets = LISTENERS.iter().map(|slot| slot.swap(VACANT, Ordering::Relaxed));
            for socket in sockets.filter(|&socket| socket != VACANT) {
                // SAFETY: it was open at the fork, and the thread that owned it is not in this child.
                unsafe { libc::close(socket) };
            }
        }
        // Not a `Once`, which a fork can leave locked. Registering twice does no harm.
        static REGISTERED: AtomicBool = AtomicBool::new(false);
        if !REGISTERED.load(Ordering::Acquire) {
            // SAFETY: the handler is async-signal-safe, and libc forgets it on `dlclose`.
            let status = unsafe { libc::pthread_atfork(None, None, Some(close_all)) };
            REGISTERED.store(status == 0, Ordering::Release);
        }
        socket.set_nonblocking(true)?;
        let claim = |slot: &&AtomicI32| {
            let order = Ordering::SeqCst;
            slot.compare_exchange(VACANT, socket.as_raw_fd(), order, order).is_ok()
        };
        let slot = LISTENERS.iter().find(claim);
        let slot = slot.ok_or_else(|| io::Error::other("too many supervisors are listening"))?;
        Ok(Self { socket, slot })
    }
}

impl Drop for PrivateListener {
    fn drop(&mut self) {
        // This frees the port even if a child that is being forked just now has a copy.
        let _ = socket2::SockRef::from(&self.socket).shutdown(Shutdown::Both);
        self.slot.store(VACANT, Ordering::SeqCst);
    }
}

/// The CPU time of this whole process.
pub(crate) fn process_cpu_time() -> Duration {
    let mut used = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only writes to `used`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut used) };
    Duration::new(used.tv_sec as u64, used.tv_nsec as u32)
}

/// How long this process's live threads have been ready to run, with no CPU to run on.
pub(crate) fn process_cpu_wait() -> Duration {
    let wait = |thread: std::fs::DirEntry| {
        let figures = std::fs::read_to_string(thread.path().join("schedstat")).ok()?;
        figures.split_whitespace().nth(1)?.parse().ok().map(Duration::from_nanos)
    };
    std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten().filter_map(wait).sum()
}

/// How long the machine's CPUs have been idle, in all.
pub(crate) fn machine_idle_time() -> Option<Duration> {
    let uptime = std::fs::read_to_string("/proc/uptime").ok()?;
    let seconds = uptime.split_whitespace().nth(1)?.parse().ok()?;
    // Some sandboxes always say zero.
    Duration::try_from_secs_f64(seconds).ok().filter(|idle| !idle.is_zero())
}
