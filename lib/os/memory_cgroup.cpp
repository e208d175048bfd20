#include "debugger_stop/os/memory_cgroup.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"

namespace debugger_stop {
namespace {

constexpr std::string_view cgroup_root = "/sys/fs/cgroup";

/// Version 1 has a huge number where version 2 has "max".
constexpr std::uint64_t no_limit = std::uint64_t{1} << 60;

std::string cgroups_of(pid_t process) {
    return read_file(fmt::format("/proc/{}/cgroup", process)).value_or("");
}

/// What follows `label` on its line.
std::optional<std::string_view> text_after(std::string_view text, std::string_view label) {
    const std::size_t at = text.find(label);
    if (at == std::string_view::npos) return std::nullopt;
    text.remove_prefix(at + label.size());
    return text.substr(0, text.find('\n'));
}

}  // namespace

MemoryCgroup MemoryCgroup::of(pid_t process) {
    const std::string list = '\n' + cgroups_of(process);
    const auto in_version_1 = text_after(list, ":memory:");
    MemoryCgroup cgroup{in_version_1
                            ? fmt::format("{}/memory{}/", cgroup_root, *in_version_1)
                            : fmt::format("{}{}/", cgroup_root, text_after(list, "\n0::").value_or(""))};

    const std::string events =
        read_file(cgroup.folder + (in_version_1 ? "memory.oom_control" : "memory.events")).value_or("");
    cgroup.oom_kills =
        parse_number<std::uint64_t>(text_after(events, "\noom_kill ").value_or("")).value_or(0);

    for (std::string folder = cgroup.folder; folder.size() > cgroup_root.size();
         folder = folder_of(folder.substr(0, folder.size() - 1))) {
        const std::string text =
            read_file(folder + (in_version_1 ? "memory.limit_in_bytes" : "memory.max")).value_or("");
        const std::uint64_t limit = parse_number<std::uint64_t>(trim(text)).value_or(no_limit);
        if (limit < cgroup.limit.value_or(no_limit)) cgroup.limit = limit;
    }
    return cgroup;
}

bool shares_our_cgroups(pid_t process) { return cgroups_of(process) == read_file("/proc/self/cgroup"); }

}  // namespace debugger_stop
