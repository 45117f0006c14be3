/* The runner of the C and C++ tests, and their latches. Each test gets a process of its own. */
#ifndef HARNESS_H
#define HARNESS_H

#include <corepool.h>
#include <pthread.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MS INT64_C(1000000)
#define HOUR (3600000 * MS)

void register_test(const char *name, void (*body)(void));
__attribute__((noreturn)) void fail_test(const char *file, int line, const char *what);
void check_equal(const char *file, int line, const char *what, long long got, long long wanted);
void check_contains(const char *file, int line, const char *text, const char *part);

#define TEST(name)                                                                                 \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void register_##name(void) { register_test(#name, name); } \
    static void name(void)

#define CHECK(condition) ((condition) ? (void)0 : fail_test(__FILE__, __LINE__, #condition))
#define EQ(got, wanted) check_equal(__FILE__, __LINE__, #got, (long long)(got), (long long)(wanted))
#define OK(call) EQ(call, COREPOOL_OK)
#define CONTAINS(text, part) check_contains(__FILE__, __LINE__, text, part)
#define INVALID(call, part)                                                                        \
    (EQ(call, COREPOOL_INVALID_ARGUMENT), CONTAINS(corepool_last_error(), part))

/* Waits for something that the pool is bound to do, and that has no latch. */
#define EVENTUALLY(condition)                                                                      \
    while (!(condition))                                                                           \
    OK(corepool_sleep(MS))

/* A count that only rises, and can be waited for. */
typedef struct {
    int count;
} latch;

/* Returns the new count. */
int latch_raise(latch *it);
void latch_await(latch *it, int count);
int latch_count(latch *it);

/* Tasks stop at a gate until it is opened. */
typedef struct {
    latch arrived;
    latch opened;
} gate;

void gate_pass(void *it);
void gate_open(gate *it);

int64_t now_ns(void);

/* Runs `body` in a forked child, and returns its exit status. */
int status_of_child(void (*body)(void *), void *arg);

#ifdef __cplusplus
}
#endif

#endif
