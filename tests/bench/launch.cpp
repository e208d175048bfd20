// What stopping costs, what the unused plugin costs, and what a waiting helper costs.

#include <csignal>
#include <cstdio>
#include <thread>

#include <fmt/format.h>

#include "tests/bench/measure.hpp"

namespace debugger_stop::testing {
namespace {

std::string srun(int ranks, const std::string& rest) {
    return fmt::format("srun -N4 --ntasks-per-node={} {}", ranks / 4, rest);
}

Trial until_printed(const std::string& command_line, const std::string& text) {
    return [=] {
        await_idle_cluster();
        const Stopwatch watch;
        Command launch(words(command_line));
        launch.await_err(text);
        const Milliseconds time = watch.elapsed();
        launch.signal(SIGTERM);
        launch.finish();
        return time;
    };
}

void bench_stopping() {
    print_heading("Until all are stopped and published", "--debugger-stop", "--debugger-test");
    for (const auto& [ranks, rounds] : {std::pair(32, 201), {256, 61}, {1024, 7}}) {
        const auto times = medians(rounds, {until_printed(srun(ranks, "--debugger-stop hello"), "continue:"),
                                            until_printed(srun(ranks, "--debugger-test hello"),
                                                          fmt::format("task:{},", ranks - 1))});
        print_ratio(fmt::format("{} ranks", ranks), times[0], times[1]);
    }
}

/// Timed until the last rank's output: after that Slurm sleeps for 100 ms, or does not, by chance.
Trial until_all_have_run(int ranks, const std::string& program, bool with_plugin = true) {
    return [=] {
        await_idle_cluster();
        if (!with_plugin) std::rename("/etc/slurm/plugstack.conf", "/etc/slurm/plugstack.off");
        const Stopwatch watch;
        Command launch(words(srun(ranks, program)));
        for (int rank = 0; rank < ranks; ++rank) launch.await_out("\n");
        const Milliseconds time = watch.elapsed();
        launch.finish();
        if (!with_plugin) std::rename("/etc/slurm/plugstack.off", "/etc/slurm/plugstack.conf");
        return time;
    };
}

void bench_unused() {
    print_heading("Until all ranks of a plain srun have run", "plugin installed", "no plugin");
    for (const auto& [ranks, rounds] : {std::pair(32, 101), {256, 31}, {1024, 11}}) {
        const auto times =
            medians(rounds, {until_all_have_run(ranks, "hello"), until_all_have_run(ranks, "hello", false)});
        print_ratio(fmt::format("{} ranks", ranks), times[0], times[1]);
    }
}

/// The start-up of a program is what a plain run takes beyond a run of one that has none.
void bench_stopping_at_main() {
    print_heading("Until 256 ranks are stopped at main", "--debugger-stop-at", "peer");
    const auto times =
        medians(11, {until_printed(srun(256, "--debugger-stop-at=main hello"), "continue:"),
                     until_printed(srun(256, "--debugger-stop hello"), "continue:"),
                     until_all_have_run(256, "hello"), until_all_have_run(256, "hello-static")});
    print_ratio("stopping at exec, plus their own start-up", times[0],
                times[1] + std::max(times[2] - times[3], Milliseconds()));
    await_idle_cluster();
    output_of(R"(printf 'break main\nrun\n' >to-main.gdb)");
    print_ratio("each under gdb -batch", times[0], whole(srun(256, "gdb -batch -x to-main.gdb hello"))());
}

void bench_waiting_helper() {
    await_idle_cluster();
    Command launch(words("srun -w n1 -n256 --debugger-stop hello"));
    launch.await_err("continue:");
    const std::string helper = "/proc/" + on_node("n1", "pgrep -f ^debugger-stop-helper");
    const auto nanoseconds_run = [&] { return std::stod(on_node("n1", "cat " + helper + "/schedstat")); };
    const double before = nanoseconds_run();
    std::this_thread::sleep_for(5s);
    fmt::print(
        "\nA helper with 256 stopped ranks: {} kB resident at its peak, {:.3f} ms of CPU in 5 s of waiting\n",
        on_node("n1", "awk '/VmHWM/ {print $2}' " + helper + "/status"), (nanoseconds_run() - before) / 1e6);
    launch.signal(SIGTERM);
    launch.finish();
}

}  // namespace

void bench_launch() {
    bench_stopping();
    bench_stopping_at_main();
    bench_unused();
    bench_waiting_helper();
}

}  // namespace debugger_stop::testing
