#pragma once

#include <tuple>

/// Lists the members of a struct, so that wire/codec.hpp can send it to another process.
#define WIRE_FIELDS(...)                            \
    auto fields() { return std::tie(__VA_ARGS__); } \
    auto fields() const { return std::tie(__VA_ARGS__); }
