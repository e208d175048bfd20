// sdebug on Python and PyTorch ranks, against py-spy and an empty step.

#include <fmt/format.h>

#include "tests/bench/measure.hpp"

namespace debugger_stop::testing {
namespace {

const std::string interpreter = "/opt/sandbox/applications/bin/python";

/// On every rank, through one overlapping step, two at a time on each node.
Trial py_spy_on_every_rank(const BenchJob& job, const std::string& options) {
    const std::string script = "./spy" + options;
    output_of(
        fmt::format("printf '#!/bin/sh\\npgrep -x python | xargs -P 2 -n 1 /opt/sandbox/extras/bin/py-spy "
                    "dump {} -p >/dev/null\\n' >{}; chmod +x spy*",
                    options, script));
    return job.quietly(whole(job.on_each_node(script)));
}

void print_pause(const BenchJob& job) {
    fmt::print("      pause in microseconds: {}\n",
               output_of("sdebug stacks " + job.step + " -f json | grep -Eo '\"median[^}]*'"));
}

void bench_plain_python() {
    output_of(
        "printf 'import time\\ndef load():\\n print(flush=True)\\n time.sleep(600)\\nload()\\n' >rest.py");
    const BenchJob job(fmt::format("-N4 --ntasks-per-node=32 {} rest.py", interpreter), 128);
    const auto times = medians(11, {job.quietly(whole("sdebug stacks " + job.step)),
                                    py_spy_on_every_rank(job, "--native"), py_spy_on_every_rank(job, "")});
    print_ratio("stacks, 128 ranks: py-spy dump --native", times[0], times[1]);
    print_ratio("    py-spy dump", times[0], times[2]);
}

void bench_training(const std::string& name) {
    const BenchJob job(
        fmt::format("-N4 env WORKERS=2 {} /opt/sandbox/programs/training.py {}", interpreter, name), 4);
    std::vector<Trial> trials{job.quietly(whole(job.on_each_node("true")))};
    const auto commands = words(name == "skip" ? "stacks queues deadlock why" : "stacks queues");
    for (const std::string& command : commands)
        trials.push_back(job.quietly(whole(fmt::format("sdebug {} {}", command, job.step))));
    const auto times = medians(11, trials);
    for (std::size_t command = 0; command < commands.size(); ++command)
        print_ratio(fmt::format("{}, PyTorch '{}': an empty step", commands[command], name),
                    times[command + 1], times[0]);
    print_pause(job);

    Command stacks(words("sdebug stacks --samples 40 " + job.step));
    const std::string peak =
        on_node("n1", "sleep 3.5; awk '/VmHWM/ {print $2}' /proc/$(pgrep -x sdebug-agent)/status");
    stacks.finish();
    fmt::print("      an agent's peak: {} kB resident\n", peak);
}

}  // namespace

void bench_python() {
    print_heading("Python, on 4 nodes", "sdebug", "peer");
    bench_plain_python();
    bench_training("skip");
    bench_training("evaluation");
}

}  // namespace debugger_stop::testing
