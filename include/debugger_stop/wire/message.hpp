// How messages become bytes. A message is a struct that lists its members with WIRE_FIELDS, and each
// direction of a protocol is a std::variant of messages. codec.hpp has the definitions.
#pragma once

#include <string>
#include <string_view>

#include "debugger_stop/base/fields.hpp"

namespace debugger_stop {

template <typename Message>
std::string encode(const Message& message);

/// Throws on anything but a well-formed Message.
template <typename Message>
Message decode(std::string_view bytes);

}  // namespace debugger_stop
