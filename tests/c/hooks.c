#include "fixtures.h"

#include <errno.h>
#include <sys/prctl.h>

static int mark(char letter) { return append_to_trail(NUMBER(letter), NULL); }
static int on_start(void *context) { return mark('['); }
static int on_stop(void *context) { return mark(']'); }
static int on_terminated(void *context) { return mark('.'); }
static void on_destroy(void *context) { mark(*(char *)context); }

static int before(void *context, const corepool_task_info *task) {
    CHECK(task->call == append_to_trail);
    mark('(');
    return task->name ? corepool_fail(EPERM, task->name) : 0;
}

static int after(void *context, const corepool_task_info *task, corepool_status outcome,
                 const corepool_failure *failure) {
    EQ(outcome, failure ? COREPOOL_TASK_FAILED : COREPOOL_OK);
    return mark(failure && failure->code == EPERM ? '!' : ')');
}

TEST(hooks_run_in_order_and_a_failed_before_hook_fails_its_task) {
    corepool_config config = sized(1, 4);
    config.context = "~";
    config.destroy_context = on_destroy;
    config.on_worker_start = on_start;
    config.on_worker_stop = on_stop;
    config.before_task = before;
    config.after_task = after;
    config.on_terminated = on_terminated;
    corepool_pool *pool = new_pool(config);
    corepool_options options = default_options();
    options.name = "forbidden";
    OK(corepool_execute_call(pool, append_to_trail, NUMBER('a'), NULL));
    EQ(outcome_of(submit(pool, append_to_trail, NUMBER('b'), &options)), COREPOOL_TASK_FAILED);
    CONTAINS(corepool_last_error(), "forbidden");
    corepool_free(pool);
    CHECK_TRAIL("[(a)(!].~");
}

static int failing_hook(void *context) { return corepool_fail(9, "no licence"); }
static int failing_callback(void *context, corepool_future *future, corepool_status outcome) {
    return 8;
}

TEST(a_failing_callback_is_reported_and_costs_no_task) {
    corepool_config config = reporting(sized(1, 4));
    config.on_worker_start = failing_hook;
    corepool_pool *pool = new_pool(config);
    corepool_future *future = submit(pool, echo, NULL, NULL);
    OK(corepool_future_get(future, COREPOOL_FOREVER, NULL));
    CHECK(incidents.status == COREPOOL_CALLBACK_FAILED && incidents.code == 9);
    CONTAINS(incidents.message, "no licence");
    OK(corepool_future_on_done(future, failing_callback, NULL));
    EQ(incidents.code, 8);
    corepool_future_free(future);
    corepool_free(pool);
}

static int always_abort(void *context, const corepool_task_info *task, corepool_cause cause) {
    return COREPOOL_REJECTION_ABORT;
}

TEST(a_replaced_callbacks_context_is_destroyed) {
    corepool_pool *pool = new_pool(default_config());
    latch destroyed = {0};
    corepool_config changes = sized(0, 1);
    changes.rejection_callback = always_abort;
    changes.context = &destroyed;
    changes.destroy_context = raise_latch;
    INVALID(corepool_reconfigure(pool, &changes), "max_workers 0");
    changes.max_workers = 1;
    OK(corepool_reconfigure(pool, &changes));

    changes = config_of(pool);
    changes.queue_capacity = 5;
    OK(corepool_reconfigure(pool, &changes));
    CHECK(destroyed.count == 0 && config_of(pool).rejection == COREPOOL_REJECTION_CALLBACK);
    changes.rejection = COREPOOL_REJECTION_DISCARD;
    OK(corepool_reconfigure(pool, &changes));
    EQ(destroyed.count, 1);
    corepool_free(pool);
}

static int describe_thread(void *name, void **result) {
    pthread_attr_t attributes;
    size_t stack_size = 0;
    OK(pthread_getattr_np(pthread_self(), &attributes));
    OK(pthread_attr_getstacksize(&attributes, &stack_size));
    OK(pthread_attr_destroy(&attributes));
    *result = NUMBER(stack_size);
    return prctl(PR_GET_NAME, name);
}

TEST(workers_have_the_given_name_and_stack) {
    corepool_config config = sized(1, 4);
    config.thread_name_prefix = "io-";
    config.stack_size = 32 << 20;
    corepool_pool *pool = new_pool(config);
    char name[16] = "";
    CHECK(result_of(submit(pool, describe_thread, name, NULL)) >= 32 << 20);
    EQ(strcmp(name, "io-1"), 0);
    corepool_free(pool);
}

static void *work(void *worker) {
    OK(corepool_worker_run(worker));
    return NULL;
}

static int start_thread(void *thread, corepool_worker *worker) {
    CONTAINS(corepool_worker_name(worker), "-thread-2");
    CHECK(corepool_worker_number(worker) == 2 && corepool_worker_stack_size(worker) == 8 << 20);
    return pthread_create(thread, NULL, work, worker);
}

static int refuse_thread(void *context, corepool_worker *worker) {
    return corepool_fail(EAGAIN, "over quota");
}

TEST(a_thread_factory_starts_workers_or_the_task_is_refused) {
    corepool_config config = sized(1, 4);
    config.thread_factory = refuse_thread;
    corepool_pool *pool = new_pool(config);
    probe task = {0};
    corepool_options options = finalizing();
    EQ(corepool_execute_with(pool, probe_run, &task, &options), COREPOOL_NO_WORKER);
    CONTAINS(corepool_last_error(), "over quota");
    CHECK(task.finalized.count == 0 && stats_of(pool).rejected_no_worker == 1);

    pthread_t thread;
    config.thread_factory = start_thread;
    config.context = &thread;
    OK(corepool_reconfigure(pool, &config));
    OK(corepool_execute_with(pool, probe_run, &task, &options));
    corepool_free(pool);
    CHECK_ENDED(task, 1, COREPOOL_OK);
    CHECK(pthread_equal(task.thread, thread));
    OK(pthread_join(thread, NULL));
}

TEST(the_workers_that_a_change_starts_come_from_its_own_factory) {
    corepool_config config = sized(1, 4);
    corepool_pool *pool = new_pool(config);
    gate held = {0};
    occupy(pool, &held);
    probe task = {0};
    corepool_future *future = submit(pool, probe_call, &task, NULL);

    pthread_t thread;
    config = sized(2, 4);
    config.thread_factory = start_thread;
    config.context = &thread;
    OK(corepool_reconfigure(pool, &config));
    OK(outcome_of(future));
    CHECK(pthread_equal(task.thread, thread));
    open_and_free(pool, &held);
    OK(pthread_join(thread, NULL));
}

static int keep_worker(void *slot, corepool_worker *worker) {
    bool is_first = corepool_worker_number(worker) == 1;
    *(corepool_worker **)slot = worker;
    return is_first ? 0 : EAGAIN;
}

TEST(a_worker_that_is_given_up_drops_its_task) {
    corepool_worker *worker = NULL;
    corepool_config config = sized(1, 4);
    config.thread_factory = keep_worker;
    config.context = &worker;
    corepool_pool *pool = new_pool(config);
    corepool_future *future = submit(pool, echo, NULL, NULL);
    corepool_worker_free(worker);
    EQ(outcome_of(future), COREPOOL_NO_WORKER);
    EQ(stats_of(pool).no_worker, 1);
    corepool_free(pool);
}
