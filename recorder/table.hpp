// What the recorder does with a recording::Table. Each takes constant time.
#pragma once

#include <bit>

#include "debugger_stop/model/recording.hpp"

namespace debugger_stop::recorder::table {

using recording::Index;

template <typename Table>
Index& bucket_of(Table& table, std::uint64_t key) {
    return table.buckets[key * 0x9e3779b97f4a7c15 >> (64 - std::countr_zero(Table::capacity))];
}

/// An entry without a key, whose value is yet to be set. None if the table is full.
template <typename Table>
Index add(Table& table) {
    Index index = table.first_free;
    if (index != 0) {
        table.first_free = table.entries[index].next;
    } else if (table.last_used < Table::capacity) {
        index = ++table.last_used;
    } else {
        return 0;
    }
    table.entries[index].is_used = true;
    return index;
}

template <typename Table>
void set_key(Table& table, Index index, std::uint64_t key) {
    auto& entry = table.entries[index];
    Index& bucket = bucket_of(table, key);
    entry.key = key;
    entry.has_key = true;
    entry.next = bucket;
    bucket = index;
}

template <typename Table>
void drop_key(Table& table, Index index) {
    auto& entry = table.entries[index];
    if (!entry.has_key) return;
    Index* link = &bucket_of(table, entry.key);
    while (*link != index) link = &table.entries[*link].next;
    *link = entry.next;
    entry.has_key = false;
}

template <typename Table>
void remove(Table& table, Index index) {
    drop_key(table, index);
    table.entries[index].is_used = false;
    table.entries[index].next = table.first_free;
    table.first_free = index;
}

/// The newest with that key whose value is wanted.
template <typename Table, typename Predicate>
Index find(Table& table, std::uint64_t key, Predicate is_wanted) {
    Index index = bucket_of(table, key);
    while (index != 0 && (table.entries[index].key != key || !is_wanted(table.entries[index].value)))
        index = table.entries[index].next;
    return index;
}

template <typename Table>
Index find(Table& table, std::uint64_t key) {
    return find(table, key, [](const auto&) { return true; });
}

}  // namespace debugger_stop::recorder::table
