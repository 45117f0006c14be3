//! The one block of memory behind a [`Future`](crate::Future): claim, result and work.
//!
//! Two cells hold the work and the result. The claim says who may touch them:
//!
//! - The work belongs to the submitter until it is accepted, then to whoever takes the task out of
//!   waiting. The kernel calls the [`HostTask`] methods that touch it only on that owner's behalf.
//! - The result belongs to that same owner until it settles the task. If the outcome is success or
//!   failure, the readers then share it, and the last of them (or the settler, if there is none) frees
//!   it. With any other outcome the readers never look at it.

use std::alloc::Layout;
use std::any::Any;
use std::cell::{Cell, UnsafeCell};
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::Arc;
use std::{mem, ptr};

use crate::arena::{self, Allocation};
use crate::error::Failure;
use crate::kernel::{Claim, HostTask, Kernel, Settled};
use crate::options::TaskOptions;
use crate::os;
use crate::outcome::Outcome;
use crate::sync::atomic::{AtomicU32, Ordering};
use crate::unstarted::Unstarted;
use crate::work::Work;

/// The place where some work waits, whatever its type.
trait Slot<T> {
    fn work(&self) -> &dyn Any;
    fn run(&mut self) -> Result<T, Failure>;
    fn release(&mut self, outcome: Outcome);
    fn hand_back(&mut self) -> Unstarted;
}

const IN_PLACE: &str = "the work leaves its slot once, last";

impl<W: Work> Slot<W::Output> for Option<W> {
    fn work(&self) -> &dyn Any {
        self.as_ref().expect(IN_PLACE)
    }

    fn run(&mut self) -> Result<W::Output, Failure> {
        self.as_mut().expect(IN_PLACE).run()
    }

    fn release(&mut self, outcome: Outcome) {
        self.take().expect(IN_PLACE).release(outcome);
    }

    fn hand_back(&mut self) -> Unstarted {
        Unstarted::new(self.take().expect(IN_PLACE))
    }
}

#[repr(C)]
struct Header<T> {
    /// Its reference to the pool is borrowed from the block's chunk, and must not be dropped.
    claim: ManuallyDrop<Claim>,
    references: AtomicU32,
    /// Of the block, in its [`arena`] chunk.
    offset: u16,
    /// Which field of `result` is live. An enum would spend a word on saying so.
    holds: Cell<Holds>,
    /// Restores the whole block's type, so that a reference to it can be one word.
    widen: fn(*mut Header<T>) -> *mut Block<T, dyn Slot<T>>,
    result: UnsafeCell<Stored<T>>,
}

#[derive(Clone, Copy)]
enum Holds {
    Nothing,
    Value,
    Failure,
}

union Stored<T> {
    nothing: (),
    value: ManuallyDrop<T>,
    failure: ManuallyDrop<Failure>,
}

impl<T> Header<T> {
    /// # Safety
    /// Nobody else may be using the result.
    #[inline]
    unsafe fn replace(&self, new: Option<Result<T, Failure>>) -> Option<Result<T, Failure>> {
        let (holds, stored) = match new {
            None => (Holds::Nothing, Stored { nothing: () }),
            Some(Ok(value)) => (Holds::Value, Stored { value: ManuallyDrop::new(value) }),
            Some(Err(error)) => (Holds::Failure, Stored { failure: ManuallyDrop::new(error) }),
        };
        // SAFETY: the caller has the result to itself, and `holds` names the live field.
        unsafe {
            let old = self.result.get().replace(stored);
            match self.holds.replace(holds) {
                Holds::Nothing => None,
                Holds::Value => Some(Ok(ManuallyDrop::into_inner(old.value))),
                Holds::Failure => Some(Err(ManuallyDrop::into_inner(old.failure))),
            }
        }
    }
}

impl<T> Drop for Header<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this borrow is exclusive.
        drop(unsafe { self.replace(None) });
    }
}

#[repr(C)]
struct Block<T, S: ?Sized> {
    header: Header<T>,
    slot: UnsafeCell<S>,
}

/// A counted reference to a block.
pub(crate) struct Promise<T>(NonNull<Header<T>>);

// SAFETY: the work and the result are `Send`, and each is touched by one thread at a time, as the
// module's rules say. Readers do share the result: `Future` is `Sync` only if `T` is.
unsafe impl<T: Send> Send for Promise<T> {}
// SAFETY: as above.
unsafe impl<T: Send> Sync for Promise<T> {}

impl<T: Send + 'static> Promise<T> {
    /// The pool's reference and the one reader's.
    #[inline(always)]
    pub(crate) fn pair<W: Work<Output = T>>(
        kernel: &Arc<Kernel>,
        work: W,
        options: &TaskOptions,
    ) -> (Self, Self) {
        let Allocation { block, offset } =
            arena::allocate(kernel, Layout::new::<Block<T, Option<W>>>());
        // SAFETY: the chunk keeps the pool alive for longer than this copy, which is never dropped.
        let claim = ManuallyDrop::new(Claim::new(unsafe { ptr::read(kernel) }, options));
        let header = Header {
            claim,
            references: AtomicU32::new(2),
            offset,
            widen: |header| header.cast::<Block<T, Option<W>>>(),
            holds: Cell::new(Holds::Nothing),
            result: UnsafeCell::new(Stored { nothing: () }),
        };
        // SAFETY: the memory is new, and has this type's layout.
        unsafe { block.cast().write(Block { header, slot: UnsafeCell::new(Some(work)) }) };
        let header = block.cast();
        (Self(header), Self(header))
    }

    /// For a task that needs a claim, but has no future.
    pub(crate) fn detached<W: Work<Output = T>>(
        kernel: &Arc<Kernel>,
        work: W,
        options: &TaskOptions,
    ) -> Self {
        let (promise, _) = Self::pair(kernel, work, options);
        promise.claim().remove_reader();
        promise
    }
}

