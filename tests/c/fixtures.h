/* Pools and tasks that many C tests use. */
#ifndef FIXTURES_H
#define FIXTURES_H

#include "harness.h"

#include <stdlib.h>
#include <string.h>

#define NUMBER(n) ((void *)(intptr_t)(n))

corepool_config default_config(void);
corepool_options default_options(void);
corepool_config sized(int64_t workers, int64_t queue_capacity);
corepool_pool *new_pool(corepool_config config);
corepool_stats stats_of(corepool_pool *pool);
corepool_config config_of(corepool_pool *pool);

/* Returns once a worker is stuck at the gate. */
void occupy(corepool_pool *pool, gate *at);
void open_and_free(corepool_pool *pool, gate *at);

corepool_future *submit(corepool_pool *pool, corepool_call_fn call, void *arg,
                        const corepool_options *options);
/* These wait for the future, and free it. */
corepool_status outcome_of(corepool_future *future);
intptr_t result_of(corepool_future *future);

void nothing(void *arg);
void raise_latch(void *it);
int echo(void *arg, void **result);
int fail_with_arg(void *code, void **result);
int call_gate(void *it, void **result);
/* Raises the latch, if there is one, and sleeps until it is interrupted. */
int sleep_until_interrupted(void *started, void **result);

/* An argument that records what is done with it. */
typedef struct {
    latch runs;
    latch finalized;
    corepool_status outcome;
    pthread_t thread;
} probe;

void probe_run(void *it);
int probe_call(void *it, void **result);
void probe_finalize(void *it, corepool_status outcome);
corepool_options finalizing(void);
#define CHECK_ENDED(it, times_run, as)                                                             \
    (EQ(latch_count(&(it).finalized), 1), EQ(latch_count(&(it).runs), times_run),                  \
     EQ((it).outcome, as))

/* Tasks append their argument, a character, to the trail. */
extern char trail[64];
int append_to_trail(void *letter, void **result);
#define CHECK_TRAIL(wanted) (CONTAINS(trail, wanted), EQ(strlen(trail), strlen(wanted)))

/* The incidents of a pool whose config is from `reporting`, and the last of them. */
extern struct incidents {
    latch seen;
    corepool_status status;
    size_t count;
    int code;
    char message[256];
} incidents;
corepool_config reporting(corepool_config config);

#endif
