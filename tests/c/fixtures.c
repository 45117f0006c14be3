#include "fixtures.h"

#include <stdio.h>

char trail[64];
struct incidents incidents;

corepool_config default_config(void) {
    corepool_config config;
    OK(corepool_config_init(&config, sizeof config));
    return config;
}

corepool_options default_options(void) {
    corepool_options options;
    OK(corepool_options_init(&options, sizeof options));
    return options;
}

corepool_config sized(int64_t workers, int64_t queue_capacity) {
    corepool_config config = default_config();
    config.max_workers = workers;
    config.queue_capacity = queue_capacity;
    return config;
}

corepool_pool *new_pool(corepool_config config) {
    corepool_pool *pool = NULL;
    OK(corepool_new(&config, &pool));
    return pool;
}

corepool_stats stats_of(corepool_pool *pool) {
    corepool_stats stats;
    OK(corepool_get_stats(pool, &stats, sizeof stats));
    return stats;
}

corepool_config config_of(corepool_pool *pool) {
    corepool_config config;
    OK(corepool_get_config(pool, &config, sizeof config));
    return config;
}

void occupy(corepool_pool *pool, gate *at) {
    int before = latch_count(&at->arrived);
    OK(corepool_execute(pool, gate_pass, at));
    latch_await(&at->arrived, before + 1);
}

void open_and_free(corepool_pool *pool, gate *at) {
    gate_open(at);
    corepool_free(pool);
}

corepool_future *submit(corepool_pool *pool, corepool_call_fn call, void *arg,
                        const corepool_options *options) {
    corepool_future *future = NULL;
    OK(options ? corepool_submit_with(pool, call, arg, options, &future)
               : corepool_submit(pool, call, arg, &future));
    return future;
}

corepool_status outcome_of(corepool_future *future) {
    corepool_status outcome = corepool_future_get(future, COREPOOL_FOREVER, NULL);
    corepool_future_free(future);
    return outcome;
}

intptr_t result_of(corepool_future *future) {
    void *result = NULL;
    OK(corepool_future_get(future, COREPOOL_FOREVER, &result));
    corepool_future_free(future);
    return (intptr_t)result;
}

void nothing(void *arg) {}

void raise_latch(void *it) { latch_raise(it); }

int echo(void *arg, void **result) {
    *result = arg;
    return 0;
}

int fail_with_arg(void *code, void **result) { return (int)(intptr_t)code; }

int call_gate(void *it, void **result) {
    gate_pass(it);
    return 0;
}

int sleep_until_interrupted(void *started, void **result) {
    if (started) {
        latch_raise(started);
    }
    EQ(corepool_sleep(HOUR), COREPOOL_INTERRUPTED);
    CHECK(corepool_interrupted());
    return 0;
}

void probe_run(void *it) {
    ((probe *)it)->thread = pthread_self();
    latch_raise(&((probe *)it)->runs);
}

int probe_call(void *it, void **result) {
    probe_run(it);
    return 0;
}

void probe_finalize(void *it, corepool_status outcome) {
    ((probe *)it)->outcome = outcome;
    latch_raise(&((probe *)it)->finalized);
}

corepool_options finalizing(void) {
    corepool_options options = default_options();
    options.finalizer = probe_finalize;
    return options;
}

int append_to_trail(void *letter, void **result) {
    trail[strlen(trail)] = (char)(intptr_t)letter;
    return 0;
}

static int record(void *context, const corepool_incident *incident) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    incidents.status = incident->status;
    incidents.count = incident->count;
    incidents.code = incident->failure ? incident->failure->code : 0;
    snprintf(incidents.message, sizeof incidents.message, "%s", incident->message);
    CONTAINS(incident->message, incident->pool);
    CONTAINS(incident->message, incident->task ? incident->task : "");
    pthread_mutex_unlock(&lock);
    latch_raise(&incidents.seen);
    return 0;
}

corepool_config reporting(corepool_config config) {
    config.on_error = record;
    return config;
}
