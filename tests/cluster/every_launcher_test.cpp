// Every command and option goes by the application's own rank numbers, however the job was launched.

#include <regex>

#include "tests/cluster/launcher.hpp"

namespace debugger_stop::testing {
namespace {

using Place = ScriptedJob::Place;

struct Way {
    Place place;
    int nodes;
    std::string launch;  ///< Of a program that behaves as programs/member.c.
    std::string program = "member";
    bool is_open_mpi = true;

    int ranks() const { return nodes == 4 ? 8 : 4; }

    ScriptedJob start(const std::string& options, const std::string& argument) const {
        return {place,
                fmt::format("-N{} -n{} --ntasks-per-node={} {}", nodes, ranks(), ranks() / nodes, options),
                fmt::format("{} {}", launch, argument)};
    }
};

/// "RANK NODE PID", a line for each rank, as the ranks themselves have said it.
std::string own_account(const ScriptedJob& job, int ranks) {
    const std::string output = job.await(" ready", ranks);
    std::string account;
    for (int rank = 0; rank < ranks; ++rank)
        account += captured(output, fmt::format("member ({} [^ ]+ [0-9]+) ready", rank)) + '\n';
    account.pop_back();
    return std::regex_replace(account, std::regex("rack4"), "n4");
}

std::string account_in(const std::string& table) {
    return jq(table, R"jq(.ranks[] | "\(.rank) \(.node) \(.pid)")jq");
}

std::string ranks_that_are(const std::string& state, const ScriptedJob& job) {
    return jq(job.sdebug("ranks", "-f json").out,
              fmt::format(R"([.ranks[] | select(.state == "{}").rank])", state));
}

void expect_inspection(const Way& way, const ScriptedJob& job, const std::string& account) {
    EXPECT_EQ(jq(job.sdebug("stacks", "-f json").out,
                 R"([.. | objects | select(.function? // "" | test("^(__libc_)?pause$")).ranks])"),
              R"(["2"])");

    const Outcome gdb = job.sdebug("gdb", "--ranks 2 -- -batch -ex 'backtrace 5' -ex 'info inferiors'");
    EXPECT_THAT(gdb.out, AllOf(HasSubstr("pause"),
                               HasSubstr("process " + captured(account, "\n2 [^ ]+ ([0-9]+)") + " ")))
        << gdb;
    if (!way.is_open_mpi) return;

    EXPECT_THAT(job.sdebug("queues", "--ranks 1").out, ContainsRegex("1 +receive +3 +7"));
    const Outcome deadlock = job.sdebug("deadlock");
    EXPECT_THAT(deadlock.out, ContainsRegex("1 -> 3 -> 1")) << deadlock;
}

void expect_stop_and_hang(const Way& way) {
    const ScriptedJob job =
        way.start("--debugger-stop --debugger-proctable=table.json --debugger-hang=2s", "hang");
    const std::string banner = job.await("continue:");
    EXPECT_THAT(banner, AllOf(HasSubstr(fmt::format("{} ranks of step", way.ranks())),
                              Not(ContainsRegex("[0-9] ready")), Not(HasSubstr("error"))));
    const std::string table = output_of("cat table.json");
    EXPECT_EQ(jq(table, R"([.ranks[] | .state, (.executable | sub(".*/"; ""))] | unique)"),
              fmt::format(R"(["{}","stopped"])", way.program));

    output_of(captured(banner, "continue: +(sdebug continue [^ ]+)"));
    const std::string account = own_account(job, way.ranks());
    EXPECT_EQ(account_in(table), account);
    EXPECT_EQ(account_in(job.sdebug("ranks", "-f json").out), account);

    EXPECT_THAT(job.await("pause"), ContainsRegex("has moved for 2 s\n(.*\n)*.* rank 2 on "));
    expect_inspection(way, job, account);
}

void expect_stop_at_and_kept_crash(const Way& way) {
    const ScriptedJob job =
        way.start("--debugger-stop-at=main --debugger-ranks=3 --debugger-crash=stop", "1");
    EXPECT_THAT(job.await("continue:"), ContainsRegex("1 rank \\(3\\) of step [^ ]+ stopped at main"));
    EXPECT_EQ(ranks_that_are("stopped", job), "[3]");
    EXPECT_EQ(job.sdebug("continue").status, 0);

    EXPECT_THAT(job.await("kept alive"), ContainsRegex("rank 1 of step [^ ]+ on [^ ]+ failed: SIGABRT"));
    EXPECT_EQ(ranks_that_are("crashed", job), "[1]");
    EXPECT_THAT(job.sdebug("gdb", "-- -batch").err, HasSubstr("inferior 1 is rank 1 "));
}

/// After a rank's abort these launchers now and then wait for ever, also without us.
bool may_never_end(const Way& way) {
    return way.launch.starts_with(open_mpi_5) || (way.launch.starts_with(open_mpi_4) && !has_open_mpi_4()) ||
           (way.launch.starts_with(mpich) && output_of("mpirun.mpich --version").contains(" 4.2."));
}

void expect_crash(const Way& way) {
    const ScriptedJob job = way.start("--debugger-crash", "0");
    job.await("the other ranks");
    ASSERT_TRUE(may_never_end(way) || job.ends()) << job.output();
    const std::string output = job.output();
    EXPECT_THAT(output, ContainsRegex("debugger-stop: rank 0 of step [^ ]+ on n1 failed: SIGABRT"));
    EXPECT_THAT(output, Not(ContainsRegex("debugger-stop: [^\n]*(error|exit status|not watched)")));
}

void expect_inspection_without_options(const Way& way) {
    const ScriptedJob job = way.start("", "hang");
    const std::string account = own_account(job, way.ranks());
    EXPECT_EQ(account_in(job.sdebug("ranks", "-f json").out), account);
    ASSERT_TRUE(eventually([&] { return count_of(job.sdebug("stacks", "--ranks 2").out, "pause") > 0; }));
    expect_inspection(way, job, account);
}

void expect_all(const std::vector<Way>& ways) {
    for (const Way& way : ways) {
        if (!is_installed(way.launch)) GTEST_SKIP() << "./dev installs it only where there is micromamba";
        SCOPED_TRACE(
            fmt::format("{} on {} nodes, in place {}", way.launch, way.nodes, static_cast<int>(way.place)));
        expect_inspection_without_options(way);
        expect_stop_and_hang(way);
        expect_stop_at_and_kept_crash(way);
        expect_crash(way);
    }
}

/// That way alone, or in each place on both one node and four.
std::vector<Way> everywhere(Way way) {
    if (!wants_every_case()) return {way};
    std::vector<Way> ways;
    for (const Place place : {Place::sbatch, Place::salloc, Place::interactive_step}) {
        for (const int nodes : {1, 4}) {
            way.place = place;
            way.nodes = nodes;
            ways.push_back(way);
        }
    }
    return ways;
}

// One suite each, so that they run side by side.
using UnderSrun = Cluster;
using UnderOpenMpi4 = Cluster;
using UnderOpenMpi5 = Cluster;
using UnderMpich = Cluster;
using UnderTorchrun = Cluster;

TEST_F(UnderSrun, RanksHaveTheirOwnNumbers) {
    expect_all({{Place::sbatch, 4, "srun -K --mpi=pmix -m cyclic member"}});
}

TEST_F(UnderSrun, RanksHaveTheirOwnNumbersInAContainer) {
    expect_all({{Place::sbatch, 2, "srun -K --mpi=pmix " + in_container("member")}});
}

TEST_F(UnderOpenMpi4, RanksHaveTheirOwnNumbers) {
    expect_all(everywhere({Place::sbatch, 4, open_mpi_4 + " member"}));
}

TEST_F(UnderOpenMpi5, RanksHaveTheirOwnNumbers) {
    expect_all(everywhere(
        {Place::interactive_step, 1, open_mpi_5 + " -x LD_LIBRARY_PATH=/opt/sandbox/extras/lib member"}));
}

TEST_F(UnderMpich, RanksHaveTheirOwnNumbers) {
    expect_all(everywhere({Place::salloc, 4, mpich + " member-mpich", "member-mpich", false}));
}

TEST_F(UnderTorchrun, RanksHaveTheirOwnNumbers) {
    const std::string launch = fmt::format(
        "srun -K --ntasks-per-node=1 -n2 {} --nnodes 2 --nproc-per-node 2 --rdzv-backend c10d "
        "--rdzv-endpoint n1:29612 {}member.py",
        torchrun, programs);
    const Way way{Place::sbatch, 2, launch, "python3.12", false};
    if (wants_every_case() || !is_installed(launch)) return expect_all({way});
    expect_stop_at_and_kept_crash(way);
}

}  // namespace
}  // namespace debugger_stop::testing
