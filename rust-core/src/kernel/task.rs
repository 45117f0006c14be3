//! A queue entry: any task, in five words and with no allocation of its own.

use std::any::Any;
use std::cell::{Cell, UnsafeCell};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::sync::Arc;

use super::claim::Claim;
use super::run::{self, Settled};
use super::scope::Scope;
use crate::error::Failure;
use crate::hooks::TaskInfo;
use crate::metrics::Stamp;
use crate::outcome::Outcome;
use crate::unstarted::Unstarted;
use crate::work::Work;

/// A reference to a task that lives in the host's own future object, beside its [`Claim`].
///
/// An accepted task gets `run` unless it is withdrawn; then `release`, or `hand_back`; and `publish`.
/// Each comes once (`run` once a period), outside every pool lock, and on any thread. `publish` comes
/// last, except that it comes early when a running task is interrupted or a waiting one expires.
pub trait HostTask: Send + Sync + 'static {
    /// Always the same claim. This is called under pool locks, so it must do nothing else.
    fn claim(&self) -> &Claim;

    /// What hooks get from [`TaskInfo::work`]. Called only while the captures are in place.
    fn work(&self) -> &dyn Any;

    /// What to call a slow task that has no name. Called after its body, with the captures in place.
    fn describe(&self) -> Option<Arc<str>> {
        None
    }

    /// Runs the body, and keeps its value.
    fn run(&self) -> Result<(), Failure>;

    /// Frees the captures and keeps the failure. Unless the outcome is success, frees the value too.
    fn release(&self, outcome: Outcome, failure: Option<Failure>);

    /// Moves the body and its captures out, in place of `release`.
    fn hand_back(&self) -> Unstarted;

    /// Tells the host's own observers. The claim already shows the outcome.
    fn publish(&self, settled: Settled<'_>);
}

/// A second reference to a hosted task, for a layer that may have to end it.
#[derive(Clone)]
pub(crate) struct SharedTask(Arc<dyn HostTask>);

impl SharedTask {
    pub(crate) fn new<H: HostTask + Clone>(task: &H) -> Self {
        let shared = (task as &dyn Any).downcast_ref::<Self>();
        shared.cloned().unwrap_or_else(|| Self(Arc::new(task.clone())))
    }
}

impl HostTask for SharedTask {
    fn claim(&self) -> &Claim {
        self.0.claim()
    }

    fn work(&self) -> &dyn Any {
        self.0.work()
    }

    fn describe(&self) -> Option<Arc<str>> {
        self.0.describe()
    }

    fn run(&self) -> Result<(), Failure> {
        self.0.run()
    }

    fn release(&self, outcome: Outcome, failure: Option<Failure>) {
        self.0.release(outcome, failure);
    }

    fn hand_back(&self) -> Unstarted {
        self.0.hand_back()
    }

    fn publish(&self, settled: Settled<'_>) {
        self.0.publish(settled);
    }
}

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
type Storage = UnsafeCell<MaybeUninit<[usize; 3]>>;

const fn fits<E>() -> bool {
    size_of::<E>() <= size_of::<Storage>() && align_of::<E>() <= align_of::<Storage>()
}

/// Each function takes a pointer to a live value of the type that the table was made for.
/// Those that take `*mut` move the value out.
struct VTable {
    hosted: bool,
    view: unsafe fn(&Storage) -> View<'_>,
    claim: unsafe fn(&Storage) -> Option<&Claim>,
    share: unsafe fn(&Storage) -> Option<SharedTask>,
    run: unsafe fn(*mut Storage, &Scope<'_>),
    into_unstarted: unsafe fn(*mut Storage) -> Unstarted,
    drop: unsafe fn(*mut Storage),
}

impl VTable {
    fn of<E: Entry>() -> &'static Self {
        &const {
            // SAFETY: the table's contract, above, is all that these casts and reads need.
            unsafe {
                Self {
                    hosted: E::HOSTED,
                    view: |storage| (*storage.get().cast::<E>()).view(),
                    claim: |storage| (*storage.get().cast::<E>()).claim(),
                    share: |storage| (*storage.get().cast::<E>()).share(),
                    run: |storage, scope| storage.cast::<E>().read().run(scope),
                    into_unstarted: |storage| storage.cast::<E>().read().into_unstarted(),
                    drop: |storage| storage.cast::<E>().drop_in_place(),
                }
            }
        }
    }
}

/// Invariant: `storage` holds a live value of the type that `vtable` was made for.
// With the table last, an `Option<Task>` is copied in the same pieces as a `Task`. Otherwise each copy
// stalls on the stores of the one before, which doubles the cost of a task.
#[repr(C)]
pub(crate) struct Task {
    storage: Storage,
    pub(crate) stamp: Cell<Stamp>,
    vtable: &'static VTable,
}

impl Task {
    pub(crate) const fn holds_inline<W: Work>() -> bool {
        fits::<Plain<W>>()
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
        if fits::<Hosted<H>>() {
            Self::new(Hosted(task))
        } else {
            Self::new(Hosted(SharedTask(Arc::new(task))))
        }
    }

    #[inline]
    fn new<E: Entry>(entry: E) -> Self {
        assert!(fits::<E>());
        let storage = Storage::new(MaybeUninit::uninit());
        // SAFETY: an `E` fits the storage, in size and in alignment.
        unsafe { storage.get().cast::<E>().write(entry) };
        Self { vtable: VTable::of::<E>(), storage, stamp: Cell::default() }
    }

    #[inline]
    pub(crate) fn claim(&self) -> Option<&Claim> {
        // SAFETY: by the invariant.
        self.vtable.hosted.then(|| unsafe { (self.vtable.claim)(&self.storage) })?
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
        unsafe { (self.vtable.view)(&self.storage) }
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
        unsafe { (self.vtable.share)(&self.storage) }
    }

    /// Runs a task that the caller has started, and sees it to its end.
    #[inline(always)]
    pub(crate) fn run(self, scope: &Scope<'_>) {
        scope.start_timing(self.stamp.get(), self.claim());
        let mut task = ManuallyDrop::new(self);
        // SAFETY: by the invariant; the value moves out, and is not dropped here.
        unsafe { (task.vtable.run)(&raw mut task.storage, scope) }
    }

    pub(crate) fn into_unstarted(self) -> Unstarted {
        let mut task = ManuallyDrop::new(self);
        // SAFETY: as in `run`.
        unsafe { (task.vtable.into_unstarted)(&raw mut task.storage) }
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        // SAFETY: by the invariant; the storage is not used again.
        unsafe { (self.vtable.drop)(&raw mut self.storage) }
    }
}
