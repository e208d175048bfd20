#pragma once

#include <string_view>
#include <tuple>

/// Lists the members of a struct, so that wire/codec.hpp can send it to another process. A saved snapshot has
/// its fields under these names.
#define WIRE_FIELDS(...)                                                     \
    static constexpr std::string_view field_names() { return #__VA_ARGS__; } \
    auto fields() { return std::tie(__VA_ARGS__); }                          \
    auto fields() const { return std::tie(__VA_ARGS__); }
