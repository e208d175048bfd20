// Usage: bench [SECTION...], as root in the sandbox. Prints each figure beside its peer's from the same run.

#include <algorithm>
#include <array>
#include <cstdio>
#include <span>

#include <fmt/format.h>

#include "tests/bench/measure.hpp"

int main(int argc, char** argv) try {
    using namespace debugger_stop::testing;
    constexpr std::array sections{
        std::pair(std::string_view("launch"), &bench_launch),
        std::pair(std::string_view("scale"), &bench_scale),
        std::pair(std::string_view("sdebug"), &bench_sdebug),
        std::pair(std::string_view("gdb"), &bench_gdb_ranks),
        std::pair(std::string_view("launchers"), &bench_launchers),
        std::pair(std::string_view("stacks"), &bench_stacks),
        std::pair(std::string_view("queues"), &bench_queues),
        std::pair(std::string_view("why"), &bench_why),
        std::pair(std::string_view("values"), &bench_values),
        std::pair(std::string_view("python"), &bench_python),
        std::pair(std::string_view("incidents"), &bench_incidents),
        std::pair(std::string_view("snapshots"), &bench_snapshots),
        std::pair(std::string_view("no-plugin"), &bench_no_plugin),
        std::pair(std::string_view("races"), &bench_races),
    };

    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    const std::vector<std::string_view> chosen(argv + 1, argv + argc);
    for (const std::string_view name : chosen) {
        if (std::ranges::none_of(sections, [&](const auto& section) { return section.first == name; })) {
            throw std::runtime_error(fmt::format("there is no section '{}'", name));
        }
    }
    for (const auto& [name, bench] : sections) {
        if (chosen.empty() || std::ranges::contains(chosen, name)) bench();
    }
} catch (const std::exception& error) {
    std::fprintf(stderr, "bench: %s\n", error.what());
    return 1;
}
