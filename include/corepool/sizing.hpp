// Starting points for a pool's size. Include <corepool.hpp>. Absent with COREPOOL_NO_OPS.
#ifndef COREPOOL_SIZING_HPP
#define COREPOOL_SIZING_HPP

#include "config.hpp"

namespace corepool {

namespace detail {

/// The settings that size a pool, which are all that advice and the formulas give.
inline config sizes_in(const corepool_config &raw) {
    config sizes;
    sizes.core_workers(raw.core_workers).max_workers(raw.max_workers);
    return sizes.queue_capacity(raw.queue_capacity).growth(static_cast<growth>(raw.growth));
}

template <class Formula, class... Load> config sized_by(Formula formula, Load... load) {
    corepool_config raw;
    corepool_config_init(&raw, sizeof raw);
    check(formula(&raw, load...));
    return sizes_in(raw);
}

} // namespace detail

/// Each gives a config with core_workers, max_workers and queue_capacity, to which you can add.
namespace sizing {

/// For tasks that compute: a worker for each CPU, and one to spare.
inline config cpu_bound() { return detail::sized_by(corepool_sizing_cpu_bound); }

/// For tasks that mostly wait: two workers for each CPU, and three under load.
inline config io_bound() { return detail::sized_by(corepool_sizing_io_bound); }

/// What a pool is expected to take. Rates are in tasks a second.
class load {
public:
    /// The usual rate, and how long a task takes.
    load(double rate, duration task_time) noexcept {
        corepool_sizing_load_init(&raw_, sizeof raw_);
        raw_.rate = rate;
        raw_.task_time = task_time.nanoseconds();
    }

    /// The highest rate, and how long it lasts.
    load &peak(double rate, duration burst = forever) noexcept {
        raw_.peak_rate = rate;
        raw_.burst = burst.nanoseconds();
        return *this;
    }

    /// The most tasks that can usefully run at once, such as a database's connections.
    load &downstream_limit(std::int64_t tasks) noexcept {
        raw_.downstream_limit = tasks;
        return *this;
    }

    config size() const { return detail::sized_by(corepool_sizing_for_load, &raw_); }

private:
    corepool_sizing_load raw_;
};

} // namespace sizing

} // namespace corepool

#endif
