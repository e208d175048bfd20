#include "tests/cluster/cluster.hpp"

#include <regex.h>

#include <map>
#include <thread>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/os/file.hpp"

namespace debugger_stop::testing {
namespace {

std::string next_table_file(const std::string& user) {
    static int count = 0;
    return fmt::format("/home/{}/table-{}.json", user, ++count);
}

std::string users_processes() {
    return run("ps -U user1,user2 -o pid=,stat=,args= | grep -v ' Z'", "root").out;
}

}  // namespace

bool eventually(const std::function<bool()>& condition, Duration limit) {
    const auto start = std::chrono::steady_clock::now();
    while (!condition()) {
        const auto waited = std::chrono::ceil<Duration>(std::chrono::steady_clock::now() - start);
        if (waited > limit) return false;
        // Asking often would take the processors from what is awaited.
        std::this_thread::sleep_for(std::clamp<Duration>(waited / 4, 30ms, 500ms));
    }
    return true;
}

std::size_t count_of(std::string_view text, std::string_view part) {
    std::size_t count = 0;
    for (std::size_t at = 0; (at = text.find(part, at)) != std::string_view::npos; at += part.size()) ++count;
    return count;
}

std::string captured(const std::string& text, const std::string& pattern) {
    regex_t expression;
    std::array<regmatch_t, 2> groups{};
    if (regcomp(&expression, pattern.c_str(), REG_EXTENDED | REG_NEWLINE) != 0)
        throw Error("bad pattern {}", pattern);
    const bool found = regexec(&expression, text.c_str(), groups.size(), groups.data(), 0) == 0;
    regfree(&expression);
    if (!found) throw Error("no match for {} in:\n{}", pattern, text);
    return text.substr(groups[1].rm_so, groups[1].rm_eo - groups[1].rm_so);
}

std::string jq(const std::string& json, const std::string& program) {
    Command filter({"jq", "--raw-output", "--compact-output", program});
    filter.type(json);
    const Outcome outcome = filter.finish();
    if (outcome.status != 0) throw Error("{}in:\n{}", outcome.err, json);
    return std::string(trim(outcome.out));
}

void write_file(const std::string& path, const std::string& text, const std::string& user) {
    Command writer({"bash", "-c", R"(cat >"$0" && chmod +x "$0")", path}, user);
    writer.type(text);
    ASSERT_EQ(writer.finish().status, 0);
}

std::string Row::status(const std::string& field) const {
    return on_node(node, fmt::format("sed -n 's/^{}:\\s*//p' /proc/{}/status", field, pid));
}

std::vector<Row> parse_table(const std::string& json) {
    const std::string lines = jq(json, ".ranks[] | [.node, .pid, .executable, .state] | @tsv");
    std::vector<Row> rows;
    for (const std::string_view line : split(lines, "\n")) {
        const auto cells = split(line, "\t");
        rows.push_back({std::string(cells.at(0)), parse_number<pid_t>(cells.at(1)).value(),
                        std::string(cells.at(2)), std::string(cells.at(3))});
    }
    return rows;
}

StoppedStep::StoppedStep(const std::string& arguments, const std::string& user, const std::string& launcher)
    : owner(user),
      table_file(next_table_file(user)),
      srun(start(
          fmt::format("{} srun --debugger-stop --debugger-proctable={} {}", launcher, table_file, arguments),
          user)) {
    banner = srun.await_err("continue:");
    banner += srun.await_err("\n");
    id = captured(banner, "of step ([0-9.]+) ");
    table = parse_table(read_file(table_file).value());
}

std::string StoppedStep::stopped_ranks() const {
    std::map<std::string, std::string> stopped_pids;
    RankSet stopped;
    for (Rank rank = 0; rank < table.size(); ++rank) {
        const auto [pids, is_new] = stopped_pids.try_emplace(table[rank].node);
        if (is_new) pids->second = " " + on_node(pids->first, "pgrep -d ' ' --runstates T || true") + " ";
        if (pids->second.contains(fmt::format(" {} ", table[rank].pid))) stopped.insert(rank);
    }
    return stopped.to_string();
}

Outcome StoppedStep::continue_to_end() {
    run("scancel --signal=CONT " + id, owner);  // It complains of nodes whose ranks have already ended.
    return srun.finish();
}

Command start_until(const std::string& command, std::string_view word, int ranks) {
    Command started = start(command);
    while (ranks-- > 0) started.await_out(word);
    return started;
}

void Cluster::cover(const std::string& node, const std::string& file, const std::string& with) {
    on_node(node, fmt::format("mount --bind {} {}", with, file));
    afterwards(node, "umount " + file);
}

void make_program_whose_read_hangs(const std::string& name) {
    output_of(
        fmt::format("cp {0}{1} slow; objcopy --only-keep-debug slow slow.debug; strip slow; "
                    "objcopy --add-gnu-debuglink=slow.debug slow; rm slow.debug; mkfifo slow.debug",
                    programs, name));
}

void make_script_that_is_not_dumpable() {
    write_file("secret.py", R"(import ctypes, os, subprocess
ctypes.CDLL(None).prctl(4, 0)
reader = subprocess.Popen("sleep 1; cat >/dev/null", shell=True, stdin=subprocess.PIPE)
subprocess.Popen(["sleep", "0.3"])
print("hello from rank", os.environ["SLURM_PROCID"], os.write(reader.stdin.fileno(), bytes(1 << 20)))
)");
}

Row helper_on(const std::string& node) {
    const std::string pid = on_node(node, "pgrep --runstates R,S,T,D -f '^debugger-stop-helper'");
    return {node, parse_number<pid_t>(pid).value()};
}

void Cluster::set_plugstack(const std::string& line) {
    afterwards("login", "mv /etc/slurm/plugstack.saved /etc/slurm/plugstack.conf || true");
    output_of(
        fmt::format("cd /etc/slurm; cp -n plugstack.conf plugstack.saved; echo '{}' >plugstack.conf", line),
        "root");
}

std::string Cluster::with_setting(const std::string& line) {
    output_of(fmt::format("cd /etc/slurm; (cat slurm.conf; echo '{}') >altered.conf", line), "root");
    return "SLURM_CONF=/etc/slurm/altered.conf ";
}

bool Cluster::empties() {
    return eventually(
        [] { return output_of("squeue --noheader", "root").empty() && users_processes().empty(); });
}

void Cluster::TearDown() {
    for (const auto& [host, script] : undo_)
        host == "login" ? output_of(script, "root") : on_node(host, script);
    run("rm -f ~user1/finish; scancel --partition=all", "root");
    EXPECT_TRUE(empties()) << users_processes() << output_of("squeue", "root");
    EXPECT_TRUE(eventually([] { return output_of("sinfo --noheader --format '%D %t'", "root") == "4 idle"; }))
        << output_of("sinfo --list-reasons", "root");
}

}  // namespace debugger_stop::testing
