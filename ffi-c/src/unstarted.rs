//! The list of tasks that a pool hands back.

use std::ffi::CString;
use std::ptr;

use corepool::host::Work;
use corepool::{DropReason, Failure, HandedBack, Outcome, TaskError, Unstarted};

use crate::boundary::{c_string, free, required, status, value};
use crate::job::{Job, corepool_task_info};
use crate::status::{COREPOOL_TAKEN, Error, Result, corepool_status};
use crate::task::corepool_failure;
use crate::tsan;

/// The tasks that a pool handed back: in queue order, then those behind keys, then the timers.
/// One thread at a time may use a list. It outlives its pool.
pub struct corepool_unstarted {
    /// Until an entry is looked at, so that the core reports a list that is thrown away.
    unread: Option<HandedBack>,
    entries: Vec<Entry>,
}

struct Entry {
    job: Job,
    name: Option<CString>,
    tag: usize,
    /// Made once the entry is in its place, since it points into it.
    info: Option<corepool_task_info>,
    is_taken: bool,
    failure: Option<Failure>,
}

impl Entry {
    fn new(task: Unstarted) -> Self {
        let (name, tag) = (task.name().map(c_string), task.tag());
        Self { job: Job::taken_from(task), name, tag, info: None, is_taken: false, failure: None }
    }

    fn take(&mut self) -> Result<Job> {
        if std::mem::replace(&mut self.is_taken, true) {
            return Err(Error::new(COREPOOL_TAKEN, "the entry has been taken already"));
        }
        Ok(self.job)
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        if !self.is_taken {
            self.job.release(Outcome::Dropped(DropReason::HandedBack));
        }
    }
}

impl corepool_unstarted {
    pub(crate) fn new(mut tasks: HandedBack) -> Box<Self> {
        tasks.retain(|task| !task.work().is_some_and(Job::borrows_arg));
        tsan::observe();
        Box::new(Self { unread: Some(tasks), entries: Vec::new() })
    }

    fn entry(list: Option<&mut Self>, index: usize) -> Result<&mut Entry> {
        let list = required("list", list)?;
        if let Some(tasks) = list.unread.take_if(|tasks| index < tasks.len()) {
            list.entries = tasks.into_iter().map(Entry::new).collect();
        }
        let past_end = || Error::invalid("index", index, "it is past the end of the list");
        list.entries.get_mut(index).ok_or_else(past_end)
    }
}

/// How many entries the list has, taken ones included.
#[unsafe(no_mangle)]
pub extern "C" fn corepool_unstarted_count(list: Option<&corepool_unstarted>) -> usize {
    value(|| {
        let list = required("list", list)?;
        Ok(list.unread.as_ref().map_or(list.entries.len(), HandedBack::len))
    })
}

/// Shows an entry, until the list is freed; or returns NULL for an index past the end. Its argument
/// stays the list's.
#[unsafe(no_mangle)]
pub extern "C" fn corepool_unstarted_get(
    list: Option<&mut corepool_unstarted>,
    index: usize,
) -> *const corepool_task_info {
    value(|| {
        let Entry { job, name, tag, info, .. } = corepool_unstarted::entry(list, index)?;
        Ok(ptr::from_ref(info.get_or_insert_with(|| job.info(name, *tag))))
    })
}

/// Makes an entry's argument yours, so that its finalizer will not run. Returns COREPOOL_TAKEN the
/// second time.
#[unsafe(no_mangle)]
pub extern "C" fn corepool_unstarted_take(
    list: Option<&mut corepool_unstarted>,
    index: usize,
) -> corepool_status {
    status(|| corepool_unstarted::entry(list, index)?.take().map(drop))
}

/// Takes an entry, runs it once on this thread, and finalizes it. Returns COREPOOL_OK, TASK_FAILED or
/// TAKEN. Its result is destroyed, and its old future stays as it is.
#[unsafe(no_mangle)]
#[must_use]
pub extern "C" fn corepool_unstarted_run(
    list: Option<&mut corepool_unstarted>,
    index: usize,
) -> corepool_status {
    status(|| {
        let entry = corepool_unstarted::entry(list, index)?;
        entry.failure = Unstarted::new(entry.take()?).run().err();
        entry.failure.clone().map_or(Ok(()), |failure| Err(TaskError::Failed(failure).into()))
    })
}

/// What corepool_unstarted_run() of an entry failed with, or NULL. It lasts until the list is freed.
#[unsafe(no_mangle)]
pub extern "C" fn corepool_unstarted_failure(
    list: Option<&mut corepool_unstarted>,
    index: usize,
) -> *const corepool_failure {
    value(|| Ok(corepool_failure::of(corepool_unstarted::entry(list, index)?.failure.as_ref())))
}

/// Frees the list, and finalizes the entries that were not taken, with COREPOOL_HANDED_BACK. If it has
/// entries and you looked at none, the loss is reported to the pool's error handler.
#[unsafe(no_mangle)]
pub extern "C" fn corepool_unstarted_free(list: Option<Box<corepool_unstarted>>) {
    free(list);
}
