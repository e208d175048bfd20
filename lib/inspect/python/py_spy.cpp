#include "debugger_stop/inspect/python/py_spy.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/child.hpp"

namespace debugger_stop {

bool runs_python(const AddressSpace& space) {
    return std::ranges::any_of(space.mappings(), [](const AddressSpace::Mapping& mapping) {
        const std::string_view name = mapping.is_code ? file_name(mapping.path) : "";
        return name.starts_with("python") || name.starts_with("libpython");
    });
}

std::optional<std::map<pid_t, std::vector<Frame>>> python_frames(pid_t process) {
    constexpr int not_found = 127;
    const auto [status, dump] = run_to_end({"timeout", "5", "py-spy", "dump", "--json", "--nonblocking",
                                            "--full-filenames", "--pid", std::to_string(process)});
    if (status == not_found) return std::nullopt;

    std::map<pid_t, std::vector<Frame>> threads;
    try {
        // Warnings may come first.
        for (const auto& thread :
             nlohmann::json::parse(dump.substr(std::min(dump.find("[\n"), dump.size())))) {
            // Before Python 3.11 py-spy cannot tell a thread's id without pausing it. Those get ids below
            // zero.
            const auto& id = thread.at("os_thread_id");
            auto& frames =
                threads[id.is_number() ? id.get<pid_t>() : -1 - static_cast<pid_t>(threads.size())];
            for (const auto& frame : thread.at("frames"))
                frames.push_back({frame.at("name"), frame.at("filename"), frame.at("line"), "python"});
            std::ranges::reverse(frames);
        }
    } catch (const nlohmann::json::exception&) {
        threads.clear();
    }
    return threads;
}

}  // namespace debugger_stop
