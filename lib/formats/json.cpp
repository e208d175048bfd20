#include "debugger_stop/formats/json.hpp"

#include <nlohmann/json.hpp>

namespace debugger_stop {

std::string to_text(const Json& value) { return value.dump(-1, ' ', true, Json::error_handler_t::replace); }

std::string json_string(std::string_view text) { return to_text(text); }

Json to_json(const Missing& missing) {
    Json gaps = Json::array();
    for (const Gap& gap : missing.gaps())
        gaps.push_back({{"ranks", gap.ranks.to_string()}, {"reason", gap.reason}});
    return gaps;
}

Json to_json(const Frame& frame) {
    return {{"function", frame.function},
            {"file", text_or_null(frame.file)},
            {"line", frame.line > 0 ? Json(frame.line) : Json()},
            {"module", text_or_null(frame.module)}};
}

Json to_json(const std::vector<ValueGroup>& groups) {
    Json all = Json::array();
    for (const auto& [value, ranks] : groups) {
        Json& group = all.emplace_back();
        group["ranks"] = ranks.to_string();
        group[value.kind == ValueText::Kind::unavailable ? "unavailable" : "value"] = value.text;
    }
    return all;
}

Json json_object(const Snapshot& snapshot) {
    Json object{{"version", 1}, {"step", snapshot.name()}, {"missing", to_json(snapshot.missing)}};
    for (const auto& [path, reason] : snapshot.unread_files)
        object["unread_files"].push_back({{"module", path}, {"reason", reason}});
    return object;
}

std::string to_text(const Json& object, std::string_view key,
                    const std::function<void(const AddItem&)>& produce) {
    std::string text = to_text(object);
    text.back() = ',';
    text += json_string(key) + ":[";
    produce([&](const Json& item) { text.append(text.back() == '[' ? "\n" : ",\n").append(to_text(item)); });
    return text + "]}\n";
}

}  // namespace debugger_stop
