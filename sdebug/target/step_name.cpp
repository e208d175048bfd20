#include "sdebug/target/step_name.hpp"

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/slurm/step_id.hpp"

namespace debugger_stop {

StepName StepName::parse(std::string_view text) {
    const auto refuse = [&] {
        return Error("{} is not a job or step; write one such as 12.0, 12, 12_3 or 12+1", in_quotes(text));
    };
    StepName name;
    std::string_view rest = trim(text);
    if (const std::size_t colon = rest.find(':'); colon != std::string_view::npos) {
        name.tag = lower_case(rest.substr(colon + 1));
        rest = rest.substr(0, colon);
        if (name.tag.size() != 4 || !from_hexadecimal(name.tag)) throw refuse();
    }
    const auto take_number = [&](bool is_step = false) {
        const std::string_view word = rest.substr(0, rest.find_first_of("._+"));
        rest.remove_prefix(word.size());
        const auto number = is_step ? parse_step(word) : parse_number<std::uint32_t>(word);
        if (!number) throw refuse();
        return *number;
    };

    name.job = take_number();
    while (!rest.empty()) {
        auto& part = rest[0] == '.' ? name.step : rest[0] == '_' ? name.array_task : name.component;
        if (part) throw refuse();
        rest.remove_prefix(1);
        part = take_number(&part == &name.step);
    }
    if (name.job == 0) throw refuse();
    return name;
}

}  // namespace debugger_stop
