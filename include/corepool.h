/*
 * corepool: a thread pool for blocking work, with the contract of Java's ThreadPoolExecutor.
 * SPDX-License-Identifier: MIT OR Apache-2.0
 * Generated from ffi-c/src by `make header`.
 *
 * These rules hold for every function, unless its comment says otherwise.
 *
 * Threads.    Any thread may call any function at any time, from a task or another callback too.
 *             No call on a handle may follow or overlap the call that frees it.
 * Errors.     A status other than COREPOOL_OK leaves a message in corepool_last_error(), and writes
 *             no output. A NULL, an unknown enum value or a wrong struct size is
 *             COREPOOL_INVALID_ARGUMENT, and changes nothing. Given NULL, a function that returns
 *             no status leaves the message and returns false, 0 or NULL. Freeing NULL does nothing.
 * Ownership.  After any status but COREPOOL_OK, all that you passed is still yours, and none of it
 *             will be called. After COREPOOL_OK, the finalizer or destructor that you gave runs
 *             exactly once. Strings and structs are copied before the call returns.
 * Time.       Durations are nanoseconds on the monotonic clock. A time limit of 0 only checks,
 *             COREPOOL_FOREVER waits without one, and a negative one is invalid.
 * Callbacks.  They run outside every pool lock. They must return: no longjmp, pthread_exit,
 *             pthread_cancel or C++ exception may leave one. exit() is allowed.
 * Fork.       In the child, an inherited pool and its unfinished futures give COREPOOL_FORKED, and
 *             can be freed. New pools work.
 */

#ifndef COREPOOL_H
#define COREPOOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// As a time limit or a timeout setting: none.
#define COREPOOL_FOREVER INT64_MAX

// As a `queue_capacity`: as many tasks as memory holds.
#define COREPOOL_UNBOUNDED INT64_MAX

// In a numeric field of a config or of options: no value is given, so the default applies.
#define COREPOOL_UNSET INT32_MIN

#if defined(__GNUC__)
#define COREPOOL_MUST_USE __attribute__((warn_unused_result))
#else
#define COREPOOL_MUST_USE
#endif

// The version of this header. corepool_version() gives the library's.
#define COREPOOL_VERSION_MAJOR 0
#define COREPOOL_VERSION_MINOR 1
#define COREPOOL_VERSION_PATCH 0
#define COREPOOL_VERSION_STRING "0.1.0"
#define COREPOOL_VERSION \
    (COREPOOL_VERSION_MAJOR * 1000000 + COREPOOL_VERSION_MINOR * 1000 + COREPOOL_VERSION_PATCH)

// The failure code that corepool.hpp keeps for itself. Its `detail` is a std::exception_ptr.
#define COREPOOL_EXCEPTION_CODE -2000000001

// How many buckets a histogram has.
#define COREPOOL_BUCKETS 26

// What a call returns. Where it is called an outcome, it is how a task ended: COREPOOL_OK,
// TASK_FAILED, CANCELLED, RUN_TIMEOUT, DISCARDED, EVICTED, EXPIRED, HANDED_BACK or NO_WORKER.
typedef enum {
    // Success.
    COREPOOL_OK = 0,
    // A NULL, or a value that is out of range or contradicts another.
    COREPOOL_INVALID_ARGUMENT = 1,
    // There was no room for the task, or none came within `block_timeout`.
    COREPOOL_REJECTED = 2,
    // The pool takes no more tasks, or the supervisor is closed.
    COREPOOL_SHUT_DOWN = 3,
    // The rejection policy dropped the task, or it was a timer of a pool that was freed.
    COREPOOL_DISCARDED = 4,
    // The task is `non_blocking`, and the policy would have made the caller wait or run it.
    COREPOOL_WOULD_BLOCK = 5,
    // A thread was needed, and none could be started.
    COREPOOL_NO_WORKER = 6,
    // The pool holds `max_timers` timers already.
    COREPOOL_TOO_MANY_TIMERS = 7,
    // The rejection callback failed, or returned no policy.
    COREPOOL_CALLBACK_FAILED = 8,
    // This wait ran out. What it waited for is unaffected.
    COREPOOL_TIMEOUT = 9,
    // A task waited without a limit for its own pool to be done, or waits are nested too deep.
    COREPOOL_WOULD_DEADLOCK = 10,
    // The pool or the supervisor belongs to the process that this one was forked from.
    COREPOOL_FORKED = 11,
    // The task's body, or the `before_task` hook, returned a failure code.
    COREPOOL_TASK_FAILED = 12,
    // A user cancelled the task.
    COREPOOL_CANCELLED = 13,
    // The task ran past its `run_timeout`. Its body may still be running.
    COREPOOL_RUN_TIMEOUT = 14,
    // The task waited past its `queue_timeout`, and never ran.
    COREPOOL_EXPIRED = 15,
    // The discard-oldest policy dropped the task for a newer one.
    COREPOOL_EVICTED = 16,
    // corepool_shutdown_now() or corepool_close() handed the task back.
    COREPOOL_HANDED_BACK = 17,
    // corepool_sleep() was cut short.
    COREPOOL_INTERRUPTED = 18,
    // The result or the entry has been taken already.
    COREPOOL_TAKEN = 19,
    // The operating system refused a resource.
    COREPOOL_SYSTEM_ERROR = 20,
    // A fault in corepool itself. Please report it, with the message.
    COREPOOL_INTERNAL_ERROR = 21,
    // A supervisor's configuration document is bad or missing, and nothing changed.
    COREPOOL_BAD_DOCUMENT = 22,
} corepool_status;

// How a task was submitted.
typedef enum {
    // To run as soon as it could.
    COREPOOL_KIND_IMMEDIATE = 0,
    // As a one-shot timer.
    COREPOOL_KIND_DELAYED = 1,
    // As a periodic task.
    COREPOOL_KIND_PERIODIC = 2,
} corepool_kind;

// Why a rejection callback is asked.
typedef enum {
    // The workers and the queue are all taken.
    COREPOOL_CAUSE_SATURATED = 0,
    // The pool is shut down. The task is refused whatever the verdict.
    COREPOOL_CAUSE_SHUTDOWN = 1,
    // The task needed a new thread, and none could be started.
    COREPOOL_CAUSE_NO_WORKER = 2,
} corepool_cause;

// Where a task is in its life.
typedef enum {
    // A timer that is not yet due.
    COREPOOL_TASK_STATE_SCHEDULED = 0,
    // Waiting to start.
    COREPOOL_TASK_STATE_QUEUED = 1,
    // Started, or in the act of ending.
    COREPOOL_TASK_STATE_RUNNING = 2,
    // It has an outcome, for good.
    COREPOOL_TASK_STATE_DONE = 3,
} corepool_task_state;

// Where a pool is in its life. It only ever advances, and may skip SHUTDOWN or STOP.
typedef enum {
    // Taking tasks.
    COREPOOL_STATE_RUNNING = 0,
    // Taking no more, and finishing those that it has.
    COREPOOL_STATE_SHUTDOWN = 1,
    // The waiting tasks were handed back, and the running ones interrupted.
    COREPOOL_STATE_STOP = 2,
    // No task or worker is left, and the `on_terminated` hook is running.
    COREPOOL_STATE_TIDYING = 3,
    // That hook has returned. An inherited pool reads as this in a forked child.
    COREPOOL_STATE_TERMINATED = 4,
} corepool_state;

