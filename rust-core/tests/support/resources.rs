//! What the whole process holds. These are of use only to a test that has it to itself.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

/// An allocator that keeps [`heap_bytes`] up to date.
pub struct Metered;

static HEAP: AtomicUsize = AtomicUsize::new(0);

// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Metered {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP.fetch_add(layout.size(), Ordering::Relaxed);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        HEAP.fetch_sub(layout.size(), Ordering::Relaxed);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(block, layout) }
    }
}

pub fn heap_bytes() -> usize {
    HEAP.load(Ordering::Relaxed)
}

pub fn descriptors() -> usize {
    fs::read_dir("/proc/self/fd").unwrap().count()
}

/// The number that follows `field` in the text of a `status` file.
pub fn number_in(status: &str, field: &str) -> u64 {
    let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    line.split_whitespace().next().unwrap().parse().unwrap()
}

/// One of the process's figures, such as `Threads:`, or `VmRSS:` in KiB.
pub fn own_status(field: &str) -> u64 {
    number_in(&fs::read_to_string("/proc/self/status").unwrap(), field)
}

/// The `status` file of each thread whose name starts with `prefix`.
pub fn threads_named(prefix: &str) -> Vec<String> {
    let threads = fs::read_dir("/proc/self/task").unwrap().flatten();
    let statuses =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("status")).ok());
    statuses.filter(|status| status.starts_with(&format!("Name:\t{prefix}"))).collect()
}
