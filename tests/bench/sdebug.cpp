// sdebug's commands against Slurm's floor, and its gdb against a local one.

#include <array>
#include <csignal>

#include <fmt/format.h>

#include "tests/bench/measure.hpp"

namespace debugger_stop::testing {
namespace {

void bench_commands() {
    print_heading("Commands, on 4 nodes", "sdebug", "empty srun --overlap");
    for (const int ranks : {32, 256, 1024}) {
        for (const std::string options : {"--debugger-proctable=t.json ", ""}) {
            const BenchJob job(fmt::format("-N4 --ntasks-per-node={} {}waiter", ranks / 4, options), ranks);
            const auto after_a_stop = [&](const std::string& command) -> Trial {
                return [&job, command] {
                    whole("sdebug stop " + job.step)();
                    job.await_quiet();
                    return whole(command)();
                };
            };
            // Waking the ranks takes the processors too. The least that can do it is one kill for each node's
            // tasks.
            for (const char* node : {"n1", "n2", "n3", "n4"})
                on_node(
                    node,
                    R"(printf '#!/bin/sh\nkill -CONT -%d\n' $(ps -o pgid= $(pgrep -xo waiter)) >/tmp/wake; chmod +x /tmp/wake)");
            const auto times = medians(21, {job.quietly(whole(job.on_each_node("true"))),
                                            job.quietly(whole("sdebug ranks " + job.step)),
                                            job.quietly(after_a_stop("sdebug continue " + job.step)),
                                            job.quietly(after_a_stop(job.on_each_node("/tmp/wake")))});
            const std::string kind =
                fmt::format("{} ranks, {} helpers", ranks, options.empty() ? "without" : "with");
            print_ratio("ranks, " + kind, times[1], times[0]);
            print_ratio("continue, " + kind, times[2], times[0]);
            print_ratio("  a step that only sends SIGCONT", times[3], times[0]);
        }
    }
}

Trial until_prompt(const std::vector<std::string>& command, const std::string& user) {
    return [=] {
        const Stopwatch watch;
        Command gdb(command, user);
        gdb.await_out("(gdb) ");
        const Milliseconds time = watch.elapsed();
        gdb.finish();
        return time;
    };
}

void bench_gdb() {
    print_heading("Until gdb's prompt", "sdebug gdb", "gdb -p on the node");
    for (const auto& [label, program] :
         {std::pair("a small C program", "waiter"), {"a large C++ MPI program", "--mpi=pmix solver hang"}}) {
        const BenchJob job(fmt::format("-w n1,n2 {}", program), 2);
        output_of("sdebug stop --ranks 0 " + job.step);  // So that it does not poll on one of the two cores.
        const std::string pid = output_of("sdebug ranks -r 1 -f json " + job.step + " | jq .ranks[0].pid");
        const std::string node = output_of("cat /opt/sandbox/nodes/n2");
        const auto times = medians(
            11, {job.quietly(until_prompt(words("sdebug gdb --keep-stopped -r 1 " + job.step), "user1")),
                 until_prompt(words("nsenter -a -S 1001 -G 1001 -t " + node + " gdb -q -p " + pid), "root")});
        print_ratio(label, times[0], times[1]);
    }
}

/// From the command that lets the program go until gdb shows its breakpoint after MPI_Init.
Milliseconds time_to_solve(const std::string& command_line, const std::string& go) {
    Command gdb(words(command_line), "user1");
    gdb.await_out("(gdb) ");
    gdb.type("break solve\n");
    gdb.await_out("(gdb) ");
    const Stopwatch watch;
    gdb.type(go + "\n");
    gdb.await_out("solve (rank=");
    const Milliseconds time = watch.elapsed();
    gdb.finish();
    return time;
}

}  // namespace

void bench_gdb_ranks() {
    print_heading("Until gdb's prompt, with all ranks", "sdebug gdb", "if linear");
    Milliseconds for_each_rank{};
    for (const int ranks : {32, 64, 128, 256}) {
        const BenchJob job(fmt::format("-N4 --ntasks-per-node={} waiter", ranks / 4), ranks);
        const Milliseconds time =
            medians(3, {job.quietly(until_prompt(words("sdebug gdb -r all " + job.step), "user1"))}).front();
        if (ranks == 32) for_each_rank = time / ranks;
        print_ratio(fmt::format("{} ranks", ranks), time, for_each_rank * ranks);
    }

    print_heading("Through Open MPI's MPI_Init", "sdebug gdb, 4 ranks", "a local gdb, 1 rank");
    const Trial four_ranks = [] {
        await_idle_cluster();
        Command srun = start("srun --mpi=pmix -N4 --debugger-stop ring");
        srun.await_err("sdebug continue");
        const Milliseconds time = time_to_solve("sdebug gdb -r all", "continue");
        srun.finish();
        return time;
    };
    const auto times = medians(7, {four_ranks, [] { return time_to_solve("gdb -q ring", "run"); }});
    print_ratio("to a breakpoint after it", times[0], times[1]);
}

void bench_launchers() {
    print_heading("The same ranks under mpirun, on 4 nodes", "under mpirun", "under srun");
    for (const int ranks : {8, 256}) {
        const auto submit = [&](const std::string& launcher) {
            const std::string job = output_of(
                fmt::format("sbatch --parsable -N4 -n{} --ntasks-per-node={} -o %j.out --wrap '{} waiter'",
                            ranks, ranks / 4, launcher));
            output_of(fmt::format("until [ $(cat {}.out | wc -l) = {} ]; do sleep 0.1; done", job, ranks));
            return job;
        };
        await_idle_cluster();
        const std::array jobs{submit("mpirun.openmpi --bind-to none"), submit("srun")};
        for (const std::string command :
             {"ranks {}", "stacks {}", "stop {}", "continue {}", "gdb {} --keep-stopped -r 1 -- -batch"}) {
            const auto on = [&](const std::string& job) -> Trial {
                return [=] {
                    if (command.starts_with("stop") || command.starts_with("continue"))
                        output_of(fmt::format("sdebug {} {}",
                                              command.starts_with("stop") ? "continue" : "stop", job));
                    output_of(
                        "while squeue --steps --noheader --format %j | grep -q sdebug; do sleep 0.02; done; "
                        "sleep 0.05");
                    return whole("sdebug " + fmt::format(fmt::runtime(command), job))();
                };
            };
            const auto times = medians(21, {on(jobs[0]), on(jobs[1])});
            print_ratio(fmt::format("{}, {} ranks", words(command).front(), ranks), times[0], times[1]);
        }
        output_of("scancel --me");
    }
}

void bench_sdebug() {
    bench_commands();
    bench_gdb();
}

}  // namespace debugger_stop::testing