// What an alarm is about.
typedef enum {
    // Active workers, as a share of `max_workers`.
    COREPOOL_ALARM_KIND_BUSY = 0,
    // Queued tasks, as a share of `queue_capacity`; for an unbounded queue, their number.
    COREPOOL_ALARM_KIND_QUEUE = 1,
    // Tasks that found no room, whatever the policy did with them.
    COREPOOL_ALARM_KIND_REJECTED = 2,
    // A task ran long, or is still running.
    COREPOOL_ALARM_KIND_SLOW_TASK = 3,
    // A task waited long, or is still waiting.
    COREPOOL_ALARM_KIND_SLOW_QUEUE = 4,
} corepool_alarm_kind;

// What an event is about.
typedef enum {
    // A pool got into trouble, or out of it.
    COREPOOL_EVENT_KIND_ALARM = 0,
    // A document was applied.
    COREPOOL_EVENT_KIND_CHANGE = 1,
    // A document was bad or could not be had, and nothing changed.
    COREPOOL_EVENT_KIND_REFUSED = 2,
    // Something deserves a look, such as a section that names no pool.
    COREPOOL_EVENT_KIND_WARNING = 3,
} corepool_event_kind;

// How much a line of the log matters.
typedef enum {
    // A change, or the end of an alarm.
    COREPOOL_LEVEL_INFO = 0,
    // An alarm or a warning.
    COREPOOL_LEVEL_WARNING = 1,
    // A refused document.
    COREPOOL_LEVEL_ERROR = 2,
} corepool_level;

// What limits a pool.
typedef enum {
    // Every worker is taken by work that blocks. More workers will help.
    COREPOOL_DIAGNOSIS_SATURATED = 0,
    // The CPUs are the limit. More workers than CPUs will not help.
    COREPOOL_DIAGNOSIS_CPU_BOUND = 1,
    // Tasks wait in a queue that is too long to fill, so the pool stays at `core_workers`.
    COREPOOL_DIAGNOSIS_NEVER_GROWS = 2,
    // Tasks slow down as more of them run, so what they call is the limit.
    COREPOOL_DIAGNOSIS_DOWNSTREAM = 3,
    // Most workers are never needed.
    COREPOOL_DIAGNOSIS_OVERSIZED = 4,
} corepool_diagnosis;

// What becomes of a task for which there is no room. After shutdown, every policy refuses it.
typedef enum {
    // Refuse it, with COREPOOL_REJECTED.
    COREPOOL_REJECTION_ABORT = 0,
    // Run it inside the submit call.
    COREPOOL_REJECTION_CALLER_RUNS = 1,
    // Count it as discarded, and return COREPOOL_DISCARDED.
    COREPOOL_REJECTION_DISCARD = 2,
    // Evict the oldest of the least urgent waiting tasks in its place.
    COREPOOL_REJECTION_DISCARD_OLDEST = 3,
    // Wait for room, for at most `block_timeout`. One of the pool's own tasks runs it instead.
    COREPOOL_REJECTION_BLOCK = 4,
    // Ask `rejection_callback` for one of the above. Only for a pool.
    COREPOOL_REJECTION_CALLBACK = 5,
} corepool_rejection;

// When a pool starts another worker.
typedef enum {
    // Java's order: a core worker, else the queue, else a worker up to the maximum.
    COREPOOL_GROWTH_QUEUE_FIRST = 0,
    // An idle worker, else a new one up to the maximum, else the queue.
    COREPOOL_GROWTH_EAGER = 1,
} corepool_growth;

// What a fixed-rate task does about runs that fell due while it was busy or kept waiting.
typedef enum {
    // Makes them all, back to back, as Java does.
    COREPOOL_MISSED_RUNS_CATCH_UP = 0,
    // Leaves them out, and keeps to the original times.
    COREPOOL_MISSED_RUNS_SKIP = 1,
    // Leaves them out, and counts periods afresh from the end of the late run.
    COREPOOL_MISSED_RUNS_REBASE = 2,
} corepool_missed_runs;

// What a periodic task does after a run fails. Either way the error handler is told.
typedef enum {
    // Ends, and fails its future.
    COREPOOL_ON_FAILURE_STOP = 0,
    // Runs again when next due.
    COREPOOL_ON_FAILURE_KEEP_GOING = 1,
} corepool_on_failure;

// Yields futures in the order that their tasks end, once each, whatever the outcome. A future comes
// only after its body has left and its finalizer has run.
typedef struct corepool_completions corepool_completions;

// A task's outcome and result. It outlives its pool.
typedef struct corepool_future corepool_future;

// A pool of worker threads.
typedef struct corepool_pool corepool_pool;

// Watches and retunes any number of pools, by their names. It keeps none of them open, so they and
// it may be freed in any order. In a forked child an inherited one gives COREPOOL_FORKED, and can be
// freed; corepool_supervisor_successor() starts an equal one there.
typedef struct corepool_supervisor corepool_supervisor;

// The tasks that a pool handed back: in queue order, then those behind keys, then the timers.
// One thread at a time may use a list. It outlives its pool.
typedef struct corepool_unstarted corepool_unstarted;

// A worker that is waiting for a thread.
typedef struct corepool_worker corepool_worker;

// Frees something. `free` itself will do.
typedef void (*corepool_destroy_fn)(void *pointer);

// A task's body, with no result.
typedef void (*corepool_run_fn)(void *arg);

// A task's body. It returns 0 and may store a result, or returns a failure code of your choosing.
// `result` is never NULL, and `*result` starts as NULL. See also corepool_fail().
typedef int (*corepool_call_fn)(void *arg, void **result);

// Releases a task's argument. It runs exactly once for an accepted task, when the body has left or
// can no longer start, on the thread that ends the task. That may be before the submit call returns.
typedef void (*corepool_finalizer_fn)(void *arg, corepool_status outcome);

// A task, as a callback or a handed-back list shows it. The library owns the struct.
typedef struct {
    // Its body, if that is a corepool_run_fn. Otherwise NULL.
    corepool_run_fn run;
    // Its body, if that is a corepool_call_fn. Otherwise NULL.
    corepool_call_fn call;
    // Its argument. For an inline task, a copy that lasts as long as this struct.
    void *arg;
    // Its finalizer, or NULL.
    corepool_finalizer_fn finalizer;
    // Its name, or NULL.
    const char *name;
    // From its options.
    void *user_data;
    // How it was submitted.
    corepool_kind kind;
} corepool_task_info;

// Runs on the submitting thread, borrows `task`, and returns a corepool_rejection as its verdict. Any
// other value refuses the task with COREPOOL_CALLBACK_FAILED.
typedef int (*corepool_rejection_fn)(void *context,
                                     const corepool_task_info *task,
                                     corepool_cause cause);

// Starts a thread that calls corepool_worker_run(worker), and returns 0; or returns a failure code,
// such as pthread_create's, and leaves `worker` the library's. It runs on whichever thread needs
// the worker. Termination waits for corepool_worker_run() to end its work; joining is up to you.
typedef int (*corepool_thread_factory_fn)(void *context, corepool_worker *worker);

// Returns 0. Any other value is a failure code, which goes to the error handler and costs nothing
// else.
typedef int (*corepool_hook_fn)(void *context);

