#include "spank/starter/why_answer.hpp"

#include <nlohmann/json.hpp>

namespace debugger_stop {

WhyAnswer WhyAnswer::parse(const Lines& output) {
    WhyAnswer answer;
    for (const std::string& line : output) {
        const auto json = nlohmann::json::parse(line, nullptr, false);
        if (!json.is_object()) {
            answer.lines.push_back(line);
            continue;
        }
        answer.verdict = json.value("verdict", "");
        answer.lines.push_back(json.value("summary", ""));
        for (std::string& detail : json.value("details", Lines())) answer.lines.push_back(std::move(detail));
        if (const auto known = json.find("progressing"); known != json.end() && known->is_boolean())
            answer.is_progressing = known->get<bool>();
    }
    return answer;
}

}  // namespace debugger_stop
