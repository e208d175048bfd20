#include "debugger_stop/inspect/python/py_spy.hpp"

#include <algorithm>
#include <ranges>

#include <nlohmann/json.hpp>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/child.hpp"

namespace debugger_stop {
namespace {

bool runs_python(const ProcessImage& image) {
    return std::ranges::any_of(image.mappings(), [](const Mapping& mapping) {
        const std::string_view name = mapping.is_code ? file_name(mapping.path) : "";
        return name.starts_with("python") || name.starts_with("libpython");
    });
}

/// Each thread's frames, outermost first. Empty if py-spy has failed; nothing if it is not installed.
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

}  // namespace

void PySpy::add_frames(const ProcessImage& image, ProcessStacks& stacks) {
    if (is_absent_ || !runs_python(image)) return;
    const auto python = python_frames(image.main_thread());
    is_absent_ = !python;
    has_missed_frames_ |= !python || python->empty();
    if (!python) return;

    for (const auto& [thread, frames] : *python) {
        std::vector<std::uint32_t>& native = stacks.threads[thread];
        const auto evaluation =
            std::ranges::find_if(std::views::reverse(native), [this](std::uint32_t frame) {
                return collector_.function_of(frame).starts_with("_PyEval_EvalFrame");
            });
        std::vector<std::uint32_t> combined(native.begin(),
                                            keeps_interpreter_ ? evaluation.base() : native.begin());
        for (const Frame& frame : frames) {
            combined.push_back(
                collector_.merger().intern(with_lines_ ? frame : Frame{frame.function, "", 0, frame.file}));
        }
        combined.insert(combined.end(), evaluation.base(), native.end());
        if (!frames.empty() || native.empty()) native = std::move(combined);
    }
}

}  // namespace debugger_stop