// Runs on the task's thread, and borrows `task`. A failure code fails the task, unrun.
typedef int (*corepool_before_task_fn)(void *context, const corepool_task_info *task);

// What a task or another callback failed with. The library owns the struct.
typedef struct {
    // The code that it returned, or gave to corepool_fail().
    int code;
    // From corepool_fail(), or else "". Never NULL.
    const char *message;
    // From corepool_fail_with(), or else NULL.
    void *detail;
} corepool_failure;

// Runs on the task's thread, before its future shows a result, and borrows its arguments. `failure`
// is NULL unless the task failed. A failure code goes to the error handler.
typedef int (*corepool_after_task_fn)(void *context,
                                      const corepool_task_info *task,
                                      corepool_status outcome,
                                      const corepool_failure *failure);

// Something that went wrong, and that nobody else was told about. The library owns the struct.
typedef struct {
    // All of it, in one line.
    const char *message;
    // The pool's name.
    const char *pool;
    // The name of the task concerned, or NULL.
    const char *task;
    // What a task or a callback failed with, or NULL.
    const corepool_failure *failure;
    // How many tasks it concerns.
    size_t count;
    // The outcome of a task that nobody read; COREPOOL_CALLBACK_FAILED for any other callback's
    // failure; COREPOOL_HANDED_BACK for a list that was freed unread; or COREPOOL_DISCARDED for the
    // timers of a pool that was freed.
    corepool_status status;
} corepool_incident;

// Runs on any thread, for as long as one of the pool's futures lives, and borrows `incident`. Returns
// 0, or a failure code to have the incident written to stderr after all.
typedef int (*corepool_error_fn)(void *context, const corepool_incident *incident);

// A pool's settings. Start with corepool_config_init(), then set the fields that you care about.
// A field that is left COREPOOL_UNSET or NULL has its default in a new pool, and stays as it is in
// corepool_reconfigure(). Flags are 0 or 1. The struct only ever grows.
typedef struct {
    // Set by corepool_config_init().
    uint64_t size;
    // The workers that stay when idle. Until it is given, it follows `max_workers`.
    int64_t core_workers;
    // The most workers. Default: the CPUs that the process may use, or `core_workers` if more.
    int64_t max_workers;
    // How many tasks may wait: 0 for direct hand-off, or COREPOOL_UNBOUNDED. Default: 1024.
    int64_t queue_capacity;
    // A corepool_rejection. Default: abort, unless there is a `rejection_callback`.
    int32_t rejection;
    // A corepool_growth. Default: queue first.
    int32_t growth;
    // How long the block policy waits. Set it together with the policy. Default: forever.
    int64_t block_timeout;
    // How long a surplus worker stays idle before it retires. Default: 60 s.
    int64_t keep_alive;
    // How long a task may wait to start. Timers are exempt. Default: forever.
    int64_t queue_timeout;
    // How long a task may run before it is interrupted. No thread is killed. Default: forever.
    int64_t run_timeout;
    // The most timers that may be pending. Default: ten million.
    int64_t max_timers;
    // Whether core workers retire too. Default: 0.
    int32_t allow_core_timeout;
    // Whether one-shot timers still run, when due, after shutdown. Default: 1.
    int32_t run_delayed_after_shutdown;
    // Whether periodic tasks go on after shutdown. Default: 0.
    int32_t continue_periodic_after_shutdown;
    // Whether the pool's threads start with asynchronous signals blocked. Processes that a task
    // starts inherit the mask. Default: 1. Fixed once the pool is made.
    int32_t block_signals;
    // The first argument of every callback in this config but `finalizer`.
    void *context;
    // Called with `context`, on any thread, once no callback in this config can run again. That is
    // after the pool, its futures, its completion queues and its handed-back lists are all freed.
    corepool_destroy_fn destroy_context;
    // Picks a policy for each task that finds no room.
    corepool_rejection_fn rejection_callback;
    // Starts each worker's thread, in place of the pool.
    corepool_thread_factory_fn thread_factory;
    // Names the pool in messages, in UTF-8. Default: "pool-P". This field and those below it are
    // fixed once the pool is made.
    const char *name;
    // A worker's thread is named this, followed by a count from 1. Default: "<name>-thread-".
    const char *thread_name_prefix;
    // Each thread's stack in bytes, from 64 KiB to 1 GiB. Default: 8 MiB.
    int64_t stack_size;
    // The finalizer of every task whose options give none, inline and invoked tasks aside.
    corepool_finalizer_fn finalizer;
    // Runs on each worker's thread, before its first task.
    corepool_hook_fn on_worker_start;
    // Runs on each worker's thread, after its last task.
    corepool_hook_fn on_worker_stop;
    // Runs before each task, unless its submitter runs it.
    corepool_before_task_fn before_task;
    // Runs after each task that was started, unless its submitter ran it.
    corepool_after_task_fn after_task;
    // Runs once, on the thread that completes termination, before any awaiter is released.
    corepool_hook_fn on_terminated;
    // Is told of failures that nobody read, in place of stderr.
    corepool_error_fn on_error;
} corepool_config;

// One task's settings. Start with corepool_options_init(). Wherever options are taken, NULL means
// the defaults. They can be reused. Flags are 0 or 1. The struct only ever grows.
typedef struct {
    // Set by corepool_options_init().
    uint64_t size;
    // Releases the argument, in place of the pool's `finalizer`.
    corepool_finalizer_fn finalizer;
    // Frees a result that is not NULL and that nobody took, on any thread: when the future is freed,
    // or at once if there is none, or if the task failed or was interrupted.
    corepool_destroy_fn destroy_result;
    // Shown to hooks, in reports and on handed-back tasks, in UTF-8.
    const char *name;
    // Kept with the task and its future. The library never follows it.
    void *user_data;
    // Higher starts first; equals start in submission order. Default: 0.
    int32_t priority;
    // A corepool_rejection that overrides the pool's.
    int32_t rejection;
    // How long the task's own block policy waits. Default: forever.
    int64_t block_timeout;
    // Overrides the pool's `queue_timeout`. COREPOOL_FOREVER lifts it. Not for timers.
    int64_t queue_timeout;
    // Overrides the pool's `run_timeout`. COREPOOL_FOREVER lifts it.
    int64_t run_timeout;
    // Tasks whose keys have the same bytes run one at a time, in submission order. Needs a
    // `queue_capacity` above 0. Not for timers.
    const void *key;
    // The key's length. Unset, the key is a C string.
    int64_t key_size;
    // Return COREPOOL_WOULD_BLOCK where the policy would make the caller wait, or run the task.
    int32_t non_blocking;
    // For the invoke calls: do not wait for interrupted bodies to leave.
    int32_t leave_running;
    // For a fixed-rate task: a corepool_missed_runs. Default: catch up.
    int32_t missed_runs;
    // For a periodic task: a corepool_on_failure. Default: stop.
    int32_t on_failure;
} corepool_options;

// An argument that travels with its task, and so needs no allocation and no finalizer.
typedef struct {
    // Any bytes.
    void *words[2];
} corepool_inline_arg;

// Told of a task's end. `future` is lent for the call. A failure code goes to the error handler.
typedef int (*corepool_done_fn)(void *context, corepool_future *future, corepool_status outcome);

// One task of a batch.
typedef struct {
    // Its body.
    corepool_call_fn call;
    // Its argument.
    void *arg;
} corepool_task;

