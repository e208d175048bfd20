#include "debugger_stop/model/launchers.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/process.hpp"

namespace debugger_stop {
namespace {

std::vector<std::string_view> words_of(std::string_view command_line) {
    return split(command_line, {"\0", 1});
}

/// conda's torchrun begins as a shell script, and then executes Python.
bool runs_torchrun(pid_t interpreter) {
    const std::string command_line = command_line_of(interpreter);
    const std::vector<std::string_view> words = words_of(command_line);
    if (words.empty()) return false;
    const auto script = std::find_if(words.begin() + 1, words.end(),
                                     [](std::string_view word) { return !word.starts_with('-'); });
    return script != words.end() &&
           is_one_of(file_name(*script), "torchrun torch.distributed.run torch.distributed.launch");
}

std::string_view option_in(std::string_view command_line, std::string_view name) {
    const std::vector<std::string_view> words = words_of(command_line);
    const auto option = std::ranges::find(words, name);
    return words.end() - option > 1 ? option[1] : "";
}

}  // namespace

std::optional<Launcher> launcher_named(std::string_view program) {
    const std::string_view name = file_name(program);
    if (is_one_of(name, "mpirun mpiexec mpirun.openmpi mpiexec.openmpi orterun orted prterun prte prted"))
        return Launcher::open_mpi;
    if (is_one_of(name, "mpirun.mpich mpiexec.mpich mpiexec.hydra hydra_pmi_proxy")) return Launcher::hydra;
    return name == "torchrun" ? std::optional(Launcher::torchrun) : std::nullopt;
}

std::optional<Launcher> launcher_run_by(pid_t process) {
    const std::string program = executable_of(process);
    const bool is_interpreter =
        file_name(program).starts_with("python") || is_one_of(file_name(program), "sh dash bash");
    if (is_interpreter && runs_torchrun(process)) return Launcher::torchrun;
    return launcher_named(program);
}

bool is_launchers_daemon(std::string_view program) {
    return is_one_of(file_name(program), "orted prted hydra_pmi_proxy");
}

bool precedes_the_program(std::string_view executable) {
    return file_name(executable) == "slurmstepd" || executable.ends_with("/bin/sdebug");
}

std::optional<RanksParent> RanksParent::of(pid_t process) {
    const auto launcher = launcher_run_by(process);
    if (!launcher) return std::nullopt;
    return RanksParent{*launcher, command_line_of(process), fmt::format("{} {}", host_name(), process)};
}

std::optional<RankClaim> RanksParent::claim_in(std::string_view environment) const {
    const auto text = [&](std::string_view name) { return variable_in(environment, name).value_or(""); };
    const auto claim = [&](std::string_view launch, std::string_view rank_variable,
                           std::string_view size_variable) -> std::optional<RankClaim> {
        const auto rank = parse_number<Rank>(text(rank_variable));
        const auto size = parse_number<std::uint32_t>(text(size_variable));
        if (!rank || !size || *rank >= *size || *size > RankClaim::largest_size) return std::nullopt;
        return RankClaim{fmt::format("{} of {}", shortened(launch, 300), *size), *rank, *size};
    };
    switch (launcher) {
        // MPI_Init goes by PMIx's variable, so no wrapper can have changed that one.
        case Launcher::open_mpi: return claim(text("PMIX_NAMESPACE"), "PMIX_RANK", "OMPI_COMM_WORLD_SIZE");
        case Launcher::hydra:
            return claim(fmt::format("{} {}", option_in(command_line, "--control-port"),
                                     option_in(command_line, "--pgid")),
                         "PMI_RANK", "PMI_SIZE");
        case Launcher::torchrun:
            // A torchrun that has all the ranks may have the same address as another node's: "localhost".
            return claim(text("LOCAL_WORLD_SIZE") == text("WORLD_SIZE")
                             ? host_and_pid
                             : fmt::format("{} {}", text("MASTER_PORT"), text("TORCHELASTIC_RUN_ID")),
                         "RANK", "WORLD_SIZE");
    }
    return std::nullopt;
}

std::optional<RankClaim> claim_of(pid_t process) {
    const auto parent = RanksParent::of(ProcessStatus::of(process).parent);
    return parent && !launcher_run_by(process) ? parent->claim_in(environment_of(process)) : std::nullopt;
}

std::string tag_of(std::string_view launch) {
    std::uint32_t hash = 2166136261;  // FNV-1a, because every build must give the same.
    for (const unsigned char byte : launch) hash = (hash ^ byte) * 16777619;
    return fmt::format("{:04x}", (hash ^ hash >> 16) & 0xffff);
}

std::string launch_name(StepId step, std::string_view tag) {
    return fmt::format("{}{}{}", to_string(step), tag.empty() ? "" : ":", tag);
}

}  // namespace debugger_stop
