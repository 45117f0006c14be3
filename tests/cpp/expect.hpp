// What the C++ tests add to the C harness.
#ifndef EXPECT_HPP
#define EXPECT_HPP

#include <corepool.hpp>

#include "harness.h"

using namespace std::chrono_literals;

// Gives the `Exception` that `code` must throw.
template <class Exception, class Code> Exception thrown_by(Code code) {
    try {
        code();
    } catch (const Exception &thrown) {
        return thrown;
    }
    fail_test(__FILE__, __LINE__, "nothing was thrown");
}

#define THROWS(expression, wanted)                                                                 \
    EQ(thrown_by<corepool::error>([&] { static_cast<void>(expression); }).status(), wanted)

struct out_of_stock {
    int item;
};

inline corepool::config sized(int workers, std::int64_t queue_capacity) {
    return corepool::config().max_workers(workers).queue_capacity(queue_capacity);
}

// Keeps one worker busy for as long as it lives.
class occupant {
public:
    explicit occupant(const corepool::thread_pool &pool) : task_(pool.submit(gate_pass, &gate_)) {
        latch_await(&gate_.arrived, 1);
    }

    ~occupant() {
        gate_open(&gate_);
        task_.wait_left();
    }

private:
    gate gate_{};
    corepool::future<void> task_;
};

#endif