// A distribution of durations. At very high rates it is estimated from a sample of the tasks.
typedef struct {
    // How many there are.
    uint64_t count;
    // Their total.
    int64_t sum;
    // The longest.
    int64_t max;
    // How many fell at or below each corepool_bucket_bound(), and above the one before.
    uint64_t buckets[COREPOOL_BUCKETS];
} corepool_histogram;

// A pool's gauges and counters, read together. Counters never fall. In a pool at rest, `accepted` is
// the sum of the outcomes (`succeeded` to `no_worker`), `active`, `queued` and `scheduled`.
// The struct only ever grows.
typedef struct {
    // The pool's state.
    corepool_state state;
    // 1 if it is paused.
    int32_t paused;
    // The `queue_capacity` setting.
    int64_t queue_capacity;
    // Live workers.
    uint64_t workers;
    // Workers that have a task.
    uint64_t active;
    // The most workers that there have been at once.
    uint64_t largest;
    // Tasks that wait for a worker or for their key.
    uint64_t queued;
    // Timers that are not yet due.
    uint64_t scheduled;
    // Tasks that the pool took charge of, and discarded ones. A periodic task counts once.
    uint64_t accepted;
    // Tasks that ended as COREPOOL_OK.
    uint64_t succeeded;
    // As COREPOOL_TASK_FAILED.
    uint64_t failed;
    // As COREPOOL_CANCELLED.
    uint64_t cancelled;
    // As COREPOOL_RUN_TIMEOUT.
    uint64_t timed_out;
    // As COREPOOL_DISCARDED.
    uint64_t discarded;
    // As COREPOOL_EVICTED.
    uint64_t evicted;
    // As COREPOOL_EXPIRED.
    uint64_t expired;
    // As COREPOOL_HANDED_BACK.
    uint64_t handed_back;
    // As COREPOOL_NO_WORKER.
    uint64_t no_worker;
    // Submissions refused for want of room, timers past `max_timers` included.
    uint64_t rejected_saturated;
    // Submissions refused because the pool was shut down.
    uint64_t rejected_shutdown;
    // Submissions refused because no thread could be started.
    uint64_t rejected_no_worker;
    // Accepted tasks that their submitter ran. Each also counts under its outcome.
    uint64_t caller_ran;
    // Runs of periodic tasks.
    uint64_t periodic_runs;
    // Those of the `periodic_runs` that failed.
    uint64_t periodic_failures;
    // Runs of fixed-rate tasks that fell due before the previous run had ended.
    uint64_t missed_runs;
    // How long tasks waited between being accepted, or falling due, and starting.
    corepool_histogram queue_wait;
    // How long their bodies ran.
    corepool_histogram run_time;
} corepool_stats;

// A task that a worker is in. The library owns the struct.
typedef struct {
    // Its name, or NULL.
    const char *name;
    // The worker's name.
    const char *worker;
    // The worker's pthread_t.
    uint64_t thread;
    // How long ago it started, to a few milliseconds.
    int64_t age;
} corepool_running_task;

// Borrows `task` for the call.
typedef void (*corepool_visit_fn)(void *context, const corepool_running_task *task);

// An HTTP header. Its value is never logged or shown.
typedef struct {
    const char *name;
    const char *value;
} corepool_header;

// Where to post alarms. A slow or dead receiver never slows a pool.
typedef struct {
    // An HTTP or HTTPS URL. Only its host is ever logged or shown.
    const char *url;
    // "slack", "dingtalk", "wecom", "lark", or JSON in whose strings {{message}} and the like stand
    // for the alarm's fields. NULL posts a JSON object of those fields.
    const char *body_template;
    // `header_count` headers to send too.
    const corepool_header *headers;
    size_t header_count;
} corepool_webhook;

// A pool got into trouble, or out of it. The library owns the struct.
typedef struct {
    // The pool's name.
    const char *pool;
    // A sentence with the pool, the kind and the `detail`.
    const char *message;
    // The figures and the task at fault, in words.
    const char *detail;
    // The name of the slow task, or else of the one that has run longest; or NULL.
    const char *task;
    // What was measured: a share, a number of tasks, or seconds.
    double value;
    // The rule's threshold, in the same unit.
    double threshold;
    // When the trouble began, in nanoseconds since the Unix epoch.
    int64_t since;
    // What the trouble is.
    corepool_alarm_kind kind;
    // Whether it is over. The figures are then those of the last breach.
    bool resolved;
} corepool_alarm;

// Borrows `alarm` for the call.
typedef void (*corepool_alarm_fn)(void *context, const corepool_alarm *alarm);

// One value before and after, spelt as a document would spell it.
typedef struct {
    // The pool's name.
    const char *pool;
    // Such as "max_workers" or "alarms.busy.threshold".
    const char *key;
    const char *old_value;
    const char *new_value;
} corepool_setting_change;

// Something that happened. Fields that its kind lacks are NULL or 0. The library owns the struct.
typedef struct {
    corepool_event_kind kind;
    // The level at which it is logged.
    corepool_level level;
    // All of it, as a line for the log.
    const char *message;
    // All of it, as a JSON object.
    const char *json;
    // Of an alarm: the alarm.
    const corepool_alarm *alarm;
    // Of a change or a refusal: where the document came from, without credentials.
    const char *origin;
    // Of a change: each setting and alarm rule that now has another value.
    const corepool_setting_change *changes;
    size_t change_count;
    // Of a change: one for each section that names no pool yet.
    const char *const *warnings;
    size_t warning_count;
    // Of a refusal: the line, from 1, if the fault has one.
    size_t line;
    // Of a refusal: the dotted key, if the fault has one.
    const char *key;
    // Of a refusal: what is wrong.
    const char *cause;
} corepool_event;

// Borrows `event` for the call.
typedef void (*corepool_event_fn)(void *context, const corepool_event *event);

// Borrows `line`, which has no newline, for the call.
typedef void (*corepool_log_fn)(void *context, corepool_level level, const char *line);

// What a supervisor is to do. Start with corepool_supervisor_config_init(), then set the fields that
// you care about. The struct only ever grows.
//
// The corepool_supervisor_* and corepool_sizing_* functions are absent from a library that was built
// with the CMake option COREPOOL_OPS off, or without the cargo feature `ops`. That library's CMake
// targets and pkg-config file define COREPOOL_NO_OPS.
typedef struct {
    // Set by corepool_supervisor_config_init().
    uint64_t size;
    // Serves the dashboard, /metrics and /status.json at "[host:]port", by default on loopback.
    // Port 0 is any free one. Of a range, such as "9100-9115", each process takes the first that is
    // free. Default: nothing listens.
    const char *listen;
    // How often pools are sampled for alarms, charts and advice: 10 ms to 1 h. Default: 1 s.
    int64_t sample_interval;
    // The document to follow: a file's path, an "http(s)://" URL to poll, or a key to watch as
    // "etcd(s)://[user:password@]host:port[,host:port...]/key". The fields down to `client_key`
    // need one.
    const char *source;
    // "toml", "yaml" or "json". Default: by the source's extension.
    const char *format;
    // How often a URL is polled. Default: 5 s.
    int64_t poll_interval;
    // Takes the document from the string at this JSON pointer in a URL's reply, such as "/data".
    const char *json_pointer;
    // `header_count` headers to send with each request to the source.
    const corepool_header *headers;
    size_t header_count;
    // A PEM file of the certificates to trust for the source, in place of the system's.
    const char *ca_file;
    // PEM files of a certificate to show the source, and of its key. Give both or neither.
    const char *client_certificate;
    const char *client_key;
    // `webhook_count` places to post each alarm to.
    const corepool_webhook *webhooks;
    size_t webhook_count;
    // The first argument of the callbacks below. They run one at a time on a thread of the
    // supervisor's, perhaps before corepool_supervisor_new() returns, and may call the supervisor.
    void *context;
    // Called with `context`, on any thread, once the supervisor and its successors are freed and no
    // callback is running. In a forked child it may never be called.
    corepool_destroy_fn destroy_context;
    // Takes alarms, in place of the log.
    corepool_alarm_fn on_alarm;
    // Sees every event, alarms included, after it is logged.
    corepool_event_fn on_event;
    // Takes the lines of the log, in place of stderr.
    corepool_log_fn log;
} corepool_supervisor_config;

