/* For ThreadSanitizer. Its argument picks a race that must be reported, or "none". The program is
 * ordered only by the pool, and by relaxed atomics, which order nothing for the sanitizer. */
#undef NDEBUG
#include <assert.h>
#include <corepool.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#define OK(call) assert((call) == COREPOOL_OK)

enum { SUBMITTERS = 3, ROUNDS = 300, MS = 1000000 };

static corepool_pool *pool;
static int shared;
static int turn;

static void await_turn(int wanted) {
    while (__atomic_load_n(&turn, __ATOMIC_RELAXED) < wanted) {
        sched_yield();
    }
}

static void pass_turn(void) { __atomic_fetch_add(&turn, 1, __ATOMIC_RELAXED); }

static void write_shared(void *arg) {
    shared++;
    pass_turn();
}

static int increment(void *counter, void **result) {
    ++*(int *)counter;
    return 0;
}

static int double_it(void *number, void **result) {
    int *doubled = malloc(sizeof *doubled);
    *doubled = 2 * *(int *)number;
    *result = doubled;
    return 0;
}

static void free_arg(void *arg, corepool_status outcome) { free(arg); }

static int fail_on_tenth_run(void *runs, void **result) { return ++*(int *)runs == 10; }

static int ignore(void *context, const corepool_incident *incident) { return 0; }

static void *submit_correctly(void *total) {
    corepool_options owning, keyed;
    OK(corepool_options_init(&owning, sizeof owning));
    keyed = owning;
    keyed.key = "shared";
    owning.name = "doubling";
    owning.finalizer = free_arg;
    owning.destroy_result = free;
    for (int round = 0; round < ROUNDS; round++) {
        corepool_future *future = NULL;
        OK(corepool_submit(pool, increment, total, &future));
        OK(corepool_future_get(future, COREPOOL_FOREVER, NULL));
        corepool_future_free(future);
        assert(*(int *)total == round + 1);

        /* Whichever of the worker and this thread is last destroys the result. */
        int *number = malloc(sizeof *number);
        *number = round;
        owning.queue_timeout = round % 2 ? MS / 50 : COREPOOL_UNSET;
        OK(corepool_submit_with(pool, double_it, number, &owning, &future));
        if (round % 3 == 0) {
            corepool_future_cancel(future, true);
        }
        corepool_future_free(future);
        OK(corepool_execute_call(pool, increment, &shared, &keyed));
    }
    return NULL;
}

static void race_nowhere(void) {
    pthread_t threads[SUBMITTERS];
    int totals[SUBMITTERS] = {0}, runs = 0;
    corepool_future *series = NULL;
    OK(corepool_schedule_at_fixed_rate(pool, 0, MS, fail_on_tenth_run, &runs, NULL, &series));
    for (int i = 0; i < SUBMITTERS; i++) {
        OK(pthread_create(&threads[i], NULL, submit_correctly, &totals[i]));
    }
    for (int i = 0; i < SUBMITTERS; i++) {
        OK(pthread_join(threads[i], NULL));
    }
    assert(corepool_future_get(series, COREPOOL_FOREVER, NULL) == COREPOOL_TASK_FAILED);
    corepool_future_free(series);
    OK(corepool_wait_idle(pool, COREPOOL_FOREVER));
    assert(runs == 10 && shared == SUBMITTERS * ROUNDS);
}

/* Its one worker retires after almost every task. */
static void race_nowhere_in_a_pool_of_one(void) {
    corepool_config config;
    OK(corepool_config_init(&config, sizeof config));
    config.keep_alive = 0;
    corepool_pool *alone = NULL;
    OK(corepool_new_scheduled(0, &config, &alone));
    for (int round = 1; round <= ROUNDS; round++) {
        OK(corepool_execute(alone, write_shared, NULL));
        await_turn(round);
    }
    corepool_free(alone);
}

static void write_first_and_stay(void *arg) {
    write_shared(NULL);
    await_turn(2);
}

static void race_between_tasks(void) {
    OK(corepool_execute(pool, write_first_and_stay, NULL));
    await_turn(1);
    OK(corepool_execute(pool, write_shared, NULL));
}

static void race_with_the_submitter(void) {
    OK(corepool_execute(pool, write_shared, NULL));
    await_turn(1);
    write_shared(NULL);
}

int main(int argc, char **argv) {
    assert(argc == 2);
    corepool_config config;
    OK(corepool_config_init(&config, sizeof config));
    config.core_workers = 0;
    config.growth = COREPOOL_GROWTH_EAGER;
    config.keep_alive = MS / 10;
    config.on_error = ignore;
    OK(corepool_new_fixed(4, &config, &pool));
    if (strcmp(argv[1], "tasks") == 0) {
        race_between_tasks();
    } else if (strcmp(argv[1], "submitter") == 0) {
        race_with_the_submitter();
    } else {
        race_nowhere();
        race_nowhere_in_a_pool_of_one();
    }
    corepool_free(pool);
    return 0;
}
