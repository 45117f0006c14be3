//! Everything that depends on the operating system. This is the Linux port.

use std::fs::File;
use std::io::{self, Read, Write};
use std::marker::PhantomData;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd};
use std::os::unix::thread::JoinHandleExt;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use std::{mem, ptr};

/// Zero if there is no such clock.
#[inline]
#[allow(clippy::unnecessary_cast, reason = "the fields' widths vary by target")]
fn read_clock(clock: libc::clockid_t) -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only writes to `now`.
    unsafe { libc::clock_gettime(clock, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

#[inline]
pub(crate) fn monotonic_nanos() -> u64 {
    read_clock(libc::CLOCK_MONOTONIC)
}

/// The same clock as of its last tick, a few milliseconds ago at most, and much cheaper to read.
#[inline]
pub(crate) fn coarse_monotonic_nanos() -> u64 {
    read_clock(libc::CLOCK_MONOTONIC_COARSE)
}

#[allow(clippy::unnecessary_cast, reason = "the type varies by target")]
pub(crate) fn thread_id() -> u64 {
    // SAFETY: `pthread_self` has no preconditions.
    unsafe { libc::pthread_self() as u64 }
}

/// The CPU time of one thread, which any thread can read while that one lives.
pub(crate) struct CpuClock(libc::clockid_t);

impl CpuClock {
    pub(crate) fn of_this_thread() -> Self {
        let mut clock = 0;
        // SAFETY: the thread is alive, and the call only writes to `clock`.
        unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) };
        Self(clock)
    }

    pub(crate) fn read(&self) -> Duration {
        Duration::from_nanos(read_clock(self.0))
    }
}

/// The CPUs that this process may use, by affinity and cgroup quota.
pub(crate) fn cpu_count() -> usize {
    if cfg!(loom) {
        return 1; // A model makes a pool for each schedule.
    }
    let count = std::thread::available_parallelism().map_or(1, usize::from);
    LAST_CPU_COUNT.store(count, Ordering::Relaxed);
    count
}

static LAST_CPU_COUNT: AtomicUsize = AtomicUsize::new(1);

/// As of the last [`cpu_count`], which reads files and is too slow to call for each wait.
pub(crate) fn has_several_cpus() -> bool {
    LAST_CPU_COUNT.load(Ordering::Relaxed) > 1
}

static FORKS: AtomicU64 = AtomicU64::new(0);

/// Tells a process from its forked children, at the cost of one load.
#[derive(Clone, Copy)]
pub(crate) struct Process(u64);

impl Process {
    pub(crate) fn current() -> Self {
        extern "C" fn count_fork() {
            FORKS.fetch_add(1, Ordering::Relaxed);
        }
        // Not a `Once`, which a fork can leave locked. Registering twice does no harm.
        static REGISTERED: AtomicBool = AtomicBool::new(false);
        if !REGISTERED.load(Ordering::Acquire) {
            // SAFETY: the handler is async-signal-safe, and libc forgets it on `dlclose`.
            let status = unsafe { libc::pthread_atfork(None, None, Some(count_fork)) };
            REGISTERED.store(status == 0, Ordering::Release);
        }
        Self(FORKS.load(Ordering::Relaxed))
    }

    #[inline]
    pub(crate) fn is_ancestor(self) -> bool {
        self.0 != FORKS.load(Ordering::Relaxed)
    }
}

/// Blocks asynchronous signals until dropped, so that threads started meanwhile inherit the mask.
#[must_use]
pub struct SignalsBlocked(libc::sigset_t, PhantomData<*const ()>);

impl SignalsBlocked {
    /// Blocks them on this thread.
    #[allow(clippy::new_without_default, reason = "it changes the thread's state")]
    pub fn new() -> Self {
        use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGPROF, SIGSEGV, SIGSYS, SIGTRAP};
        // SAFETY: all zeros is a valid signal set, and the calls touch only these two.
        unsafe {
            let (mut blocked, mut previous) = (mem::zeroed(), mem::zeroed());
            libc::sigfillset(&mut blocked);
            // Faults must reach their handlers, and profilers must be able to sample workers.
            for signal in [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGPROF, SIGSEGV, SIGSYS, SIGTRAP] {
                libc::sigdelset(&mut blocked, signal);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut previous);
            Self(previous, PhantomData)
        }
    }
}