// Borrows `name` for the call.
typedef void (*corepool_name_fn)(void *context, const char *name);

// A diagnosis for one pool. The library owns the struct.
typedef struct {
    // The pool's name.
    const char *pool;
    // All of it, as a short paragraph.
    const char *message;
    // What the diagnosis means, and what to do.
    const char *summary;
    // The measurements behind it.
    const char *evidence;
    // Settings to try, for corepool_reconfigure(). All are unset if none helps.
    const corepool_config *suggested;
    corepool_diagnosis diagnosis;
} corepool_advice;

// Borrows `advice` for the call.
typedef void (*corepool_advice_fn)(void *context, const corepool_advice *advice);

// What a pool is expected to take. Start with corepool_sizing_load_init(). The struct only ever
// grows.
typedef struct {
    // Set by corepool_sizing_load_init().
    uint64_t size;
    // The usual rate, in tasks a second. Required.
    double rate;
    // How long a task takes. Required.
    int64_t task_time;
    // The highest rate. Default: 0, for the usual one.
    double peak_rate;
    // How long the peak lasts. Default: COREPOOL_FOREVER.
    int64_t burst;
    // The most tasks that can usefully run at once, such as a database's connections. Default:
    // COREPOOL_UNBOUNDED.
    int64_t downstream_limit;
} corepool_sizing_load;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's version, packed as COREPOOL_VERSION is.
uint32_t corepool_version(void);

// The library's version, as "major.minor.patch". The string is static.
const char *corepool_version_string(void);

// Describes this thread's last failed call; empty if there was none. The string belongs to the
// library, and lasts until the next call fails on this thread.
const char *corepool_last_error(void);

// The name of a status, such as "COREPOOL_REJECTED", or "unknown". The string is static.
const char *corepool_status_name(int status);

// Makes `config` ask for the defaults, by leaving every field unset. Pass `sizeof *config`.
corepool_status corepool_config_init(corepool_config *config, size_t size);

// Makes a pool, which you free with corepool_free(). No thread starts until a task needs one.
COREPOOL_MUST_USE corepool_status corepool_new(const corepool_config *config, corepool_pool **out);

// As corepool_new(), with up to `workers` workers, which stay, and an unbounded queue.
// For this preset and the others `config` may be NULL. What it sets overrides the preset.
COREPOOL_MUST_USE
corepool_status corepool_new_fixed(int64_t workers,
                                   const corepool_config *config,
                                   corepool_pool **out);

// As corepool_new_fixed(), since any pool can schedule. With 0 `workers`, one stays only while
// there are timers.
COREPOOL_MUST_USE
corepool_status corepool_new_scheduled(int64_t workers,
                                       const corepool_config *config,
                                       corepool_pool **out);

// One worker and an unbounded queue, so that tasks run in order. It refuses to be resized.
COREPOOL_MUST_USE
corepool_status corepool_new_single(const corepool_config *config,
                                    corepool_pool **out);

// The same as corepool_new_single(), since any pool can schedule.
COREPOOL_MUST_USE
corepool_status corepool_new_single_scheduled(const corepool_config *config,
                                              corepool_pool **out);

// No queue, and workers that come with the load, up to 512, and leave after a minute idle.
COREPOOL_MUST_USE
corepool_status corepool_new_cached(const corepool_config *config,
                                    corepool_pool **out);

// Shuts the pool down, waits for its tasks, joins its threads and frees it. Timers that are not
// yet due are discarded and reported. It does not wait when one of the pool's own tasks calls it,
// nor after a corepool_close() that timed out. Either way the pool's remaining tasks and hooks
// may go on using the handle, and its futures stay valid.
void corepool_free(corepool_pool *pool);

// The pool's name. The string lasts as long as the pool.
const char *corepool_name(const corepool_pool *pool);

// Changes the settings that `changes` sets in one step, or none if the result would be invalid.
// A backlog gets at once the workers that they allow. No task is interrupted or evicted.
// A new `rejection_callback` or `thread_factory` comes with its own `context`, which is destroyed
// when it is replaced.
COREPOOL_MUST_USE
corepool_status corepool_reconfigure(const corepool_pool *pool,
                                     const corepool_config *changes);

// Fills `config` with the live settings that are in force. Callbacks, and the fields that are fixed
// once the pool is made, are left unset. Pass `sizeof *config`.
corepool_status corepool_get_config(const corepool_pool *pool,
                                    corepool_config *config,
                                    size_t size);

// Fills `options` with the defaults. Pass `sizeof *options`.
corepool_status corepool_options_init(corepool_options *options, size_t size);

// Runs `run(arg)` on the pool, with no future and no allocation.
//
// After COREPOOL_OK the task is the pool's, and ends in exactly one way. After any other status it
// will not run, and `arg` is still yours. The refusals are COREPOOL_REJECTED, SHUT_DOWN, DISCARDED,
// WOULD_BLOCK, NO_WORKER, CALLBACK_FAILED and FORKED. Under the block and caller-runs policies the
// call may wait, or run the task itself. All this holds for every call that submits.
COREPOOL_MUST_USE
corepool_status corepool_execute(const corepool_pool *pool,
                                 corepool_run_fn run,
                                 void *arg);

// As corepool_execute(), with options.
COREPOOL_MUST_USE
corepool_status corepool_execute_with(const corepool_pool *pool,
                                      corepool_run_fn run,
                                      void *arg,
                                      const corepool_options *options);

// As corepool_execute_with(), for a body that can fail. Its failure goes to the error handler.
COREPOOL_MUST_USE
corepool_status corepool_execute_call(const corepool_pool *pool,
                                      corepool_call_fn call,
                                      void *arg,
                                      const corepool_options *options);

// As corepool_execute_call(), but `arg` is copied, and the body gets a pointer to the copy.
COREPOOL_MUST_USE
corepool_status corepool_execute_inline(const corepool_pool *pool,
                                        corepool_call_fn call,
                                        corepool_inline_arg arg,
                                        const corepool_options *options);

// Runs `call(arg, &result)` on the pool, and gives a future, which you free with
// corepool_future_free().
COREPOOL_MUST_USE
corepool_status corepool_submit(const corepool_pool *pool,
                                corepool_call_fn call,
                                void *arg,
                                corepool_future **out);

