//! The seams that a language binding uses.

use std::any::Any;

use corepool::host::{self, Claim, HostTask, Milestone, Port, Settled, Work};

use crate::prelude::*;

fn port(pool: &ThreadPool) -> Port<'_> {
    Port::new(pool, TaskOptions::NONE)
}

/// A host's own future, which logs what the pool asks of it.
#[derive(Clone)]
struct Own(Arc<(Claim, Log<String>, Body, ThreadPool)>);

type Body = Box<dyn Fn() + Send + Sync>;

impl Own {
    fn new(pool: &ThreadPool, body: impl Fn() + Send + Sync + 'static) -> Self {
        Self(Arc::new((port(pool).new_claim(), Log::new(), Box::new(body), pool.clone())))
    }

    fn calls(&self) -> &Log<String> {
        &self.0.1
    }
}

/// Letting go of any reference is the host's code, which may call the pool or wait for its own lock.
impl Drop for Own {
    fn drop(&mut self) {
        self.0.3.stats();
    }
}

impl HostTask for Own {
    fn claim(&self) -> &Claim {
        &self.0.0
    }

    fn work(&self) -> &dyn Any {
        self
    }

    fn run(&self) -> Result<(), Failure> {
        self.calls().push("run".into());
        (self.0.2)();
        Ok(())
    }

    fn release(&self, outcome: Outcome, failure: Option<Failure>) {
        self.calls().push(format!("release {outcome:?} {}", failure.is_some()));
    }

    fn hand_back(&self) -> Unstarted {
        self.calls().push("hand back".into());
        Unstarted::new(Finalized(7, Log::new()))
    }

    fn publish(&self, settled: Settled<'_>) {
        settled.before_user_code();
        assert_eq!(self.claim().outcome(), Some(settled.outcome()));
        self.calls().push("publish".into());
    }
}

/// Work that fails if its number is 0, and logs how it is released.
struct Finalized(u32, Log<Outcome>);

impl Work for Finalized {
    type Output = u32;

    fn run(&mut self) -> Result<u32, Failure> {
        if self.0 == 0 { Err(Failure::new(std::fmt::Error)) } else { Ok(self.0) }
    }

    fn release(self, outcome: Outcome) {
        self.1.push(outcome);
    }
}

#[test]
fn a_hosts_task_gets_each_call_once_in_order_however_it_ends() {
    let (pool, gate) = (fixed(1), Gate::new());
    let submit = |task: Own| port(&pool).submit_task(task.clone()).map(|()| task).unwrap();
    let [succeeds, fails] = [|| (), boom].map(|body| submit(Own::new(&pool, body)));
    let interrupted = submit(Own::new(&pool, gate.task()));
    let [cancelled, handed_back] = [(); 2].map(|()| submit(Own::new(&pool, || ())));
    gate.wait_for(1);
    assert!(host::cancel(&cancelled, false) && host::cancel(&interrupted, true));
    assert_eq!(host::wait(&interrupted, Milestone::Settled, None), Ok(Outcome::Cancelled));
    assert_eq!(host::wait(&interrupted, Milestone::Left, Some(ZERO)), Err(WaitError::TimedOut));
    assert_eq!(pool.shutdown_now().into_iter().count(), 1);
    gate.open();
    finish(&pool);
    succeeds.calls().assert_mentions(&["run", "release Succeeded false", "publish"]);
    fails.calls().assert_mentions(&["run", "release Failed true", "publish"]);
    interrupted.calls().assert_mentions(&["run", "publish", "release Cancelled false"]);
    cancelled.calls().assert_mentions(&["release Cancelled false", "publish"]);
    handed_back.calls().assert_mentions(&["hand back", "publish"]);
    for task in [succeeds, fails, interrupted, cancelled, handed_back] {
        assert_eq!(Arc::strong_count(&task.0), 1, "the pool has let go of it");
    }
}

