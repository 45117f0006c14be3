//! Tells ThreadSanitizer, if the program has it, what it cannot see in uninstrumented code.
//!
//! It misses the pool's locks and atomics, so two clocks stand in for them. Every call into the
//! library publishes to `CALLS`, and every callback starts from it. Every callback publishes to
//! `CALLBACKS`, which is read only where the pool promises an order, as after a wait. So two tasks
//! stay unordered, and a race between them is reported.
//!
//! It does see the library's `malloc`, `free` and `memcpy`, and would report those. So it is told to
//! look away inside the library, and back again for each callback.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

// Weak references, which are null without the sanitizer. Stable Rust has no other way to say so.
std::arch::global_asm!(
    ".weak __tsan_acquire, __tsan_release, __tsan_ignore_thread_begin, __tsan_ignore_thread_end",
    ".pushsection .data.rel.ro.corepool_tsan, \"aw\"",
    ".balign 8",
    ".globl _corepool_tsan",
    ".hidden _corepool_tsan",
    "_corepool_tsan:",
    ".dc.a __tsan_acquire, __tsan_release, __tsan_ignore_thread_begin, __tsan_ignore_thread_end",
    ".popsection",
);

#[repr(C)]
struct Runtime {
    acquire: Option<extern "C" fn(&'static u64)>,
    release: Option<extern "C" fn(&'static u64)>,
    look_away: Option<extern "C" fn()>,
    look_back: Option<extern "C" fn()>,
}

unsafe extern "C" {
    /// cbindgen:ignore
    #[link_name = "_corepool_tsan"]
    safe static RUNTIME: Runtime;
}

// Only their addresses matter. The values differ so that no linker folds them.
static CALLS: u64 = 1;
static CALLBACKS: u64 = 2;

thread_local! {
    static IS_HIDDEN: Cell<bool> = const { Cell::new(false) };
}

#[inline(always)]
fn is_active() -> bool {
    RUNTIME.acquire.is_some()
}

#[cold]
fn acquire(clock: &'static u64) {
    RUNTIME.acquire.inspect(|acquire| acquire(clock));
}

#[cold]
fn release(clock: &'static u64) {
    RUNTIME.release.inspect(|release| release(clock));
}

/// Gives the previous setting.
#[cold]
#[inline(never)]
fn set_hidden(hidden: bool) -> bool {
    let was_hidden = IS_HIDDEN.replace(hidden);
    if was_hidden != hidden {
        if hidden { RUNTIME.look_away } else { RUNTIME.look_back }.inspect(|switch| switch());
    }
    was_hidden
}

/// Runs `code`, which must not unwind. It is called in one place, so that it is inlined.
#[inline(always)]
fn around<R>(hidden: bool, before: fn(), code: impl FnOnce() -> R, after: fn()) -> R {
    let was_hidden = is_active().then(|| {
        before();
        set_hidden(hidden)
    });
    let result = code();
    if let Some(was_hidden) = was_hidden {
        set_hidden(was_hidden);
        after();
    }
    result
}

/// Runs the library's code, and orders nothing.
#[inline(always)]
fn hidden<R>(code: impl FnOnce() -> R) -> R {
    around(true, || (), code, || ())
}

/// Runs a call into the library. What the caller has done comes before later callbacks.
#[inline(always)]
pub(crate) fn call<R>(code: impl FnOnce() -> R) -> R {
    around(true, || release(&CALLS), code, || ())
}

/// Runs user code that the pool does not order after other callbacks.
#[inline(always)]
pub(crate) fn callback<R>(code: impl FnOnce() -> R) -> R {
    around(false, || acquire(&CALLS), code, || release(&CALLBACKS))
}

/// Runs user code that the pool does order after others, such as a destructor.
pub(crate) fn later_callback<R>(code: impl FnOnce() -> R) -> R {
    observe();
    callback(code)
}

/// The caller has learnt how far the pool has come, and may rely on it.
#[inline(always)]
pub(crate) fn observe() {
    if is_active() {
        acquire(&CALLS);
        acquire(&CALLBACKS);
    }
}

/// In a pool of one, a worker's tasks come after those of the worker before it.
pub(crate) fn worker_starts(is_alone: impl FnOnce() -> bool) {
    if is_active() {
        set_hidden(true);
        if is_alone() {
            observe();
        }
    }
}

pub(crate) fn worker_stops() {
    if is_active() {
        set_hidden(false);
    }
}

/// Runs the whole life of a thread that is the library's own.
#[cfg(feature = "ops")]
pub(crate) fn own_thread(body: impl FnOnce()) {
    hidden(body);
}

/// Covers the timer threads, and each worker's first and last steps, where no hook runs.
struct HiddenAllocator;

#[global_allocator]
static ALLOCATOR: HiddenAllocator = HiddenAllocator;

// SAFETY: each method is the system allocator's.
unsafe impl GlobalAlloc for HiddenAllocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        hidden(move || unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        hidden(move || unsafe { System.dealloc(block, layout) });
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        hidden(move || unsafe { System.realloc(block, layout, size) })
    }
}
