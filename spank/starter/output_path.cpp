#include "spank/starter/output_path.hpp"

#include <algorithm>
#include <cstdlib>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"

namespace debugger_stop {

namespace {

std::string variable(const std::string& name, const std::string& otherwise) {
    const char* value = std::getenv(name.c_str());
    return value != nullptr ? value : otherwise;
}

}  // namespace

std::string with_variables_expanded(std::string_view pattern) {
    constexpr std::string_view letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
    std::string path;
    for (std::size_t dollar = 0; (dollar = pattern.find('$')) != std::string_view::npos;) {
        path += pattern.substr(0, dollar);
        pattern.remove_prefix(dollar + 1);
        const bool has_braces = pattern.starts_with('{') && pattern.contains('}');
        const std::string name(has_braces ? pattern.substr(1, pattern.find('}') - 1)
                                          : pattern.substr(0, pattern.find_first_not_of(letters)));
        pattern.remove_prefix(name.size() + (has_braces ? 2 : 0));
        path += replaced(variable(name, name), "%", "%%");
    }
    return path.append(pattern);
}

std::string expand_output_path(std::string_view pattern, StepId step) {
    constexpr unsigned widest = 10;
    if (pattern.empty()) throw Error("the name is empty");

    std::string path;
    if (const char* home = std::getenv("HOME"); home != nullptr && pattern.starts_with("~/")) {
        path = home;
        pattern.remove_prefix(1);
    }
    for (std::size_t percent = 0; (percent = pattern.find('%')) != std::string_view::npos;) {
        path += pattern.substr(0, percent);
        const std::size_t letter =
            std::min(pattern.find_first_not_of("0123456789", percent + 1), pattern.size());
        const std::string_view digits = pattern.substr(percent + 1, letter - percent - 1);
        const unsigned width = std::clamp(parse_number<unsigned>(digits).value_or(1), 1U, widest);
        switch (letter < pattern.size() ? pattern[letter] : '\0') {
            case 'j': path += fmt::format("{:0{}}", step.job, width); break;
            case 's':
                path += fmt::format("{:0>{}}", step_to_string(step.step), step.is_numbered() ? width : 1);
                break;
            case 'J': path += fmt::format("{:0{}}.{}", step.job, width, step_to_string(step.step)); break;
            case 'x': path += replaced(variable("SLURM_JOB_NAME", "job"), "/", "_"); break;
            case 'A': path += variable("SLURM_ARRAY_JOB_ID", std::to_string(step.job)); break;
            case 'a': path += variable("SLURM_ARRAY_TASK_ID", "0"); break;
            case '%': path += '%'; break;
            default:
                throw Error(
                    "{} has no meaning here; use %j for the job, %s for the step or %% for a percent sign",
                    in_quotes(pattern.substr(percent, letter - percent + 1)));
        }
        pattern.remove_prefix(letter + 1);
    }
    return path.append(pattern);
}

}  // namespace debugger_stop
