// What being watched for crashes and hangs costs a job, and how soon a report is out.

#include <fmt/format.h>

#include "tests/bench/measure.hpp"

namespace debugger_stop::testing {
namespace {

const std::string watched = "--debugger-crash --debugger-hang=5s ";
const std::string programs = "/opt/sandbox/programs/";
const std::string python = "/opt/sandbox/applications/bin/python ";

/// By the program's own clock, which leaves out the launch. `filter` picks the milliseconds from its output.
void compare(std::string_view label, int rounds, const std::string& job, const std::string& filter = "cat") {
    const auto own_time = [&](const std::string& options) -> Trial {
        return [=] {
            return Milliseconds(std::stod(output_of(fmt::format("srun -Q {}{} | {}", options, job, filter))));
        };
    };
    const auto times = medians(rounds, {own_time(watched), own_time("")});
    print_ratio(label, times[0], times[1]);
}

std::string timed_script(const std::string& script) {
    return fmt::format(
        R"(bash -c 'start=${{EPOCHREALTIME/.}}; {}; echo $(((${{EPOCHREALTIME/.}} - start) / 1000))')",
        script);
}

}  // namespace

void bench_incidents() {
    print_heading("With --debugger-crash and --debugger-hang", "watched", "plain");
    compare("compute-bound", 7, "--mpi=pmix worker compute");
    compare("message-bound", 7, "--mpi=pmix -N2 worker messages");
    compare("5,000 threads that each get a signal", 11, "--mpi=pmix worker threads");
    compare("a script that runs 1,000 commands", 11, timed_script("for i in {1..1000}; do /bin/true; done"));
    compare("1,000 commands that fail", 11, timed_script("for i in {1..1000}; do /bin/false; done"));
    compare("1,000 subshells", 11, timed_script("for i in {1..1000}; do x=$(echo); done"));
    output_of("touch go; mkdir -p libraries; for i in {1..1000}; do cp " + programs +
              "libcallback.so libraries/$i.so; done");
    compare("loading 1,000 libraries", 21, "loader libraries/* 2>/dev/null");
    compare("LAMMPS", 15, "--mpi=pmix lmp -log none -var steps 500 -in " + programs + "melt.lammps",
            "awk '/^Loop time/ {print $4 * 1000}'");
    compare("PyTorch's start-up", 15, timed_script(python + "-c \"import torch\""));
    compare("PyTorch's steps", 15, "-w n1 " + python + programs + "train.py time", "tail -1");

    const Trial until_report = [] {
        await_idle_cluster();
        Command srun(
            words("srun -N4 --ntasks-per-node=64 --debugger-crash --debugger-stop-at=raise worker crash"));
        srun.await_err("continue:");
        output_of("sdebug continue");
        const Stopwatch watch;
        srun.await_err(" failed: ");
        const Milliseconds time = watch.elapsed();
        srun.finish();
        return time;
    };
    fmt::print("  256 ranks crash at once: the report is out after {:.0f} ms\n",
               medians(3, {until_report})[0].count());
}

}  // namespace debugger_stop::testing
