// The starter as the plugin sees it. No exception gets past this file into srun.

#include <cstdlib>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/slurm/api.hpp"
#include "spank/starter/caller.hpp"
#include "spank/starter/srun.hpp"
#include "spank/starter/starter.hpp"

namespace debugger_stop {
namespace {

/// Never destroyed: srun may call exit from any of its threads.
Starter& starter() {
    static auto* const instance = new Starter;
    return *instance;
}

template <typename Action>
bool succeeds(Action action) noexcept {
    try {
        action();
        return true;
    } catch (const std::exception& error) {
        host::complain(error.what());
        return false;
    }
}

/// Slurm cannot trace the tasks beside us, so the stop of --debugger-test is ours to make.
Settings settings_for(const OptionValues& request) {
    Settings settings = Settings::parse(request);
    if (settings.stop || !slurm::srun_tests_debugging()) return settings;
    settings.timeout.reset();
    return settings.stopping_at_exec();
}

bool validate(const OptionValues& request) {
    return succeeds([&] { Settings::parse(request); });
}

bool is_from_variables_alone(const OptionValues& request) {
    return std::ranges::all_of(request.values, [](const OptionValues::Value& value) {
        return value.text == nullptr || value.from_variable;
    });
}

StarterApi::Role configure(const OptionValues& request) {
    using enum StarterApi::Role;
    Settings settings;
    if (!succeeds([&] { settings = settings_for(request); })) return refused;
    if (is_from_variables_alone(request) && is_started_by_a_tool()) return none;

    std::optional<Contact> contact;
    if (!succeeds([&] { contact = contact_for_daemons(request); }))
        return settings.is_best_effort() ? none : refused;
    if (contact) return setenv(Contact::variable, contact->text(), 1) == 0 ? none : refused;
    return succeeds([&] { starter().configure(settings); }) ? runs_starter : refused;
}

bool launch(const OptionValues& request, std::uint32_t step, bool tool_waits) {
    return succeeds([&] {
        starter().launch([&] { return settings_for(request); }, srun::describe_spawn(step, tool_waits));
    });
}

/// srun is already inside exit, and would report success if the tasks ran to their end without being stopped.
void turn_success_into_failure(int status, void* /*unused*/) {
    if (status == EXIT_SUCCESS) _exit(EXIT_FAILURE);
}

void finish() {
    succeeds([] {
        starter().finish();
        if (starter().has_failed()) on_exit(turn_success_into_failure, nullptr);
    });
}

}  // namespace
}  // namespace debugger_stop

extern "C" [[gnu::visibility("default")]] const debugger_stop::StarterApi debugger_stop_starter{
    debugger_stop::validate, debugger_stop::configure, debugger_stop::launch, debugger_stop::finish};