// As corepool_submit(), with options.
COREPOOL_MUST_USE
corepool_status corepool_submit_with(const corepool_pool *pool,
                                     corepool_call_fn call,
                                     void *arg,
                                     const corepool_options *options,
                                     corepool_future **out);

// As corepool_submit_with(), but `arg` is copied, and the body gets a pointer to the copy.
COREPOOL_MUST_USE
corepool_status corepool_submit_inline(const corepool_pool *pool,
                                       corepool_call_fn call,
                                       corepool_inline_arg arg,
                                       const corepool_options *options,
                                       corepool_future **out);

// After COREPOOL_WOULD_BLOCK: calls `callback(context)` exactly once, on any thread, when it is
// worth submitting a task with these options again. That may be before this call returns.
COREPOOL_MUST_USE
corepool_status corepool_on_room(const corepool_pool *pool,
                                 const corepool_options *options,
                                 corepool_hook_fn callback,
                                 void *context);

// Waits for the task, and returns its outcome; or COREPOOL_TIMEOUT, WOULD_DEADLOCK or FORKED if the
// wait ends first. On COREPOOL_OK, `*result` is borrowed until the future is freed. `result` may be
// NULL. This can be repeated, and from many threads.
//
// A worker that waits without a limit for a task of its own pool does not deadlock it: the pool
// grows, or the worker runs that task.
COREPOOL_MUST_USE
corepool_status corepool_future_get(corepool_future *future,
                                    int64_t timeout_ns,
                                    void **result);

// As corepool_future_get(), but `*result` becomes yours, and `destroy_result` will not run. Later
// reads return COREPOOL_TAKEN. If `result` is NULL, nothing is taken.
COREPOOL_MUST_USE
corepool_status corepool_future_take(corepool_future *future,
                                     int64_t timeout_ns,
                                     void **result);

// Waits until the task has an outcome, whatever it is, then returns COREPOOL_OK. `outcome` may be
// NULL. This does not count as reading a failure.
COREPOOL_MUST_USE
corepool_status corepool_future_wait(corepool_future *future,
                                     int64_t timeout_ns,
                                     corepool_status *outcome);

// As corepool_future_wait(), but until the body has left or can no longer start, and the finalizer
// has run. Then what the task borrowed is safe to free. A task that is interrupted or times out has
// its outcome before that.
COREPOOL_MUST_USE
corepool_status corepool_future_wait_left(corepool_future *future,
                                          int64_t timeout_ns,
                                          corepool_status *outcome);

// Cancels a task that has not started, or ends a periodic task's series. With `interrupt`, a
// running task is cancelled too: its waiters wake at once, corepool_interrupted() turns true for
// it, and its result is destroyed. Returns whether this call gave the task its outcome.
bool corepool_future_cancel(corepool_future *future, bool interrupt);

// Says where the task is now.
corepool_status corepool_future_state(const corepool_future *future, corepool_task_state *out);

// Whether the task has an outcome.
bool corepool_future_is_done(const corepool_future *future);

// Whether its outcome is COREPOOL_CANCELLED.
bool corepool_future_is_cancelled(const corepool_future *future);

// What the task failed with, if its outcome is COREPOOL_TASK_FAILED; otherwise NULL. It lasts until
// the future is freed. This counts as reading the failure.
const corepool_failure *corepool_future_failure(const corepool_future *future);

// The code of corepool_future_failure(), or 0 if there is none.
int corepool_future_error_code(const corepool_future *future);

// The `user_data` of the task's options.
void *corepool_future_user_data(const corepool_future *future);

// Copies the task's name, or "", as snprintf would, and returns its full length.
size_t corepool_future_name(const corepool_future *future, char *buffer, size_t size);

// How long until a timer is next due: negative once it is overdue, and 0 for any other task.
int64_t corepool_future_delay(const corepool_future *future);

// Calls `callback` exactly once, when the task has its outcome: on the thread that gives it, or now
// if that is past. You may free the future meanwhile. This does not count as reading a failure.
COREPOOL_MUST_USE
corepool_status corepool_future_on_done(corepool_future *future,
                                        corepool_done_fn callback,
                                        void *context);

// As corepool_future_on_done(), but at the moment that corepool_future_wait_left() waits for.
COREPOOL_MUST_USE
corepool_status corepool_future_on_left(corepool_future *future,
                                        corepool_done_fn callback,
                                        void *context);

// Adds a reference, which needs a corepool_future_free() of its own, and returns `future`.
corepool_future *corepool_future_retain(corepool_future *future);

// Frees a reference. It never cancels, and never waits. Once the last is gone, a failure that nobody
// read goes to the pool's error handler, and a result that nobody took is destroyed.
void corepool_future_free(corepool_future *future);

// Fails with a message as well as a code: `return corepool_fail(errno, "no such order");`.
// For a task, or any other callback that returns int, which must return the value at once.
// `message` may be NULL.
COREPOOL_MUST_USE int corepool_fail(int code, const char *message);

// As corepool_fail(), with a `detail` of your own for whoever reads the failure.
// `destroy_detail`, unless NULL, is called with it on any thread once nobody can.
COREPOOL_MUST_USE
int corepool_fail_with(int code,
                       const char *message,
                       void *detail,
                       corepool_destroy_fn destroy_detail);

// Whether the task that this thread is running has been asked to stop: by a cancel with interrupt,
// by its `run_timeout`, or by corepool_shutdown_now(). It never reaches the worker's next task.
// False outside a task.
bool corepool_interrupted(void);

// Sleeps, and returns COREPOOL_OK; or returns COREPOOL_INTERRUPTED as soon as
// corepool_interrupted() is true. Outside a task it just sleeps.
COREPOOL_MUST_USE corepool_status corepool_sleep(int64_t duration_ns);

// As corepool_submit_with(), but runs the task once `delay_ns` has passed, and never before. A
// negative delay is 0. An accepted timer is not lost to a full queue, and cancelling frees it at
// once. The call never waits, and may return COREPOOL_TOO_MANY_TIMERS. `out` may be NULL.
COREPOOL_MUST_USE
corepool_status corepool_schedule(const corepool_pool *pool,
                                  int64_t delay_ns,
                                  corepool_call_fn call,
                                  void *arg,
                                  const corepool_options *options,
                                  corepool_future **out);

// As corepool_schedule(), and then once every `period_ns`, counted from the first due time. Runs
// never overlap. The future never succeeds: the series ends when it is cancelled or fails, or the
// pool shuts down, and the finalizer runs then.
COREPOOL_MUST_USE
corepool_status corepool_schedule_at_fixed_rate(const corepool_pool *pool,
                                                int64_t initial_delay_ns,
                                                int64_t period_ns,
                                                corepool_call_fn call,
                                                void *arg,
                                                const corepool_options *options,
                                                corepool_future **out);

// As corepool_schedule_at_fixed_rate(), but each run is due `delay_ns` after the last one ended.
COREPOOL_MUST_USE
corepool_status corepool_schedule_with_fixed_delay(const corepool_pool *pool,
                                                   int64_t initial_delay_ns,
                                                   int64_t delay_ns,
                                                   corepool_call_fn call,
                                                   void *arg,
                                                   const corepool_options *options,
                                                   corepool_future **out);