#[test]
fn a_cancelled_tasks_key_and_deadline_let_go_of_it_outside_the_locks() {
    let pool = fixed(1);
    let gate = occupy(&pool, 1);
    for (key, queue_timeout) in [(Some(1.into()), None), (None, Some(Some(HOUR)))] {
        let mut options = TaskOptions::default();
        (options.key, options.queue_timeout) = (key, queue_timeout);
        let port = Port::new(&pool, &options);
        let tasks = [(); 2].map(|()| Own::new(&pool, || ()));
        tasks.iter().for_each(|task| port.submit_task(task.clone()).unwrap());
        assert!(tasks.iter().all(|task| host::cancel(task, false)));
        assert!(tasks.iter().all(|task| Arc::strong_count(&task.0) == 1));
    }
    gate.open();
}

#[test]
fn a_deadline_that_no_longer_applies_lets_go_of_its_task_outside_the_locks() {
    let (pool, limit) = (fixed(1), Duration::from_millis(100));
    for run_timeout in [None, Some(HOUR)] {
        let mut options = TaskOptions::default();
        (options.queue_timeout, options.run_timeout) = (Some(Some(limit)), Some(run_timeout));
        // Run by its waiter, it leaves the deadline with the pool's last reference.
        let (inner, its_pool) =
            (Own::new(&pool, move || std::thread::sleep(limit * 2)), pool.clone());
        let outer = pool.submit(move || {
            Port::new(&its_pool, &options).submit_task(inner.clone()).unwrap();
            host::wait(&inner, Milestone::Left, None).unwrap();
            inner
        });
        let inner = outer.unwrap().get().unwrap();
        eventually(|| Arc::strong_count(&inner.0) == 1);
    }
}

#[test]
fn a_refused_task_is_untouched_and_may_be_submitted_in_another_way() {
    let pool = build(Builder::single().max_timers(1));
    let (timer, task) = (pool.schedule(HOUR, || ()).unwrap(), Own::new(&pool, || ()));
    let series = Schedule::Repeat(Repeat::fixed_rate(ZERO, HOUR));
    assert!(port(&pool).schedule_task(series, task.clone()).is_err());
    task.calls().assert_mentions(&[]);
    port(&pool).submit_task(task.clone()).unwrap();
    assert_eq!(host::wait(&task, Milestone::Left, Some(PATIENCE)), Ok(Outcome::Succeeded));
    assert!(timer.cancel());
}

#[test]
fn a_claim_of_another_pool_or_one_that_was_accepted_is_turned_away() {
    let (pool, other) = (fixed(1), fixed(1));
    let task = Own::new(&pool, || ());
    let is_taken = |pool| {
        let submit = std::panic::AssertUnwindSafe(|| port(pool).submit_task(task.clone()));
        std::panic::catch_unwind(submit).is_ok()
    };
    assert_eq!([&other, &pool, &pool].map(is_taken), [false, true, false]);
}

#[test]
fn a_hosts_tasks_can_be_batched_invoked_and_watched() {
    let pool = fixed(2);
    let [batched, all, any] = [(); 3].map(|()| [boom, || ()].map(|body| Own::new(&pool, body)));
    let done = CompletionQueue::new(&pool);
    batched.iter().for_each(|task| done.watch_task(task, Milestone::Left, ()));
    assert_eq!(port(&pool).submit_all_tasks(batched).accepted.len(), 2);
    assert_eq!(done.iter().count(), 2);
    port(&pool).invoke_all_tasks(&all, None).unwrap();
    assert_eq!(all.map(|t| t.claim().outcome()), [Outcome::Failed, Outcome::Succeeded].map(Some));
    assert_eq!(port(&pool).invoke_any_tasks(&any, None).unwrap(), Some(1));
}

#[test]
fn work_is_released_once_with_its_outcome_unless_it_is_still_the_callers() {
    let ((pool, _incidents), log) = (reporting(sized(1, 1, 2)), Log::new());
    let work = |number| Finalized(number, log.clone());
    let Err(TaskError::Failed(failure)) = port(&pool).submit(work(0)).unwrap().get() else {
        panic!()
    };
    assert!(failure.downcast_ref::<std::fmt::Error>().is_some());
    let _gate = occupy(&pool, 1);
    (1..=2).for_each(|number| port(&pool).execute(work(number)).unwrap());
    assert_eq!(port(&pool).execute(work(3)).unwrap_err().work.0, 3);

    pool.reconfigure(Settings::new().rejection(Policy::Discard)).unwrap();
    let returned = port(&pool).returning_discards().execute(work(4)).unwrap_err();
    assert!(matches!(returned.reason, Refusal::Discarded) && returned.work.0 == 4);
    port(&pool).execute(work(5)).unwrap();
    let mut unstarted = pool.shutdown_now().into_iter();
    assert_eq!(unstarted.next().unwrap().into_work::<Finalized>().unwrap().0, 1);
    drop(unstarted);
    let reasons = [DropReason::Discarded, DropReason::HandedBack].map(Outcome::Dropped);
    assert_eq!(log.all(), [Outcome::Failed, reasons[0], reasons[1]]);
}

