#pragma once

#include <string>
#include <string_view>

namespace debugger_stop {

/// `text` as a JSON string of plain ASCII, with its quotes. Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text);

}  // namespace debugger_stop
