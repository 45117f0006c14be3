//! The timer thread, which serves timers and deadlines, and the courier that runs errands for it.
//!
//! The timer thread runs no user code, so nothing can make it late. When an expiry leaves captures to
//! release or callbacks to call, and every worker may be stuck, the courier does that. Each starts
//! when it is first needed and ends soon after it last was.

use std::sync::Arc;
use std::time::Duration;
use std::{io, mem};

use crate::kernel::{Errand, Inbox, Kernel, Locked, State, run_errands};
use crate::os;
use crate::park::Parker;
use crate::time::Moment;

/// How long an unused thread stays, so that a sparse series of timers does not start one each.
const LINGER: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Clock {
    /// The timer thread, and the moment by which it will look again.
    ticker: Option<(Arc<Parker>, Moment)>,
    /// Tasks that may set a deadline or become a timer again.
    pins: usize,
    courier: Option<Arc<Parker>>,
    errands: Vec<Errand>,
}

impl Clock {
    #[inline]
    pub(super) fn is_running(&self) -> bool {
        self.ticker.is_some()
    }

    #[inline]
    pub(super) fn wake_by(&mut self, due: Moment) {
        if let Some((parker, looks_at)) = &mut self.ticker
            && due < *looks_at
        {
            *looks_at = due;
            parker.unpark();
        }
    }
}

impl Inbox {
    #[inline]
    pub(super) fn start_clock(&mut self, kernel: &Arc<Kernel>) -> io::Result<()> {
        // A terminated pool is about to refuse the task, and nobody would join a new thread.
        if self.layers.clock.ticker.is_none() && self.state < State::Tidying {
            let parker = start_service(kernel, "timer", tick)?;
            self.layers.clock.ticker = Some((parker, Moment::NEVER));
        }
        Ok(())
    }

    pub(super) fn pin_clock(&mut self, kernel: &Arc<Kernel>) -> io::Result<()> {
        self.start_clock(kernel)?;
        self.layers.clock.pins += 1;
        Ok(())
    }

    pub(super) fn unpin_clock(&mut self) {
        self.layers.clock.pins -= 1;
        self.let_clock_go_if_unused();
    }

    pub(super) fn let_clock_go_if_unused(&mut self) {
        if self.layers.clock.ticker.is_some() && !self.needs_clock() {
            self.layers.clock.wake_by(Moment::now().plus(LINGER));
        }
    }

    fn needs_clock(&self) -> bool {
        self.layers.clock.pins + self.layers.timers.len() > 0
    }
}

impl Locked<'_> {
    /// Makes both threads see that the pool has terminated.
    pub(crate) fn dismiss_services(&mut self) {
        let clock = &self.layers.clock;
        let ticker = clock.ticker.as_ref().map(|(parker, _)| parker.clone());
        ticker.into_iter().chain(clock.courier.clone()).for_each(|parker| self.wake(parker));
    }
}

fn start_service(
    kernel: &Arc<Kernel>,
    role: &str,
    serve: fn(&Arc<Kernel>, &Parker),
) -> io::Result<Arc<Parker>> {
    let parker = Arc::<Parker>::default();
    let (its_kernel, its_parker) = (kernel.clone(), parker.clone());
    kernel.spawner.start_service(role, move || serve(&its_kernel, &its_parker))?;
    Ok(parker)
}

fn tick(kernel: &Arc<Kernel>, parker: &Parker) {
    os::set_precise_timers(true);
    // Not an `Option`: the optimizer may compare the payload of a `None`, which Valgrind reports.
    let mut leaves_at = Moment::NEVER;
    loop {
        let mut errands = Vec::new();
        let mut pool = kernel.lock_leaving(&mut errands);
        let now = Moment::now();
        pool.release_due_timers(now);
        let overdue = pool.close_overdue(now);

        leaves_at =
            if pool.needs_clock() { Moment::NEVER } else { leaves_at.min(now.plus(LINGER)) };
        let leaves = pool.state >= State::Tidying || leaves_at <= now;
        let layers = &mut pool.layers;
        let (_, looks_at) = layers.clock.ticker.as_mut().expect("this is the timer thread");
        // A promise to look is kept even if its timer has gone, which saves a wake-up for the next.
        let promised = Some(*looks_at).filter(|&at| at > now);
        let reasons = [promised, layers.timers.next_due(), layers.deadlines.next_due()];
        let next =
            reasons.into_iter().map(|at| at.unwrap_or(Moment::NEVER)).fold(leaves_at, Moment::min);
        *looks_at = next;
        if leaves {
            layers.clock.ticker = None;
        }
        drop(pool);

        errands.extend(overdue.into_iter().map(|task| task.announce()));
        if !errands.is_empty() {
            send_to_courier(kernel, errands);
        }
        if leaves {
            return;
        }
        parker.park(next);
    }
}

fn send_to_courier(kernel: &Arc<Kernel>, mut errands: Vec<Errand>) {
    let mut inbox = kernel.inbox();
    let clock = &mut inbox.layers.clock;
    if clock.courier.is_none() {
        // Threads inherit the setting, and the courier may start workers.
        os::set_precise_timers(false);
        clock.courier = start_service(kernel, "courier", deliver).ok();
        os::set_precise_timers(true);
    }
    let courier = clock.courier.clone();
    if courier.is_some() {
        clock.errands.append(&mut errands);
    }
    drop(inbox);
    match courier {
        Some(courier) => courier.unpark(),
        // With no thread to be had, late timers are better than futures that never complete.
        None => run_errands(kernel, errands.into_iter()),
    }
}

fn deliver(kernel: &Arc<Kernel>, parker: &Parker) {
    let mut lingered = false;
    while !kernel.is_inherited() {
        let mut inbox = kernel.inbox();
        let errands = mem::take(&mut inbox.layers.clock.errands);
        if errands.is_empty() && (lingered || inbox.state >= State::Tidying) {
            inbox.layers.clock.courier = None;
            return;
        }
        drop(inbox);
        lingered = errands.is_empty() && !parker.park(Moment::now().plus(LINGER));
        run_errands(kernel, errands.into_iter());
    }
}
