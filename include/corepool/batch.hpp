// How a range of callables crosses the C API. Include <corepool.hpp>.
#ifndef COREPOOL_BATCH_HPP
#define COREPOOL_BATCH_HPP

#include <atomic>
#include <deque>
#include <iterator>
#include <optional>
#include <vector>

#include "future.hpp"

namespace corepool {

/// Which tasks of a batch were accepted: always the first so many.
template <class F, class T> struct [[nodiscard]] batch {
    std::size_t accepted = 0;
    /// From submit_all(): one for each accepted task.
    std::vector<future<T>> futures;
    /// COREPOOL_OK, or why the next task was refused.
    corepool::status status = COREPOOL_OK;
    /// That task, and all that came after it.
    std::vector<F> refused;
};

namespace detail {

template <class Range>
using element_of = std::decay_t<decltype(*std::begin(std::declval<Range &>()))>;

/// Storage for a batch's callables, since an allocation for each would cost more than its task.
/// Each is destroyed when its task ends, and the memory goes with the last.
template <class F> struct shelf {
    struct slot {
        template <class G>
        slot(shelf *on, G &&callable) : owner(on), task(std::in_place, std::forward<G>(callable)) {}

        shelf *owner;
        std::optional<F> task;
    };

    template <class T> static int run(void *arg, void **result) noexcept {
        return call<T, F &&>(std::addressof(*static_cast<slot *>(arg)->task), result);
    }

    static void finalize(void *arg, status) noexcept {
        auto &ended = *static_cast<slot *>(arg);
        ended.task.reset();
        ended.owner->release();
    }

    void release() noexcept {
        if (users.fetch_sub(1, std::memory_order_release) == 1) {
            // If each task acquired, ThreadSanitizer would miss the races between them.
            static_cast<void>(users.load(std::memory_order_acquire));
            delete this;
        }
    }

    std::deque<slot> slots;
    /// One for each callable that is left, and one for the task_list.
    std::atomic<std::size_t> users{1};
};

/// A range's callables, as the C API takes them. An rvalue range is moved from.
template <class F, class T> class task_list {
public:
    template <class Range, class = std::enable_if_t<std::is_same_v<element_of<Range>, F>>>
    explicit task_list(Range &&range) {
        auto stock = std::make_unique<shelf<F>>();
        for (auto &&task : range) {
            if constexpr (std::is_lvalue_reference_v<Range>) {
                stock->slots.emplace_back(stock.get(), std::forward<decltype(task)>(task));
            } else {
                stock->slots.emplace_back(stock.get(), std::move(task));
            }
        }
        tasks.reserve(stock->slots.size());
        for (auto &slot : stock->slots) {
            tasks.push_back({shelf<F>::template run<T>, &slot});
        }
        stock->users += tasks.size();
        shelf_ = stock.release();
    }

    task_list(const task_list &) = delete;
    task_list &operator=(const task_list &) = delete;

    ~task_list() {
        for (std::size_t at = given_; at < tasks.size(); ++at) {
            shelf<F>::finalize(tasks[at].arg, COREPOOL_OK);
        }
        shelf_->release();
    }

    /// The array for the C call to fill. Once the pool has the tasks, a failed allocation would
    /// leak them, so all are made here.
    corepool_future **room_for_futures() {
        handles_.resize(tasks.size());
        futures.reserve(tasks.size());
        return handles_.data();
    }

    /// After a batch call.
    batch<F, T> split(status code, std::size_t accepted) && {
        adopt_futures();
        given_ = accepted;
        if (code == COREPOOL_INVALID_ARGUMENT) {
            throw error(code);
        }
        batch<F, T> result{accepted, std::move(futures), code, {}};
        for (std::size_t at = accepted; at < tasks.size(); ++at) {
            result.refused.push_back(std::move(*shelf_->slots[at].task));
        }
        return result;
    }

    /// After an invoke call, which only borrowed the callables: each goes when its body has left.
    void destroy_once_left() noexcept {
        adopt_futures();
        const auto let_go = [](void *slot, corepool_future *, status outcome) noexcept {
            shelf<F>::finalize(slot, outcome);
            return 0;
        };
        for (; given_ < futures.size(); ++given_) {
            void *slot = tasks[given_].arg;
            if (const status code = corepool_future_on_left(handles_[given_], let_go, slot)) {
                shelf<F>::finalize(slot, code);
            }
        }
    }

    std::vector<corepool_task> tasks;
    std::vector<future<T>> futures;

private:
    void adopt_futures() noexcept {
        for (corepool_future *handle : handles_) {
            if (handle) {
                futures.emplace_back(handle);
            }
        }
    }

    shelf<F> *shelf_ = nullptr;
    /// How many callables, from the first on, somebody else will destroy.
    std::size_t given_ = 0;
    std::vector<corepool_future *> handles_;
};

} // namespace detail
} // namespace corepool

#endif