// As corepool_execute_call() for each task in order, but pays for the lock once. It stops at the
// first refusal, and returns that. Whatever the status, the first `*accepted` tasks are the pool's,
// and the rest are still yours.
COREPOOL_MUST_USE
corepool_status corepool_execute_all(const corepool_pool *pool,
                                     const corepool_task *tasks,
                                     size_t count,
                                     const corepool_options *options,
                                     size_t *accepted);

// As corepool_execute_all(), with futures. Whatever the status, `futures` gets `count` entries: a
// future for each accepted task, which you free, and NULL for the rest.
COREPOOL_MUST_USE
corepool_status corepool_submit_all(const corepool_pool *pool,
                                    const corepool_task *tasks,
                                    size_t count,
                                    const corepool_options *options,
                                    corepool_future **futures,
                                    size_t *accepted);

// Runs all the tasks, and waits for them. Those unfinished when `timeout_ns` runs out are cancelled
// with interrupt. Returns COREPOOL_OK however the tasks ended. If one is refused, it returns that,
// and cancels the others likewise.
//
// The arguments are only borrowed: no finalizer runs, and the tasks are left out of handed-back
// lists. The call returns once every body has left, so the arguments are then safe to free, and
// may live on your stack. That means waiting for a body that ignores its interrupt. With the
// `leave_running` option it returns on time instead, and each argument must last until
// corepool_future_wait_left() or corepool_future_on_left() says so.
//
// `futures` gets `count` futures, in input order and each with its outcome, which you free. After
// COREPOOL_INVALID_ARGUMENT or FORKED they are NULL. If `futures` is NULL, failures go to the error
// handler.
COREPOOL_MUST_USE
corepool_status corepool_invoke_all(const corepool_pool *pool,
                                    const corepool_task *tasks,
                                    size_t count,
                                    const corepool_options *options,
                                    int64_t timeout_ns,
                                    corepool_future **futures);

// As corepool_invoke_all(), but only until one task succeeds: its index goes to `winner`, which may
// be NULL, and the rest are cancelled with interrupt. Returns COREPOOL_TASK_FAILED if none succeeds,
// with each one's error in its future, and COREPOOL_TIMEOUT if none does in time.
COREPOOL_MUST_USE
corepool_status corepool_invoke_any(const corepool_pool *pool,
                                    const corepool_task *tasks,
                                    size_t count,
                                    const corepool_options *options,
                                    int64_t timeout_ns,
                                    corepool_future **futures,
                                    size_t *winner);

// Makes an empty queue, which you free with corepool_completions_free(). It outlives `pool`, and
// takes the futures of any pool.
COREPOOL_MUST_USE
corepool_status corepool_completions_new(const corepool_pool *pool,
                                         corepool_completions **out);

// Takes over your reference to `future`, until corepool_completions_take() gives it back. To use the
// future meanwhile, say to cancel it, add corepool_future_retain(future) instead.
COREPOOL_MUST_USE
corepool_status corepool_completions_add(const corepool_completions *queue,
                                         corepool_future *future);

// Waits for the next future, which becomes yours to free, or returns COREPOOL_TIMEOUT.
COREPOOL_MUST_USE
corepool_status corepool_completions_take(const corepool_completions *queue,
                                          int64_t timeout_ns,
                                          corepool_future **out);

// Gives a descriptor that is readable while a future is ready, for poll, epoll or libuv. The queue
// owns it: do not read or close it. When it fires, take with a limit of 0 until COREPOOL_TIMEOUT.
COREPOOL_MUST_USE
corepool_status corepool_completions_fd(const corepool_completions *queue,
                                        int *out);

// How many futures were added and are yet to be taken, ready or not.
size_t corepool_completions_outstanding(const corepool_completions *queue);

// Frees the queue and the futures that it holds. It never cancels, and never waits.
void corepool_completions_free(corepool_completions *queue);

// Starts an idle worker if there are fewer than `core_workers`, and says whether it did. `started`
// may be NULL. May return COREPOOL_NO_WORKER.
corepool_status corepool_prestart_core_worker(corepool_pool *pool, bool *started);

// Starts idle workers up to `core_workers`, and says how many. `started` may be NULL.
corepool_status corepool_prestart_all_core_workers(corepool_pool *pool, size_t *started);

// Starts no more tasks until corepool_resume() or shutdown. Running ones carry on, and new ones are
// queued up to the capacity.
corepool_status corepool_pause(corepool_pool *pool);

// Ends a pause.
corepool_status corepool_resume(corepool_pool *pool);

// Cancels every task that is waiting for a worker, a key or its time, and says how many.
// `cancelled` may be NULL.
corepool_status corepool_cancel_waiting(corepool_pool *pool, size_t *cancelled);

// Waits until no task is queued or running, or returns COREPOOL_TIMEOUT. Timers that are not yet
// due do not count. One of the pool's own tasks that waits without a limit gets
// COREPOOL_WOULD_DEADLOCK.
COREPOOL_MUST_USE corepool_status corepool_wait_idle(corepool_pool *pool, int64_t timeout_ns);

// Refuses new tasks, and lets the accepted ones finish. It does not wait, and can be repeated.
corepool_status corepool_shutdown(corepool_pool *pool);

// Refuses new tasks, interrupts the running ones, and hands back those that have no worker, whose
// futures give COREPOOL_HANDED_BACK at once. It does not wait. You free the list with
// corepool_unstarted_free(). If `unstarted` is NULL, the list is freed unread.
corepool_status corepool_shutdown_now(corepool_pool *pool, corepool_unstarted **unstarted);

// Waits until the pool has terminated and its threads are joined. It does not start a shutdown.
// Returns as corepool_wait_idle() does.
COREPOOL_MUST_USE
corepool_status corepool_await_termination(corepool_pool *pool,
                                           int64_t timeout_ns);

// Shuts down and waits; if `timeout_ns` runs out, does corepool_shutdown_now() and returns. If no
// worker has a task then, they get up to 100 ms more to leave. Returns COREPOOL_OK if the
// pool has terminated, and otherwise COREPOOL_TIMEOUT.
// After either, `*unstarted` is a list of what never ran, as from corepool_shutdown_now(). After
// any other status it is NULL.
COREPOOL_MUST_USE
corepool_status corepool_close(corepool_pool *pool,
                               int64_t timeout_ns,
                               corepool_unstarted **unstarted);

// Says where the pool is in its life.
corepool_status corepool_get_state(const corepool_pool *pool, corepool_state *out);

// Whether the pool takes no more tasks.
bool corepool_is_shutdown(const corepool_pool *pool);

// Whether it is shut down, but has yet to terminate.
bool corepool_is_terminating(const corepool_pool *pool);

// Whether it has terminated.
bool corepool_is_terminated(const corepool_pool *pool);

// How many entries the list has, taken ones included.
size_t corepool_unstarted_count(const corepool_unstarted *list);

// Shows an entry, until the list is freed; or returns NULL for an index past the end. Its argument
// stays the list's.
const corepool_task_info *corepool_unstarted_get(corepool_unstarted *list, size_t index);

// Makes an entry's argument yours, so that its finalizer will not run. Returns COREPOOL_TAKEN the
// second time.
corepool_status corepool_unstarted_take(corepool_unstarted *list, size_t index);

// Takes an entry, runs it once on this thread, and finalizes it. Returns COREPOOL_OK, TASK_FAILED or
// TAKEN. Its result is destroyed, and its old future stays as it is.
COREPOOL_MUST_USE
corepool_status corepool_unstarted_run(corepool_unstarted *list,
                                       size_t index);

