// What the recorder costs a job, and how long sdebug why takes.

#include <fmt/format.h>

#include "debugger_stop/analysis/reconcile.hpp"
#include "debugger_stop/base/error.hpp"
#include "debugger_stop/formats/explanation.hpp"
#include "tests/bench/measure.hpp"
#include "tests/support/simulated_job.hpp"

namespace debugger_stop::testing {
namespace {

/// The job prints the figure. `filter` picks it from its output.
std::vector<Milliseconds> with_and_without(int rounds, const std::string& job,
                                           const std::string& filter = "cat") {
    const auto own_time = [&](const std::string& option) -> Trial {
        return [=] {
            return Milliseconds(
                std::stod(output_of(fmt::format("srun -Q --mpi=pmix {} {} | {}", option, job, filter))));
        };
    };
    return medians(rounds, {own_time("--debugger-mpi"), own_time("")});
}

void bench_recorder() {
    print_heading("With --debugger-mpi", "recorded", "plain");
    for (const int pending : {0, 10'000}) {
        const auto times = with_and_without(9, fmt::format("calls {}", pending));
        fmt::print("  a call among {} pending requests: {:.1f} ns and {:.1f} ns\n", pending, times[0].count(),
                   times[1].count());
    }
    const auto times =
        with_and_without(21, "-N2 lmp -log none -var steps 500 -in /opt/sandbox/programs/melt.lammps",
                         "awk '/^Loop time/ {print $4 * 1000}'");
    print_ratio("LAMMPS on two ranks", times[0], times[1]);
}

void bench_deadlocks() {
    print_heading("A deadlock, on 4 nodes", "why, recorded", "deadlock, unrecorded");
    for (const int ranks : {4, 32}) {
        const auto time_of = [&](const std::string& option, const std::string& command) {
            const BenchJob job(fmt::format("-N4 -n{} {}--mpi=pmix env POLL=1 halo pair", ranks, option),
                               ranks);
            return medians(9, {job.quietly(whole(fmt::format("sdebug {} {}", command, job.step)))}).front();
        };
        const Milliseconds recorded = time_of("--debugger-mpi ", "why");
        print_ratio(fmt::format("{} ranks", ranks), recorded, time_of("", "deadlock"));
    }
}

void bench_explanation() {
    print_heading("From two simulated looks to the text of why", "1,048,576 ranks", "131,072 ranks");
    for (const std::string_view shape : {"a ring", "a late rank", "a mismatch"}) {
        const auto analysis = [&](Rank ranks) -> Trial {
            return [=] {
                Snapshot first{.rank_count = ranks, .placements = {{"n1", RankSet::first(ranks)}}};
                for (Rank rank = 0; rank < ranks; ++rank)
                    first.activities.ranks.push_back(recorded_wait(shape, rank, ranks));
                Snapshot second = first;
                const Stopwatch watch;
                reconcile(second);
                const Snapshot snapshot = confirmed(first, std::move(second));
                const std::string text = explanation_text(snapshot, explain(snapshot));
                if (!text.contains("is deadlocked by")) throw Error("no deadlock in {}", text);
                return watch.elapsed();
            };
        };
        const auto times = medians(3, {analysis(1 << 20), analysis(1 << 17)});
        print_ratio(shape, times[0], times[1]);
    }
}

}  // namespace

void bench_why() {
    bench_recorder();
    bench_deadlocks();
    bench_explanation();
}

}  // namespace debugger_stop::testing
