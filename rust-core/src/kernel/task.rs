//! Any task behind one type: a queue entry of five words, or two for a task with a claim.

use std::any::Any;
use std::cell::{Cell, UnsafeCell};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::Deref;

use super::claim::Claim;
use super::host_task::{HostTask, Indirect};
use super::run;
use super::scope::Scope;
use crate::hooks::TaskInfo;
use crate::metrics::Stamp;
use crate::unstarted::Unstarted;
use crate::work::Work;

/// The two kinds of task, with and without a claim, behind one interface.
trait Entry: Send + Sized + 'static {
    const HOSTED: bool;

    fn view(&self) -> View<'_>;
    fn claim(&self) -> Option<&Claim>;
    fn run(self, scope: &Scope<'_>);
    fn share(&self) -> Option<SharedTask>;
    fn into_unstarted(self) -> Unstarted;
}

pub(crate) enum View<'a> {
    Plain(&'a dyn Any),
    Hosted(&'a dyn HostTask),
}

struct Plain<W>(W);

/// Work that is too big for an entry.
struct Boxed<W>(Box<W>);

struct Hosted<H>(H);

macro_rules! plain_entry {
    ($wrapper:ident, $($deref:tt)?) => {
        impl<W: Work> Entry for $wrapper<W> {
            const HOSTED: bool = false;

            fn view(&self) -> View<'_> {
                View::Plain(&$($deref)? self.0)
            }

            fn claim(&self) -> Option<&Claim> {
                None
            }

            #[inline]
            fn run(self, scope: &Scope<'_>) {
                run::run_plain($($deref)? self.0, scope);
            }

            fn share(&self) -> Option<SharedTask> {
                None
            }

            fn into_unstarted(self) -> Unstarted {
                Unstarted::new($($deref)? self.0)
            }
        }
    };
}

plain_entry!(Plain,);
plain_entry!(Boxed, *);

impl<H: HostTask + Clone> Entry for Hosted<H> {
    const HOSTED: bool = true;

    fn view(&self) -> View<'_> {
        View::Hosted(&self.0)
    }

    #[inline]
    fn claim(&self) -> Option<&Claim> {
        Some(self.0.claim())
    }

    #[inline]
    fn run(self, scope: &Scope<'_>) {
        run::run_hosted(&self.0, scope);
    }

    fn share(&self) -> Option<SharedTask> {
        Some(SharedTask::new(&self.0))
    }

    fn into_unstarted(self) -> Unstarted {
        self.0.hand_back()
    }
}

/// In a cell because work may change itself through a shared reference.
struct Storage<const WORDS: usize>(UnsafeCell<MaybeUninit<[usize; WORDS]>>);

impl<const WORDS: usize> Storage<WORDS> {
    const fn fits<E>() -> bool {
        size_of::<E>() <= size_of::<Self>() && align_of::<E>() <= align_of::<Self>()
    }

    #[inline]
    fn new<E>(value: E) -> Self {
        assert!(Self::fits::<E>());
        let storage = Self(UnsafeCell::new(MaybeUninit::uninit()));
        // SAFETY: an `E` fits, in size and in alignment.
        unsafe { storage.place().cast::<E>().write(value) };
        storage
    }

    #[inline]
    fn place(&self) -> *mut () {
        self.0.get().cast()
    }
}

/// Each function takes a pointer to a live value of the type that the table was made for. The last
/// three move the value out. What the first two return lasts only as long as the value stays.
struct VTable {
    hosted: bool,
    view: unsafe fn(*mut ()) -> View<'static>,
    claim: unsafe fn(*mut ()) -> Option<&'static Claim>,
    share: unsafe fn(*mut ()) -> Option<SharedTask>,
    run: unsafe fn(*mut (), &Scope<'_>),
    into_unstarted: unsafe fn(*mut ()) -> Unstarted,
    drop: unsafe fn(*mut ()),
}

impl VTable {
    fn of<E: Entry>() -> &'static Self {
        &const {
            // SAFETY: the table's contract, above, is all that these casts and reads need.
            unsafe {
                Self {
                    hosted: E::HOSTED,
                    view: |place| (*place.cast::<E>()).view(),
                    claim: |place| (*place.cast::<E>()).claim(),
                    share: |place| (*place.cast::<E>()).share(),
                    run: |place, scope| place.cast::<E>().read().run(scope),
                    into_unstarted: |place| place.cast::<E>().read().into_unstarted(),
                    drop: |place| place.cast::<E>().drop_in_place(),
                }
            }
        }
    }
}

/// Invariant: `storage` holds a live value of the type that `vtable` was made for. A hosted task takes
/// only its first word.
// With the table last, an `Option<Task>` is copied in the same pieces as a `Task`. Otherwise each copy
// stalls on the stores of the one before, which doubles the cost of a task.
#[repr(C)]
pub(crate) struct Task {
    storage: Storage<3>,
    pub(crate) stamp: Cell<Stamp>,
    vtable: &'static VTable,
}

impl Task {
    pub(crate) const fn holds_inline<W: Work>() -> bool {
        Storage::<3>::fits::<Plain<W>>()
    }

    pub(crate) const fn hosts_inline<H>() -> bool {
        Storage::<1>::fits::<H>()
    }

    #[inline]
    pub(crate) fn plain<W: Work>(work: W) -> Self {
        if Self::holds_inline::<W>() {
            Self::new(Plain(work))
        } else {
            Self::new(Boxed(Box::new(work)))
        }
    }