impl Drop for SignalsBlocked {
    fn drop(&mut self) {
        // SAFETY: the set is the one that `pthread_sigmask` filled in.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, ptr::null_mut()) };
    }
}

/// Makes this thread's timed waits end on time, rather than when it suits the scheduler.
pub(crate) fn set_precise_timers(precise: bool) {
    // Zero restores the slack that the thread started with.
    let slack_nanos = libc::c_ulong::from(precise);
    // The C library reads all five arguments, and Valgrind checks them.
    let unused: libc::c_ulong = 0;
    // SAFETY: this option takes one integer and affects only the calling thread.
    unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, slack_nanos, unused, unused, unused) };
}

/// The sole right to join a thread. Dropping it detaches the thread.
pub(crate) struct Joinable(libc::pthread_t);

// SAFETY: any thread may use a thread id; it is a pointer only on some C libraries.
unsafe impl Send for Joinable {}

impl Joinable {
    pub(crate) fn new(handle: JoinHandle<()>) -> Self {
        Self(handle.into_pthread_t())
    }

    /// As [`thread_id`] on that thread.
    #[allow(clippy::unnecessary_cast, reason = "the type varies by target")]
    pub(crate) fn id(&self) -> u64 {
        self.0 as u64
    }

    /// Gives the handle back if the thread has not ended within `limit`.
    pub(crate) fn join(mut self, limit: Option<Duration>) -> Result<(), Self> {
        let Some(limit) = limit else { return self.join_with(libc::pthread_join) };
        // The portable timed join goes by the wall clock, which can jump. The thread is on its way
        // out, so looking again soon costs little.
        let (start, mut nap) = (Instant::now(), Duration::from_micros(20));
        while let Err(unfinished) = self.join_with(libc::pthread_tryjoin_np) {
            self = unfinished;
            let Some(left) = limit.checked_sub(start.elapsed()).filter(|left| !left.is_zero())
            else {
                return Err(self);
            };
            std::thread::sleep(nap.min(left));
            nap = (nap * 2).min(Duration::from_millis(10));
        }
        Ok(())
    }

    fn join_with(
        self,
        join: unsafe extern "C" fn(libc::pthread_t, *mut *mut libc::c_void) -> libc::c_int,
    ) -> Result<(), Self> {
        // SAFETY: the thread is neither joined nor detached, since only this value can do either.
        let status = unsafe { join(self.0, ptr::null_mut()) };
        if status != 0 {
            return Err(self);
        }
        mem::forget(self);
        Ok(())
    }
}

impl Drop for Joinable {
    fn drop(&mut self) {
        // SAFETY: as in `join_with`.
        unsafe { libc::pthread_detach(self.0) };
    }
}

/// Sleeps for at most `limit` (under a second) if `word` holds `value`. May wake for no reason.
pub(crate) fn sleep_while(word: &AtomicU32, value: u32, limit: Duration) {
    let limit = libc::timespec { tv_sec: 0, tv_nsec: limit.subsec_nanos() as _ };
    let operation = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the call only reads `word` and `limit`.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), operation, value, &raw const limit) };
}

/// Wakes one of the threads that are in [`sleep_while`] on `word`.
#[cold]
pub(crate) fn wake_one(word: &AtomicU32) {
    let operation = libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the call uses the address only as a key.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), operation, 1) };
}

/// A flag that `poll` can wait for: its descriptor is readable while it is raised.
pub(crate) struct PollFlag(File);

impl PollFlag {
    pub(crate) fn new() -> io::Result<Self> {
        // SAFETY: `eventfd` takes only integers.
        let fd = unsafe { libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK) };
        if fd < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new, and nothing else owns it.
        Ok(Self(unsafe { File::from_raw_fd(fd) }))
    }

    pub(crate) fn set(&self, raised: bool) {
        // Either call can fail only because the flag is already as asked.
        let _ =
            if raised { (&self.0).write(&1u64.to_ne_bytes()) } else { (&self.0).read(&mut [0; 8]) };
    }

    pub(crate) fn fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Asks for a cache line that is about to be written, so that the wait for it overlaps other work.
#[inline]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing and never faults, whatever the address.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address.addr(), options(nomem, nostack, preserves_flags));
    }
    let _ = address;
}
