#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "debugger_stop/base/fields.hpp"

namespace debugger_stop {

/// Stores each distinct value once, under a number. Number 0 is the empty value.
template <typename Value>
class Pool {
public:
    using Id = std::uint32_t;
    static constexpr Id none = 0;

    Id add(const Value& value) {
        const auto [known, is_new] = ids_.try_emplace(value, static_cast<Id>(values_.size()));
        if (is_new) values_.push_back(value);
        return known->second;
    }

    /// Adds all of another pool's values. Returns their numbers here, in the order of their numbers there.
    std::vector<Id> add(const Pool& other) {
        std::vector<Id> ids;
        ids.reserve(other.values_.size());
        for (const Value& value : other.values_) ids.push_back(add(value));
        return ids;
    }

    const Value& at(Id id) const { return values_.at(id); }
    const std::vector<Value>& values() const { return values_; }

private:
    std::vector<Value> values_{Value()};
    std::map<Value, Id> ids_{{Value(), none}};

public:
    /// Only the values are sent, so a pool that has been received is only for reading.
    WIRE_FIELDS(values_)
};

}  // namespace debugger_stop