    #[inline]
    pub(crate) fn hosted<H: HostTask + Clone>(task: H) -> Self {
        SharedTask::owning(task).into()
    }

    #[inline]
    fn new<E: Entry>(entry: E) -> Self {
        Self { vtable: VTable::of::<E>(), storage: Storage::new(entry), stamp: Cell::default() }
    }

    #[inline]
    pub(crate) fn claim(&self) -> Option<&Claim> {
        // SAFETY: by the invariant.
        self.vtable.hosted.then(|| unsafe { (self.vtable.claim)(self.storage.place()) })?
    }

    #[inline]
    pub(crate) fn stamped(self, stamp: Stamp) -> Self {
        self.stamp.set(stamp);
        self
    }

    /// A task that was withdrawn while its entry stayed behind.
    pub(crate) fn is_dead(&self) -> bool {
        self.claim().is_some_and(|claim| !claim.phase().is_waiting())
    }

    pub(crate) fn view(&self) -> View<'_> {
        // SAFETY: by the invariant.
        unsafe { (self.vtable.view)(self.storage.place()) }
    }

    pub(crate) fn info(&self) -> TaskInfo<'_> {
        match self.view() {
            View::Plain(work) => TaskInfo { name: None, tag: 0, work },
            View::Hosted(task) => run::info_of(task),
        }
    }

    /// `None` for a task with no claim.
    pub(crate) fn share(&self) -> Option<SharedTask> {
        // SAFETY: by the invariant.
        unsafe { (self.vtable.share)(self.storage.place()) }
    }

    /// Runs a task that the caller has started, and sees it to its end.
    #[inline(always)]
    pub(crate) fn run(self, scope: &Scope<'_>) {
        scope.start_timing(self.stamp.get(), self.claim());
        let task = ManuallyDrop::new(self);
        // SAFETY: by the invariant; the value moves out, and is not dropped here.
        unsafe { (task.vtable.run)(task.storage.place(), scope) }
    }

    /// The same reference in less room. The task must have a claim.
    #[inline]
    pub(crate) fn into_shared(self) -> SharedTask {
        assert!(self.vtable.hosted);
        let task = ManuallyDrop::new(self);
        // SAFETY: by the invariant, the first word is all of it. It moves out, and is not dropped here.
        let storage = unsafe { task.storage.place().cast::<Storage<1>>().read() };
        SharedTask { storage, vtable: task.vtable }
    }

    pub(crate) fn into_unstarted(self) -> Unstarted {
        let task = ManuallyDrop::new(self);
        // SAFETY: as in `run`.
        unsafe { (task.vtable.into_unstarted)(task.storage.place()) }
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        // SAFETY: by the invariant; the storage is not used again.
        unsafe { (self.vtable.drop)(self.storage.place()) }
    }
}

/// A reference to a hosted task, for a layer that keeps it or may have to end it.
///
/// Dropping the last clone runs the host's code, even if the host has references of its own. So one
/// that is taken out of the pool's state is dropped after the unlock.
///
/// Invariant: as for [`Task`], and the table is that of a hosted task.
pub(crate) struct SharedTask {
    storage: Storage<1>,
    vtable: &'static VTable,
}

// SAFETY: it holds a `HostTask`, which is `Sync`.
unsafe impl Sync for SharedTask {}

impl SharedTask {
    /// A second reference, which may be cloned under a pool lock.
    pub(crate) fn new<H: HostTask + Clone>(task: &H) -> Self {
        if task.clones_freely() {
            Self::owning(task.clone())
        } else {
            Self::owning(Indirect::new(task.clone()))
        }
    }

    #[inline]
    pub(crate) fn owning<H: HostTask + Clone>(task: H) -> Self {
        #[inline]
        fn erase<H: HostTask + Clone>(task: H) -> SharedTask {
            SharedTask { storage: Storage::new(Hosted(task)), vtable: VTable::of::<Hosted<H>>() }
        }
        if Task::hosts_inline::<H>() { erase(task) } else { erase(Indirect::new(task)) }
    }

    /// Quicker than by way of `Deref`.
    #[inline]
    pub(crate) fn claim(&self) -> &Claim {
        // SAFETY: by the invariant.
        unsafe { (self.vtable.claim)(self.storage.place()) }.expect("it is hosted")
    }
}

impl Deref for SharedTask {
    type Target = dyn HostTask;

    fn deref(&self) -> &dyn HostTask {
        // SAFETY: by the invariant.
        match unsafe { (self.vtable.view)(self.storage.place()) } {
            View::Hosted(task) => task,
            View::Plain(_) => unreachable!("it is hosted"),
        }
    }
}

impl Clone for SharedTask {
    fn clone(&self) -> Self {
        // SAFETY: by the invariant.
        unsafe { (self.vtable.share)(self.storage.place()) }.expect("it is hosted")
    }
}

impl From<SharedTask> for Task {
    #[inline]
    fn from(task: SharedTask) -> Self {
        let task = ManuallyDrop::new(task);
        // SAFETY: the value moves out, and is not dropped here.
        let storage = Storage::new(unsafe { std::ptr::read(&task.storage) });
        Self { storage, stamp: Cell::default(), vtable: task.vtable }
    }
}

impl Drop for SharedTask {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: by the invariant; the storage is not used again.
        unsafe { (self.vtable.drop)(self.storage.place()) }
    }
}
