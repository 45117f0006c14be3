/* What the C and C++ fault tests do to their own process. */
#ifndef ADVERSITY_H
#define ADVERSITY_H

#include "harness.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

/* Valgrind and the sanitizers take time over every byte of a new thread's stack. */
enum { SMALL_STACK = 256 << 10, HUGE_STACK = 512 << 20 };

static inline void nap(int64_t nanoseconds) {
    const struct timespec span = {0, nanoseconds};
    nanosleep(&span, NULL);
}

static inline void limit_address_space(rlim_t bytes) {
    struct rlimit limit;
    OK(getrlimit(RLIMIT_AS, &limit));
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    OK(setrlimit(RLIMIT_AS, &limit));
}

/* Unlike the limit on threads, the one on address space binds root too. */
static inline void leave_no_room_for_a_huge_stack(void) {
    char pages[32];
    FILE *statm = fopen("/proc/self/statm", "r");
    CHECK(statm && fgets(pages, sizeof pages, statm));
    fclose(statm);
    limit_address_space(strtoull(pages, NULL, 10) * sysconf(_SC_PAGESIZE) + HUGE_STACK / 2);
}

/* Showers one worker, and the thread that starts it, with signals that interrupt system calls. */
typedef struct {
    pthread_t caller, worker, sender;
    latch sent, over;
} storm;

static inline void ignore_signal(int number) { (void)number; }

static inline void *send_signals(void *arg) {
    storm *it = (storm *)arg;
    while (!latch_count(&it->over)) {
        OK(pthread_kill(it->caller, SIGUSR1));
        OK(pthread_kill(it->worker, SIGUSR1));
        latch_raise(&it->sent);
        nap(MS / 5);
    }
    return NULL;
}

static inline void storm_start(storm *it, pthread_t worker) {
    static struct sigaction without_restart;
    without_restart.sa_handler = ignore_signal;
    OK(sigaction(SIGUSR1, &without_restart, NULL));
    it->caller = pthread_self();
    it->worker = worker;
    OK(pthread_create(&it->sender, NULL, send_signals, it));
}

static inline void storm_stop(storm *it) {
    latch_raise(&it->over);
    OK(pthread_join(it->sender, NULL));
}

#endif