#[test]
fn hooks_can_see_the_hosts_work() {
    let seen = Log::new();
    let log = seen.clone();
    let look = move |task: TaskInfo<'_>| log.push(task.work::<Finalized>().map(|work| work.0));
    let pool = build(Builder::single().before_task(look));
    port(&pool).execute(Finalized(1, Log::new())).unwrap();
    port(&pool).submit(Finalized(2, Log::new())).unwrap();
    pool.reconfigure(Settings::new().run_timeout(HOUR)).unwrap();
    port(&pool).execute(Finalized(3, Log::new())).unwrap();
    pool.execute(|| ()).unwrap();
    assert_eq!(seen.wait_for(4), [Some(1), Some(2), Some(3), None]);
}

#[test]
fn the_park_wrapper_can_give_up_any_wait_and_nothing_is_lost() {
    let tester = here();
    let pool = build(
        sized(1, 1, 1)
            .rejection(Policy::Block(None))
            .park_wrapper(move |park| while !park.wait(Some(ms(1))) && here() != tester {}),
    );
    let gate = occupy(&pool, 1);
    let future = pool.submit(|| 7).unwrap();
    assert!(matches!(future.wait(None), Err(TaskError::Wait(WaitError::Aborted))));
    assert!(matches!(pool.execute(|| ()).unwrap_err().reason, Refusal::Aborted));
    assert_eq!(pool.wait_idle(None), Err(WaitError::Aborted));
    assert_eq!(CompletionQueue::<()>::new(&pool).take(None), Err(WaitError::Aborted));
    assert_eq!(pool.close(None).unwrap_err(), WaitError::Aborted);
    gate.open();
    eventually(|| pool.is_terminated());
    assert_eq!(future.get().unwrap(), 7);
}

#[test]
fn the_park_wrapper_surrounds_an_idle_worker_and_a_sleeping_task() {
    let parked = Log::new();
    let log = parked.clone();
    let pool = build(Builder::single().park_wrapper(move |park| {
        log.push(here());
        while !park.wait(None) {}
    }));
    pool.prestart_core_worker().unwrap();
    let worker = parked.wait_for(1)[0];
    let parks_of_sleep = pool.submit(move || {
        let count = || parked.all().iter().filter(|&&thread| thread == worker).count();
        let before = count();
        sleep(ms(1)).map(|()| count() - before)
    });
    assert_eq!(parks_of_sleep.unwrap().get().unwrap(), Ok(1));
}

#[test]
fn on_room_calls_back_once_when_there_is_room_or_never_will_be() {
    let (pool, log) = (build(sized(1, 1, 1)), Log::new());
    let _gate = occupy(&pool, 1);
    port(&pool).on_room(log.task("at once"));
    let queued = pool.submit(|| ()).unwrap();
    port(&pool).on_room(log.task("after the cancel"));
    assert!(log.len() == 1 && queued.cancel());
    pool.execute(|| ()).unwrap();
    port(&pool).on_room(log.task("at shutdown"));
    assert_eq!(log.len(), 2);
    pool.shutdown();
    assert_eq!(log.all(), ["at once", "after the cancel", "at shutdown"]);
}

#[test]
fn an_abandoned_pool_is_not_waited_for_and_still_finishes() {
    let (pool, gate) = (fixed(1), Gate::new());
    let future = pool.submit(gate.then(host::is_in_task)).unwrap();
    assert!(!host::is_in_task());
    host::abandon(&pool);
    assert!(pool.is_shutdown());
    drop(pool);
    gate.open();
    assert!(future.get().unwrap());
}
