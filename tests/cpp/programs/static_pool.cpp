// A pool with static lifetime. Given an argument, a task calls exit(); otherwise main returns.
#include <corepool.hpp>

#include <cstdio>
#include <cstdlib>

namespace {

bool has_finished = false;

// Destroyed after the pool, which is declared below it.
struct verdict {
    ~verdict() {
        std::printf("%d passed, %d failed\n", has_finished, !has_finished);
        if (!has_finished) {
            std::_Exit(1);
        }
    }
} last;

corepool::thread_pool pool(2);

} // namespace

int main(int argc, char **) {
    if (argc > 1) {
        pool.submit([] {
                has_finished = true;
                std::exit(0);
            })
            .get();
        return 1;
    }
    pool.execute([] {
        while (!pool.is_shutdown() && corepool::sleep_for(std::chrono::milliseconds(1))) {
        }
        has_finished = true;
    });
}
