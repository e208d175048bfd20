#include "sdebug/agent/for_helper/failure_arguments.hpp"

#include <algorithm>
#include <ranges>

#include "debugger_stop/inspect/variables/thread_scopes.hpp"
#include "debugger_stop/model/python.hpp"
#include "debugger_stop/os/confined.hpp"
#include "debugger_stop/protocol/inspection.hpp"

namespace debugger_stop {

void FailureArguments::add(std::vector<Frame>& frames, ThreadStacks& threads, ThreadStack& whole,
                           const ThreadStack& shown, StackCollector::Detail detail, WantedVariables wanted) {
    using Clock = std::chrono::steady_clock;
    const auto has_variables = [&](const Frame& frame) {
        return is_python(frame) ? wanted.locals
                                : frame.code && frame.code->node_has_dwarf && has_users_code(frame.module);
    };
    // All the ranks of a node may fail together, and share the time.
    if (Clock::now() - last_use_ > quiet_time_after_a_crash) *this = {};
    if (time_left_ <= Clock::duration() || std::ranges::none_of(frames, has_variables)) return;

    const auto read = [&] {
        StackCollector collector(detail);
        Bindings bindings;
        ThreadScopes scopes(threads, whole, collector, bindings);
        FailedStack result;
        const auto arguments_of = [&](const StackCollector::FrameSource& source) {
            return scopes.variables_of(source, wanted);
        };
        for (const std::uint32_t number : collector.frames_of(shown, arguments_of))
            result.frames.push_back(collector.merger().frame(number));
        return encode<InspectionAnswer>(result);
    };
    last_use_ = Clock::now();
    const ConfinedOutcome outcome = run_confined(read, std::chrono::ceil<Duration>(time_left_));
    time_left_ -= Clock::now() - last_use_;
    if (!outcome.failure.empty()) return;

    auto with_arguments = std::get<FailedStack>(decode<InspectionAnswer>(outcome.bytes));
    for (auto [frame, other] : std::views::zip(frames, with_arguments.frames))
        frame.variables = std::move(other.variables);
}

}  // namespace debugger_stop