// What corepool_unstarted_run() of an entry failed with, or NULL. It lasts until the list is freed.
const corepool_failure *corepool_unstarted_failure(corepool_unstarted *list, size_t index);

// Frees the list, and finalizes the entries that were not taken, with COREPOOL_HANDED_BACK. If it has
// entries and you looked at none, the loss is reported to the pool's error handler.
void corepool_unstarted_free(corepool_unstarted *list);

// Fills `stats` with a snapshot. Pass `sizeof *stats`.
corepool_status corepool_get_stats(const corepool_pool *pool, corepool_stats *stats, size_t size);

// A bucket's upper bound: 1, 2.5 and 5 times each power of ten, from 1 us to 100 s, and then
// COREPOOL_FOREVER.
int64_t corepool_bucket_bound(size_t bucket);

// An estimate of the duration that `fraction` (0 to 1) of them did not exceed, or 0 if there are
// none.
int64_t corepool_quantile(const corepool_histogram *histogram, double fraction);

// Takes a snapshot of the tasks that workers are in, and calls `visit` on this thread for each,
// oldest first.
corepool_status corepool_running_tasks(const corepool_pool *pool,
                                       corepool_visit_fn visit,
                                       void *context);

// The pool's `thread_name_prefix`, followed by the worker's number. It lasts until the worker is run
// or freed.
const char *corepool_worker_name(const corepool_worker *worker);

// Counts the pool's attempts to start a worker, from 1.
uint64_t corepool_worker_number(const corepool_worker *worker);

// The pool's `stack_size`.
size_t corepool_worker_stack_size(const corepool_worker *worker);

// Works on this thread until the worker retires, and frees `worker`.
corepool_status corepool_worker_run(corepool_worker *worker);

// Gives up on a worker for which the factory returned 0. That counts as failing to start its thread.
void corepool_worker_free(corepool_worker *worker);

// Makes `config` ask for the defaults, by leaving every field unset. Pass `sizeof *config`.
corepool_status corepool_supervisor_config_init(corepool_supervisor_config *config, size_t size);

// Starts a supervisor of `count` pools, which you free with corepool_supervisor_free(). `config` may
// be NULL. The source's document is applied before this returns. A bad or missing file is
// COREPOOL_BAD_DOCUMENT; a port that is taken, or an unreadable certificate, COREPOOL_SYSTEM_ERROR.
// A URL or etcd gets two seconds to answer; failing that, the pools keep their settings until a good
// document comes.
COREPOOL_MUST_USE
corepool_status corepool_supervisor_new(const corepool_supervisor_config *config,
                                        corepool_pool *const *pools,
                                        size_t count,
                                        corepool_supervisor **out);

// Starts a supervisor of `count` pools, with the config and the last applied document of
// `supervisor`, which may be inherited across fork or closed. You free both. It waits for no source.
// In a child it listens only if given port 0 or a range, since a single port is the parent's.
COREPOOL_MUST_USE
corepool_status corepool_supervisor_successor(const corepool_supervisor *supervisor,
                                              corepool_pool *const *pools,
                                              size_t count,
                                              corepool_supervisor **out);

// Stops listening, following and sampling, and joins the threads. Pools keep their settings. Events
// that are already raised have two seconds to reach their callbacks, and after that none is called
// again. COREPOOL_TIMEOUT if a callback has yet to return, as when it is the caller. From then on,
// adding a pool or applying a document is COREPOOL_SHUT_DOWN.
corepool_status corepool_supervisor_close(const corepool_supervisor *supervisor);

// Closes the supervisor, and frees it. Callbacks may use the handle while this waits for them, but
// one that outlasts the two seconds must not.
void corepool_supervisor_free(corepool_supervisor *supervisor);

// Adds a pool, and applies its section. Its name must be new, or that of a pool that is shut down.
COREPOOL_MUST_USE
corepool_status corepool_supervisor_add_pool(const corepool_supervisor *supervisor,
                                             const corepool_pool *pool);

// Stops watching the pool of this name, which keeps its settings. `removed`, which may be NULL, says
// whether there was one.
corepool_status corepool_supervisor_remove_pool(const corepool_supervisor *supervisor,
                                                const char *name,
                                                bool *removed);

// Applies the `length` bytes of `document` in place of the last one: all of it, or with
// COREPOOL_BAD_DOCUMENT none. `format` is "toml", "yaml" or "json"; NULL is the source's, or else
// TOML. Either way `visit`, which may be NULL, is shown the change or the refusal on this thread.
COREPOOL_MUST_USE
corepool_status corepool_supervisor_apply(const corepool_supervisor *supervisor,
                                          const char *document,
                                          size_t length,
                                          const char *format,
                                          corepool_event_fn visit,
                                          void *context);

// The dashboard's address, such as "http://127.0.0.1:9100", or NULL while it is not listening. Free
// it with corepool_supervisor_text_free().
COREPOOL_MUST_USE
corepool_status corepool_supervisor_url(const corepool_supervisor *supervisor,
                                        char **out);

// The metrics now, in Prometheus's text format. Free it with corepool_supervisor_text_free().
COREPOOL_MUST_USE
corepool_status corepool_supervisor_prometheus(const corepool_supervisor *supervisor,
                                               char **out);

// Each pool's settings, statistics, running tasks, alarms and advice, and recent events, as JSON.
// Free it with corepool_supervisor_text_free().
COREPOOL_MUST_USE
corepool_status corepool_supervisor_json(const corepool_supervisor *supervisor,
                                         char **out);

// Frees a text that a supervisor gave, which may outlive the supervisor. Do not change its length.
void corepool_supervisor_text_free(char *text);

// Calls `visit` on this thread with each pool's name.
corepool_status corepool_supervisor_pools(const corepool_supervisor *supervisor,
                                          corepool_name_fn visit,
                                          void *context);

// Calls `visit` on this thread for each alarm that is not yet resolved, silenced ones included.
corepool_status corepool_supervisor_alarms(const corepool_supervisor *supervisor,
                                           corepool_alarm_fn visit,
                                           void *context);

// Calls `visit` on this thread for each pool whose recent samples show a sizing problem. It changes
// nothing.
corepool_status corepool_supervisor_advice(const corepool_supervisor *supervisor,
                                           corepool_advice_fn visit,
                                           void *context);

// Sets `core_workers`, `max_workers` and `queue_capacity` in an initialized `config`, for tasks that
// compute: a worker for each CPU that the process may use, and one to spare.
corepool_status corepool_sizing_cpu_bound(corepool_config *config);

// As corepool_sizing_cpu_bound(), for tasks that mostly wait: two workers for each CPU, and three
// under load.
corepool_status corepool_sizing_io_bound(corepool_config *config);

// Gives every field of `load` its default. Pass `sizeof *load`.
corepool_status corepool_sizing_load_init(corepool_sizing_load *load, size_t size);

// As corepool_sizing_cpu_bound(), for a known load: core workers for the usual rate, a queue for two
// seconds of it, and a maximum for as much of the peak as the queue cannot absorb.
COREPOOL_MUST_USE
corepool_status corepool_sizing_for_load(corepool_config *config,
                                         const corepool_sizing_load *load);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* COREPOOL_H */
