// print, continue --to, next and conditions, against gdb and an empty step.
#include "debugger_stop/formats/values.hpp"

#include <random>

#include "debugger_stop/protocol/snapshot_builder.hpp"
#include "tests/bench/measure.hpp"

namespace debugger_stop::testing {
namespace {

std::string place_of(const std::string& file, const std::string& comment) {
    return fmt::format(
        "{}:{}", file,
        output_of(fmt::format("grep -n '// {}$' /opt/sandbox/programs/{} | cut -d: -f1", comment, file)));
}

void write_script(const std::string& name, const std::string& text) {
    output_of(fmt::format("cat >{0} <<'END'\n#!/bin/sh\n{1}\nEND\nchmod +x {0}", name, text));
}

void bench_print() {
    const BenchJob job("-N4 --ntasks-per-node=64 heat 17 wait", 1);
    write_script("each",
                 "pgrep -x heat | xargs -P 2 -n 1 gdb -batch -ex 'print residual' -p >/dev/null 2>&1");
    const Trial ours = job.quietly(whole("sdebug print " + job.step + " residual"));
    const auto times = medians(11, {ours, job.quietly(whole(job.on_each_node("true")))});
    print_ratio("print, 256 ranks: gdb -batch -p on each", times[0],
                job.quietly(whole(job.on_each_node("./each")))());
    print_ratio("    an empty step", times[0], times[1]);
}

/// The proportional memory of the debugger's processes on all hosts, in MB.
std::string memory_of(const std::string& pattern) {
    return output_of(
        fmt::format("for pid in $(pgrep -f '{}'); do cat /proc/$pid/smaps_rollup; done 2>/dev/null | awk "
                    "'/^Pss:/ {{sum += $2}} END {{printf \"%.0f\", sum / 1024}}'",
                    pattern),
        "root");
}

void bench_first_value() {
    const std::string line = place_of("heat.c", "add");
    std::string our_memory;
    std::string peers_memory;
    const Trial ours = [&] {
        await_idle_cluster();
        const Stopwatch watch;
        Command srun(words("srun -N4 --ntasks-per-node=8 --debugger-stop-at=" + line + " heat"));
        srun.await_err("continue:");
        Command shell(words("sdebug shell"));
        shell.type("print g->field[0]\n");
        shell.await_out("0.5");
        const Milliseconds time = watch.elapsed();
        our_memory = memory_of("sdebu[g]|debugger-stop-helpe[r]");
        shell.type("continue\n");
        shell.finish();
        srun.finish();
        return time;
    };
    const Trial peer = [&] {
        await_idle_cluster();
        const Stopwatch watch;
        Command srun({"srun", "-N4", "--ntasks-per-node=8", "gdb", "-q", "-ex", "break " + line, "-ex", "run",
                      "-ex", "print g->field[0]", "heat"});
        for (int rank = 0; rank < 32; ++rank) srun.await_out("$1 = ");
        const Milliseconds time = watch.elapsed();
        peers_memory = memory_of("^[a-z/]*gd[b] ");
        srun.finish();
        return time;
    };
    const Trial floor = [&] {
        await_idle_cluster();
        const Stopwatch watch;
        Command srun(words("srun -N4 --ntasks-per-node=8 ticker"));
        for (int rank = 0; rank < 32; ++rank) srun.await_out("ticking");
        const Milliseconds launch = watch.elapsed();
        const std::string job = output_of("squeue --noheader --format %i");
        const Milliseconds step =
            whole("srun --overlap -N4 -n4 --ntasks-per-node=1 --jobid=" + job + " true")();
        output_of("scancel " + job);
        return launch + step;
    };
    const auto times = medians(5, {ours, peer, floor});
    print_ratio("launch to a value, 32 ranks: a gdb each", times[0], times[1]);
    print_ratio("    a plain launch and an empty step", times[0], times[2]);
    fmt::print("      memory: {} MB, and {} MB\n", our_memory, peers_memory);
}

void bench_shell() {
    const BenchJob job("-N4 --ntasks-per-node=8 --debugger-stop  steps count 1000", 0);
    Command shell(words("sdebug shell --wait " + job.step));
    const auto command = [&](const std::string& line, const std::string& answer) -> Trial {
        return [=, &shell] {
            const Stopwatch watch;
            shell.type(line + "\n");
            shell.await_out(answer);
            return watch.elapsed();
        };
    };
    const Trial to_the_line = command("continue --to " + place_of("steps.cpp", "visit"), "stopped in");
    to_the_line();
    const Trial empty = [&] { return output_of("sleep 0.1"), whole(job.on_each_node("true"))(); };
    const auto settled = [](const Trial& trial) -> Trial {
        return [=] { return output_of("sleep 0.1"), trial(); };
    };
    const Trial next = [&] {
        to_the_line();
        return settled(command("next", "stopped in"))();
    };
    const auto times = medians(21, {settled(command("print turn", "turn, in")), next, empty});
    print_ratio("shell, 32 ranks, print: an empty step", times[0], times[2]);
    print_ratio("    next", times[1], times[2]);
    shell.type("continue\n");
    shell.finish();
}

void bench_conditions() {
    static constexpr int hits = 20'000;
    const std::string line = place_of("steps.cpp", "visit");
    const auto for_each_hit = [](const std::function<Milliseconds(int)>& run_to) -> Trial {
        return [=] { return (run_to(hits) - run_to(0)) / hits * 1000; };
    };
    const auto launched = [&](int turn, bool by_srun) {
        await_idle_cluster();
        const std::string condition = fmt::format("turn=={}", turn);
        const Stopwatch watch;
        Command srun(words(
            fmt::format("srun {} steps count {}",
                        by_srun ? fmt::format("--debugger-stop-at={} --debugger-stop-if={}", line, condition)
                                : "--debugger-stop",
                        hits + 1)));
        srun.await_err("continue:");
        if (!by_srun) whole(fmt::format("sdebug continue --to {} --if {}", line, condition))();
        const Milliseconds time = watch.elapsed();
        output_of("sdebug continue");
        srun.finish();
        return time;
    };
    const auto under_gdb = [&](int turn) {
        const Stopwatch watch;
        output_of(fmt::format("gdb -batch -ex 'break {} if turn == {}' -ex run --args steps count {}", line,
                              turn, hits + 1));
        return watch.elapsed();
    };
    const auto times = medians(3, {for_each_hit(std::bind_back(launched, false)),
                                   for_each_hit(std::bind_back(launched, true)), for_each_hit(under_gdb)});
    print_ratio("1,000 false conditions: a local gdb", times[0], times[2]);
    print_ratio("    with --debugger-stop-if", times[1], times[2]);
}

/// From the agents' answers to the text.
void bench_folding() {
    constexpr Rank ranks_a_node = 128;
    std::mt19937 random(1);
    for (const unsigned variety : {3U, UINT32_MAX}) {
        const Trial fold = [&] {
            std::vector<std::pair<Placement, Answer>> answers;
            for (Rank first = 0; first < 1 << 20; first += ranks_a_node) {
                ExpressionValues values{"residual"};
                for (Rank rank = first; rank < first + ranks_a_node; ++rank)
                    values.groups.push_back({{fmt::to_string(static_cast<double>(random() % variety) / 7),
                                              ValueText::Kind::number},
                                             RankSet::only(rank)});
                values.merge();
                const RankSet ranks({{first, first + ranks_a_node - 1}});
                answers.emplace_back(Placement{"n", ranks}, Answer{Values{{std::move(values)}}, ranks});
            }
            const Stopwatch watch;
            SnapshotBuilder builder({});
            for (auto& [placement, answer] : answers) builder.add(placement, std::move(answer));
            values_text(std::move(builder).finish({}));
            return watch.elapsed();
        };
        fmt::print("  folding 1,048,576 simulated values, {}: {:.0f} ms\n",
                   variety == 3 ? "of three kinds" : "all different", medians(3, {fold})[0].count());
    }
}

}  // namespace

void bench_values() {
    print_heading("Values and lockstep, on 4 nodes", "sdebug", "peer");
    bench_folding();
    bench_shell();
    bench_conditions();
    bench_first_value();
    bench_print();
}

}  // namespace debugger_stop::testing
