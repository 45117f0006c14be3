/* Loads the library named by its argument, uses it and unloads it, again and again. */
#undef NDEBUG
#include <assert.h>
#include <corepool.h>
#include <dlfcn.h>
#include <stdio.h>

enum { ROUNDS = 100 };

static void *library;

#define LOADED(function) (__extension__(__typeof__(function) *) dlsym(library, #function))

static int echo(void *arg, void **result) {
    *result = arg;
    return 0;
}

int main(int argc, char **argv) {
    assert(argc == 2);
    for (int round = 0; round < ROUNDS; round++) {
        library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
        assert(library);
        corepool_pool *pool = NULL;
        corepool_future *future = NULL;
        void *result = NULL;
        assert(LOADED(corepool_new_fixed)(0, NULL, &pool) == COREPOOL_INVALID_ARGUMENT);
        assert(LOADED(corepool_new_fixed)(2, NULL, &pool) == COREPOOL_OK);
        assert(LOADED(corepool_schedule)(pool, 1, echo, &round, NULL, &future) == COREPOOL_OK);
        assert(LOADED(corepool_future_get)(future, COREPOOL_FOREVER, &result) == COREPOOL_OK);
        assert(result == &round);
        corepool_supervisor_config config;
        corepool_supervisor *supervisor = NULL;
        LOADED(corepool_supervisor_config_init)(&config, sizeof config);
        config.listen = "0";
        assert(LOADED(corepool_supervisor_new)(&config, &pool, 1, &supervisor) == COREPOOL_OK);
        LOADED(corepool_supervisor_free)(supervisor);
        LOADED(corepool_future_free)(future);
        LOADED(corepool_free)(pool);
        assert(dlclose(library) == 0);
    }
    /* The code must still be mapped, for any thread that was left to finish by itself. */
    assert(dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD));
    puts("1 passed, 0 failed");
    return 0;
}
