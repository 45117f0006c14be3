#include <corepool.hpp>
#include <cstdio>

int main() {
    corepool::thread_pool pool(4);
    try {
        pool.submit([] { throw 42; }).get();
    } catch (int answer) {
        std::printf("%d\n", answer);
    }
}
