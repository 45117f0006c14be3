// Counts the submitting thread's allocations, the library's included, by standing in for glibc's.
#include <corepool.hpp>

#include <array>
#include <cstdio>

namespace {

constexpr long tasks = 10000;
thread_local long allocations = 0;
int passed = 0, failed = 0;

// The queue's segments add a fraction of an allocation to each task.
template <class Submit> void expect(const char *what, long least, long most, Submit submit) {
    corepool::thread_pool pool(1);
    pool.submit([] {}).get();
    const long before = allocations;
    for (long n = 0; n < tasks; ++n) {
        submit(pool, n);
    }
    const long made = allocations - before;
    const bool is_right = made >= least * tasks && made <= most * tasks + tasks / 10;
    ++(is_right ? passed : failed);
    if (!is_right) {
        std::printf("FAILED %s: %ld allocations for %ld tasks\n", what, made, tasks);
    }
}

} // namespace

extern "C" void *glibc_malloc(std::size_t) __asm__("__libc_malloc");

extern "C" void *malloc(std::size_t size) noexcept {
    ++allocations;
    return glibc_malloc(size);
}

int main() {
    long sum = 0;
    const auto run = [](void *) {};
    const auto call = [](void *, void **) { return 0; };
    expect("corepool_execute", 0, 0, [&](auto &pool, long) {
        failed += corepool_execute(pool.native_handle(), run, nullptr) != COREPOOL_OK;
    });
    expect("corepool_execute_with a finalizer", 0, 0, [&](auto &pool, long) {
        corepool_options options;
        corepool_options_init(&options, sizeof options);
        options.finalizer = [](void *, corepool_status) {};
        failed +=
            corepool_execute_with(pool.native_handle(), run, nullptr, &options) != COREPOOL_OK;
    });
    expect("corepool_submit", 0, 1, [&](auto &pool, long) {
        corepool_future *future = nullptr;
        failed += corepool_submit(pool.native_handle(), call, nullptr, &future) != COREPOOL_OK;
        corepool_future_free(future);
    });
    expect("execute of two words", 0, 0,
           [&](auto &pool, long n) { pool.execute([&sum, n] { sum += n; }); });
    expect("execute with an argument", 0, 0,
           [&](auto &pool, long n) { pool.execute([&sum](long more) { sum += more; }, n); });
    expect("submit of two words", 0, 1, [&](auto &pool, long n) {
        static_cast<void>(pool.submit([&sum, n] { return sum + n; }));
    });
    expect("execute of a large callable", 1, 1, [&](auto &pool, long n) {
        pool.execute([&sum, large = std::array<long, 8>{n}] { sum += large[0]; });
    });
    const auto add_one = [&sum, large = std::array<long, 2>{1}] { sum += large[0]; };
    expect("execute_all", 0, 0, [&](auto &pool, long n) {
        if (n == 0) {
            failed += pool.execute_all(std::vector(tasks, add_one)).accepted != tasks;
        }
    });
    std::printf("%d passed, %d failed\n", passed, failed);
    return failed > 0;
}
