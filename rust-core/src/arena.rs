//! Memory for futures, a few at a time.
//!
//! `malloc`, `free` and a reference to the pool would be half the cost of a future. So blocks of one
//! size are cut from a shared chunk, which holds one reference to the pool for all of them and is freed
//! with the last. A future that is kept therefore keeps at most 2 KiB.

use std::alloc::{self, Layout};
use std::ptr::{self, NonNull};
use std::sync::Arc;

use crate::kernel::Kernel;
use crate::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

/// Blocks in a chunk. A count of them fits in the bits that a chunk's alignment leaves free.
const BLOCKS: usize = if cfg!(loom) { 2 } else { 15 };
const COUNT_MASK: usize = align_of::<Chunk>() - 1;
const WORD: usize = size_of::<usize>();
const LARGEST_SHARED: usize = 128;

/// In a cursor: the pool has terminated, and must not be kept alive by chunks of its own.
const CLOSED: *mut Chunk = ptr::without_provenance_mut(COUNT_MASK + 1);

/// The start of an allocation, but for [padding](Chunk::padding). Its blocks follow.
#[repr(align(16))]
struct Chunk {
    /// Blocks that are in use, or yet to be handed out.
    unfreed: AtomicUsize,
    layout: Layout,
    _kernel: Arc<Kernel>,
}

/// For each block size, the current chunk, with its number of blocks left in the low bits.
#[derive(Default)]
pub(crate) struct Arena {
    cursors: [AtomicPtr<Chunk>; LARGEST_SHARED / WORD],
}

/// Memory for one block, which keeps its pool alive until it is [freed](free).
pub(crate) struct Allocation {
    pub(crate) block: NonNull<u8>,
    /// How far the block is from the start of its chunk.
    pub(crate) offset: u16,
}

/// `layout` must not be of size zero.
#[inline]
pub(crate) fn allocate(kernel: &Arc<Kernel>, layout: Layout) -> Allocation {
    if layout.size() > LARGEST_SHARED || layout.align() > align_of::<Chunk>() {
        return Chunk::create(kernel, layout, 1);
    }
    let size = layout.size().next_multiple_of(WORD);
    let cursor = &kernel.arena.cursors[size / WORD - 1];
    let take_one = |at: *mut Chunk| (at.addr() & COUNT_MASK > 0).then(|| at.map_addr(|a| a - 1));
    match cursor.fetch_update(Ordering::Acquire, Ordering::Acquire, take_one) {
        Ok(at) => {
            let (chunk, left) = split(at);
            // SAFETY: the cursor gave this block to us alone, and it counts as unfreed.
            unsafe { Allocation::at(chunk, size_of::<Chunk>() + (BLOCKS - left) * size) }
        }
        Err(spent) => refill(kernel, cursor, spent, size),
    }
}

#[inline(never)]
fn refill(
    kernel: &Arc<Kernel>,
    cursor: &AtomicPtr<Chunk>,
    spent: *mut Chunk,
    size: usize,
) -> Allocation {
    let block = Layout::from_size_align(size, align_of::<Chunk>()).expect("it is small");
    let first = Chunk::create(kernel, block, BLOCKS);
    let chunk = first.block.as_ptr().wrapping_sub(first.offset.into()).cast::<Chunk>();
    let fresh = chunk.map_addr(|address| address + BLOCKS - 1);
    if spent == CLOSED
        || cursor.compare_exchange(spent, fresh, Ordering::Release, Ordering::Relaxed).is_err()
    {
        // SAFETY: nobody else has seen the chunk, so the rest of its blocks are ours to give up.
        unsafe { Chunk::release(chunk, BLOCKS - 1) };
    }
    first
}

/// # Safety
/// The allocation must have come from [`allocate`], and must not be used or freed again.
#[inline]
pub(crate) unsafe fn free(Allocation { block, offset }: Allocation) {
    // SAFETY: the chunk starts `offset` before the block, which is still counted as unfreed.
    unsafe { Chunk::release(block.as_ptr().sub(offset.into()).cast(), 1) }
}

impl Arena {
    /// Lets go of the current chunks, each of which holds a reference to the pool.
    pub(crate) fn close(&self) {
        for cursor in &self.cursors {
            let (chunk, left) = split(cursor.swap(CLOSED, Ordering::Acquire));
            if left > 0 {
                // SAFETY: the swap gave us the blocks that had not been handed out.
                unsafe { Chunk::release(chunk, left) };
            }
        }
    }
}

#[inline]
fn split(cursor: *mut Chunk) -> (*mut Chunk, usize) {
    (cursor.map_addr(|address| address & !COUNT_MASK), cursor.addr() & COUNT_MASK)
}

impl Allocation {
    /// # Safety
    /// `offset` must be that of a block within the live `chunk`.
    #[inline]
    unsafe fn at(chunk: *mut Chunk, offset: usize) -> Self {
        // SAFETY: by the caller's promise.
        let block = unsafe { NonNull::new_unchecked(chunk.cast::<u8>().add(offset)) };
        Self { block, offset: offset as u16 } // A chunk of several blocks is no longer than that holds.
    }
}

impl Chunk {
    /// Makes a chunk of so many blocks, and gives the first.
    fn create(kernel: &Arc<Kernel>, block: Layout, blocks: usize) -> Allocation {
        let all = Layout::from_size_align(block.size() * blocks, block.align());
        let (layout, _) = all.and_then(|all| Layout::new::<Self>().extend(all)).expect("it fits");
        // SAFETY: the layout is not empty, and has room for the padding, a `Chunk` and the blocks.
        unsafe {
            let start = alloc::alloc(layout);
            if start.is_null() {
                alloc::handle_alloc_error(layout);
            }
            let chunk = start.add(Self::padding(layout)).cast::<Self>();
            chunk.write(Self {
                unfreed: AtomicUsize::new(blocks),
                layout,
                _kernel: kernel.clone(),
            });
            Allocation::at(chunk, size_of::<Self>())
        }
    }

    /// What a highly aligned block needs goes in front, which keeps the block's offset small.
    #[inline]
    fn padding(layout: Layout) -> usize {
        const { assert!(size_of::<Self>().is_power_of_two()) };
        layout.align().saturating_sub(size_of::<Self>())
    }

    /// # Safety
    /// The caller must own so many of the chunk's unfreed blocks.
    #[inline]
    unsafe fn release(chunk: *mut Self, blocks: usize) {
        // SAFETY: the caller's blocks keep the chunk alive, and whoever frees the last has it alone.
        unsafe {
            if (*chunk).unfreed.fetch_sub(blocks, Ordering::AcqRel) == blocks {
                let header = chunk.read();
                alloc::dealloc(chunk.cast::<u8>().sub(Self::padding(header.layout)), header.layout);
            }
        }
    }
}
