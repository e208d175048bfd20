// What being watched for crashes and hangs costs a job, and how soon a report is out.

#include <fmt/core.h>

#include "tests/bench/measure.hpp"

namespace debugger_stop::testing {
namespace {

const std::string watched = "--debugger-crash --debugger-hang=5s ";

/// By the program's own clock, which leaves out the launch.
Trial own_time(const std::string& arguments) {
    return [=] { return Milliseconds(std::stod(output_of("srun -Q --mpi=pmix " + arguments))); };
}

}  // namespace

void bench_incidents() {
    print_heading("With --debugger-crash and --debugger-hang", "watched", "plain");
    for (const auto& [label, job] : {std::pair("compute-bound", "-N1 worker compute"),
                                     {"message-bound", "-N2 worker messages"},
                                     {"5,000 threads that each get a signal", "-N1 worker threads"}}) {
        const auto times = medians(7, {own_time(watched + job), own_time(job)});
        print_ratio(label, times[0], times[1]);
    }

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
