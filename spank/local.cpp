#include "spank/local.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <span>

#include <slurm/slurm.h>

#include "debugger_stop/protocol/contact.hpp"
#include "spank/mpir.hpp"
#include "spank/starter_api.hpp"

namespace debugger_stop::local {
namespace {

std::span<char*> command_line;
OptionValues request;
bool requested = false;
bool tool_waits = false;
const StarterApi* starter = nullptr;

// The compiler describes a declaration to debuggers only if something refers to it.
[[gnu::used]] const std::array<const volatile void*, 7> described_symbols{
    &MPIR_proctable,    &MPIR_proctable_size,    &MPIR_debug_state,      &MPIR_being_debugged,
    &MPIR_i_am_starter, &MPIR_acquired_pre_main, &MPIR_partial_attach_ok};

/// glibc gives a library's constructors the program's arguments; SPANK has no other way to them.
[[gnu::constructor]] void remember_command_line(int argc, char** argv) {
    command_line = std::span(argv, argc);
}

bool is_heterogeneous() {
    return std::ranges::any_of(command_line, [](const char* word) { return std::strcmp(word, ":") == 0; });
}

bool is_our_option(const char* word) {
    return std::strncmp(word, "--", 2) == 0 && std::ranges::any_of(option_specs, [&](const OptionSpec& spec) {
               return std::strncmp(word + 2, spec.name, std::strlen(spec.name)) == 0;
           });
}

/// While MPIR_being_debugged is set, Slurm traces the tasks itself, and a process can have only one tracer.
/// The starter sets the flag again once the tasks are launched.
void hide_tool_from_srun() {
    tool_waits = tool_waits || MPIR_being_debugged != 0;
    MPIR_being_debugged = 0;
}

int take_option(int index, const char* argument, int /*remote*/) {
    const bool turns_off =
        option_specs[index].argument == OptionSpec::optional && argument != nullptr && means_off(argument);
    request.values[index] = {turns_off ? nullptr : strdup(argument != nullptr ? argument : "")};
    requested = request.asks_for_anything();
    if (requested && spank_context() == S_CTX_LOCAL) hide_tool_from_srun();
    return 0;
}

const StarterApi* load_starter() {
    void* library = dlopen(installed_path("debugger_stop_starter.so").data(), RTLD_NOW);
    void* api = library != nullptr ? dlsym(library, StarterApi::symbol) : nullptr;
    if (api == nullptr) {
        slurm_error("debugger-stop: the installation is incomplete: %s", dlerror());
        std::exit(EXIT_FAILURE);
    }
    return static_cast<const StarterApi*>(api);
}

}  // namespace

void init(spank_t spank) {
    register_options(spank, take_option);
    request = OptionValues::from_variables(std::getenv);
    requested = request.asks_for_anything();
    // A job's options reach us in our own variables, which its script can change.
    for (const OptionSpec& spec : option_specs) unsetenv(carrier_of(spec, "SLURM_SPANK_").data());
    if (spank_context() == S_CTX_ALLOCATOR) return;
    unsetenv(Contact::variable);  // One that was inherited leads to another srun.

    // srun looks at the flag after each component, which is before it sees the options of the next.
    request.may_be_incomplete = is_heterogeneous();
    if (requested || (request.may_be_incomplete && std::ranges::any_of(command_line, is_our_option))) {
        hide_tool_from_srun();
    }
}

void init_post_opt(const Site& site, unsigned plugstack_lines) {
    if (!requested) return;
    if (plugstack_lines > 1)
        slurm_error("debugger-stop: ignoring all but the first line that names the plugin in plugstack.conf");
    if (site.unknown_argument != nullptr) {
        slurm_error("debugger-stop: ignoring the unknown argument '%s' in plugstack.conf",
                    site.unknown_argument);
    }
    if (starter == nullptr) starter = load_starter();
    request.site_timeout = site.timeout;
    const StarterApi::Role role = starter->configure(request);
    if (role == StarterApi::Role::refused) std::exit(EXIT_FAILURE);
    requested = role == StarterApi::Role::runs_starter;
    if (!requested) starter = nullptr;
}

void export_to_job(const Site& site) {
    request.site_timeout = site.timeout;
    request.may_be_incomplete = true;  // An srun in the job may bring the option that a qualifier is for.
    if (requested && !load_starter()->validate(request)) std::exit(EXIT_FAILURE);
    for (std::size_t i = 0; i < option_specs.size(); ++i) {
        const auto [text, from_variable] = request.values[i];
        if (text == nullptr) unsetenv(option_specs[i].variable);
        if (text != nullptr && !from_variable)
            setenv(option_specs[i].variable, *text != '\0' ? text : "1", 1);
    }
}

void user_init(spank_t spank) {
    std::uint32_t step = 0;
    spank_get_item(spank, S_JOB_STEPID, &step);
    // salloc's own shell is a step too, and inherits the variables that were meant for the steps typed into
    // it.
    if (!requested || step == SLURM_INTERACTIVE_STEP) {
        if (tool_waits) MPIR_being_debugged = 1;
        return;
    }
    hide_tool_from_srun();  // One may have attached while the job was queued.
    request.may_be_incomplete = false;
    if (!starter->launch(request, step, tool_waits)) std::exit(EXIT_FAILURE);
}

void exit() {
    if (starter != nullptr) starter->finish();
}

}  // namespace debugger_stop::local