impl<T> Promise<T> {
    #[inline]
    fn header(&self) -> &Header<T> {
        // SAFETY: this reference keeps the block alive.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub(crate) fn claim_ref(&self) -> &Claim {
        &self.header().claim
    }

    #[inline]
    fn block(&self) -> *mut Block<T, dyn Slot<T>> {
        (self.header().widen)(self.0.as_ptr())
    }

    #[inline]
    fn slot(&self) -> *mut dyn Slot<T> {
        // SAFETY: this reference keeps the block alive.
        unsafe { (*self.block()).slot.get() }
    }

    /// Futures tend to be read in the order that they were made, which is their order in memory.
    #[inline]
    pub(crate) fn prefetch_later_blocks(&self) {
        let ahead = self.0.as_ptr().wrapping_byte_add(1024);
        [ahead, ahead.wrapping_byte_add(64)].into_iter().for_each(|line| os::prefetch(line));
    }

    #[inline]
    fn has_result(&self) -> bool {
        matches!(self.claim_ref().outcome(), Some(Outcome::Succeeded | Outcome::Failed))
    }

    /// The result, if the task has settled with one and it is still there.
    ///
    /// # Safety
    /// The caller must be a reader for as long as it keeps the borrow.
    #[inline]
    pub(crate) unsafe fn result(&self) -> Option<Result<&T, &Failure>> {
        let header = self.has_result().then(|| self.header())?;
        // SAFETY: only the last reader changes a settled result, and `holds` names the live field.
        unsafe {
            match header.holds.get() {
                Holds::Nothing => None,
                Holds::Value => Some(Ok(&(*header.result.get()).value)),
                Holds::Failure => Some(Err(&(*header.result.get()).failure)),
            }
        }
    }

    /// Moves out what [`result`](Self::result) would show.
    ///
    /// # Safety
    /// No other reader may be left.
    #[inline]
    pub(crate) unsafe fn take_result(&self) -> Option<Result<T, Failure>> {
        // SAFETY: a settled result belongs to the readers.
        self.has_result().then(|| unsafe { self.header().replace(None) })?
    }

    /// Frees the result of a settled task, and reports it if it is bad news that went unread.
    ///
    /// # Safety
    /// No reader may be left, and this may be called only once.
    #[inline]
    pub(crate) unsafe fn dispose(&self) {
        // SAFETY: with no reader left, the result is the caller's alone.
        let result = unsafe { self.take_result() };
        self.claim_ref().report_if_unread(|| result?.err());
    }
}

impl<T: Send + 'static> HostTask for Promise<T> {
    #[inline]
    fn claim(&self) -> &Claim {
        self.claim_ref()
    }

    fn work(&self) -> &dyn Any {
        // SAFETY: the caller owns the work, and drops this borrow before it runs or releases it.
        unsafe { (*self.slot()).work() }
    }

    #[inline]
    fn run(&self) -> Result<(), Failure> {
        // SAFETY: the caller owns the work and the result.
        drop(unsafe { self.header().replace(Some(Ok((*self.slot()).run()?))) });
        Ok(())
    }

    #[inline]
    fn release(&self, outcome: Outcome, failure: Option<Failure>) {
        if outcome != Outcome::Succeeded {
            // SAFETY: the caller owns the result: the task has not settled, or has settled with an
            // outcome under which no reader looks.
            let unwanted = unsafe { self.header().replace(failure.map(Err)) };
            self.claim().kernel.hooks.attempt("result's destructor", || drop(unwanted));
        }
        // SAFETY: the caller owns the work.
        unsafe { (*self.slot()).release(outcome) }
    }

    fn hand_back(&self) -> Unstarted {
        // SAFETY: the caller owns the work.
        unsafe { (*self.slot()).hand_back() }
    }

    #[inline]
    fn publish(&self, settled: Settled<'_>) {
        if !settled.has_readers() {
            settled.before_user_code();
            // SAFETY: the readers were gone when the task settled, so none of them disposes.
            unsafe { self.dispose() }
        }
    }

    fn clones_freely(&self) -> bool {
        true
    }
}

impl<T> Clone for Promise<T> {
    fn clone(&self) -> Self {
        if self.header().references.fetch_add(1, Ordering::Relaxed) > u32::MAX / 2 {
            std::process::abort(); // As `Arc` does: a wrapped count would free the block early.
        }
        Self(self.0)
    }
}

impl<T> Drop for Promise<T> {
    #[inline]
    fn drop(&mut self) {
        let references = &self.header().references;
        // The holder of the only reference need not pay for an atomic write to find that out.
        if references.load(Ordering::Acquire) == 1 || references.fetch_sub(1, Ordering::AcqRel) == 1
        {
            // SAFETY: this was the last reference.
            unsafe { self.destroy() }
        }
    }
}

impl<T> Promise<T> {
    /// # Safety
    /// No other reference may be left, and this one must not be used again.
    #[inline]
    unsafe fn destroy(&mut self) {
        /// Frees the memory even if a destructor panics.
        struct Memory(NonNull<u8>, u16);

        impl Drop for Memory {
            fn drop(&mut self) {
                // SAFETY: these came from `arena::allocate`, and the block has been dropped.
                unsafe { arena::free(Allocation { block: self.0, offset: self.1 }) }
            }
        }

        let (block, _memory) = (self.block(), Memory(self.0.cast(), self.header().offset));
        // SAFETY: the block is ours alone, and each part of it is dropped once.
        unsafe {
            mem::forget(ManuallyDrop::take(&mut (*block).header.claim).into_kernel());
            block.drop_in_place();
        }
    }
}
