#pragma once

#include <functional>

#include <nlohmann/json.hpp>

#include "debugger_stop/model/snapshot.hpp"

namespace debugger_stop {

using Json = nlohmann::ordered_json;

/// As plain ASCII on one line. Bytes that are not UTF-8 become U+FFFD.
std::string to_text(const Json& value);

/// `text` as a JSON string, with its quotes.
std::string json_string(std::string_view text);

Json to_json(const Missing& missing);

/// function, file, line and module.
Json to_json(const Frame& frame);

/// Each has `ranks`, and `value` or else `unavailable`.
Json to_json(const std::vector<ValueGroup>& groups);

/// The keys that every command's object starts with: version, step and missing.
Json json_object(const Snapshot& snapshot);

using AddItem = std::function<void(const Json&)>;

/// The text of `object` with one more key, whose array may be too long to hold as a tree. `produce` gives its
/// items, which get a line each.
std::string to_text(const Json& object, std::string_view key,
                    const std::function<void(const AddItem&)>& produce);

inline Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

}  // namespace debugger_stop
