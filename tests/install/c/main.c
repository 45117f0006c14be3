#include <corepool.h>
#include <stdio.h>

static int answer(void *arg, void **result) {
    *result = arg;
    return 0;
}

int main(void) {
    corepool_pool *pool;
    corepool_future *future;
    void *result;
    if (corepool_version() != COREPOOL_VERSION || corepool_new_fixed(2, NULL, &pool) ||
        corepool_submit(pool, answer, "42", &future) ||
        corepool_future_get(future, COREPOOL_FOREVER, &result)) {
        return 1;
    }
#ifndef COREPOOL_NO_OPS
    corepool_supervisor *supervisor;
    if (corepool_supervisor_new(NULL, &pool, 1, &supervisor)) {
        return 1;
    }
    corepool_supervisor_free(supervisor);
#endif
    puts(result);
    corepool_future_free(future);
    corepool_free(pool);
    return 0;
}
