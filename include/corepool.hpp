// corepool for C++17: a thread pool for blocking work, with the contract of Java's
// ThreadPoolExecutor. Header only, over the C library.
// SPDX-License-Identifier: MIT OR Apache-2.0
//
//     corepool::thread_pool pool(4);
//     auto answer = pool.submit([] { return 42; });
//     answer.get();
//
// Each call behaves as the function of the same name in corepool.h, and throws corepool::error
// where that returns a status. Any thread may use a pool. No exception unwinds into the library.
#ifndef COREPOOL_HPP
#define COREPOOL_HPP

#include "corepool/config.hpp"
#include "corepool/future.hpp"
#include "corepool/pool.hpp"

#ifndef COREPOOL_NO_OPS
#include "corepool/sizing.hpp"
#include "corepool/supervisor.hpp"
#endif

#endif
