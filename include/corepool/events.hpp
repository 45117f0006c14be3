// What a supervisor tells the program. Include <corepool.hpp>. Absent with COREPOOL_NO_OPS.
//
// Each struct is a copy of the one in corepool.h that describes it. What is NULL there is empty.
#ifndef COREPOOL_EVENTS_HPP
#define COREPOOL_EVENTS_HPP

#include <vector>

#include "sizing.hpp"

namespace corepool {

enum class alarm_kind {
    busy = COREPOOL_ALARM_KIND_BUSY,
    queue = COREPOOL_ALARM_KIND_QUEUE,
    rejected = COREPOOL_ALARM_KIND_REJECTED,
    slow_task = COREPOOL_ALARM_KIND_SLOW_TASK,
    slow_queue = COREPOOL_ALARM_KIND_SLOW_QUEUE,
};

enum class level {
    info = COREPOOL_LEVEL_INFO,
    warning = COREPOOL_LEVEL_WARNING,
    error = COREPOOL_LEVEL_ERROR,
};

enum class event_kind {
    alarm = COREPOOL_EVENT_KIND_ALARM,
    change = COREPOOL_EVENT_KIND_CHANGE,
    refused = COREPOOL_EVENT_KIND_REFUSED,
    warning = COREPOOL_EVENT_KIND_WARNING,
};

enum class diagnosis {
    saturated = COREPOOL_DIAGNOSIS_SATURATED,
    cpu_bound = COREPOOL_DIAGNOSIS_CPU_BOUND,
    never_grows = COREPOOL_DIAGNOSIS_NEVER_GROWS,
    downstream = COREPOOL_DIAGNOSIS_DOWNSTREAM,
    oversized = COREPOOL_DIAGNOSIS_OVERSIZED,
};

/// A pool got into trouble, or out of it.
struct alarm {
    std::string pool, message, detail, task;
    double value, threshold;
    std::chrono::system_clock::time_point since;
    alarm_kind kind;
    bool resolved;
};

/// One value before and after, spelt as a document would spell it.
struct setting_change {
    std::string pool, key, old_value, new_value;
};

/// An alarm, a document that was applied or refused, or a warning.
struct event {
    event_kind kind;
    corepool::level level;
    std::string message, json;
    std::optional<corepool::alarm> alarm;
    std::string origin;
    std::vector<setting_change> changes;
    std::vector<std::string> warnings;
    std::size_t line;
    std::string key, cause;
};

/// A diagnosis for one pool.
struct advice {
    std::string pool, message, summary, evidence;
    /// For thread_pool::reconfigure().
    config suggested;
    corepool::diagnosis diagnosis;
};

/// supervisor::apply() refused a document, and changed nothing.
class bad_document : public error {
public:
    explicit bad_document(const event &refused)
        : error(COREPOOL_BAD_DOCUMENT), refusal_(std::make_shared<event>(refused)) {}

    /// Has the line, the key and the cause.
    const event &refusal() const noexcept { return *refusal_; }

private:
    std::shared_ptr<const event> refusal_;
};

namespace detail {

inline alarm copy_of(const corepool_alarm *it) {
    using clock = std::chrono::system_clock;
    const std::chrono::nanoseconds since(it->since);
    return {it->pool,
            it->message,
            it->detail,
            copy_of(it->task),
            it->value,
            it->threshold,
            clock::time_point(std::chrono::duration_cast<clock::duration>(since)),
            static_cast<alarm_kind>(it->kind),
            it->resolved};
}

inline event copy_of(const corepool_event *it) {
    std::vector<setting_change> changes;
    for (const auto *each = it->changes; each != it->changes + it->change_count; ++each) {
        changes.push_back({each->pool, each->key, each->old_value, each->new_value});
    }
    return {static_cast<event_kind>(it->kind),
            static_cast<level>(it->level),
            it->message,
            it->json,
            it->alarm ? std::optional(copy_of(it->alarm)) : std::nullopt,
            copy_of(it->origin),
            std::move(changes),
            std::vector<std::string>(it->warnings, it->warnings + it->warning_count),
            it->line,
            copy_of(it->key),
            copy_of(it->cause)};
}

inline advice copy_of(const corepool_advice *it) {
    return {it->pool,
            it->message,
            it->summary,
            it->evidence,
            sizes_in(*it->suggested),
            static_cast<diagnosis>(it->diagnosis)};
}

} // namespace detail

} // namespace corepool

#endif
