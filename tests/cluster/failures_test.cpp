// Every way to fail gets a report that says its cause. ROUNDS repeats each of MPI's errors.
#include "tests/cluster/cluster.hpp"
#include "tests/cluster/mpis.hpp"
#include "tests/cluster/source.hpp"

namespace debugger_stop::testing {
namespace {

/// Rank 1 of two fails in that way. Gives our lines, without their prefix.
std::string report_of(const Mpi& mpi, const std::string& way) {
    return run(fmt::format("{}{} -N2 --debugger-crash --kill-on-bad-exit doomed{} {} 1 2>&1 | sed -n "
                           "'s/.*debugger-stop: //p'",
                           mpi.variables, mpi.srun, mpi.suffix, way))
        .out;
}

void expect_reports_on(const Mpi& mpi) {
    if (!mpi.is_installed()) GTEST_SKIP() << "./dev installs this MPI only where there is micromamba";
    output_of(fmt::format("rm -rf lib; mkdir lib; ln -s '{}' lib/libmpich.so.12",
                          mpi.library.empty() ? "none" : mpi.library));
    const auto error = [](const std::string& way, const std::string& cause, const std::string& call) {
        return std::pair(
            way,
            fmt::format("^rank 1 of [^\n]* failed: {0}[^\n]* in {1}.*{2}\\)\n +{1} .*the other ranks.*MPI_",
                        cause, call, location_of("doomed.cpp", way)));
    };
    const std::vector<std::pair<std::string, std::string>> cases{
        error("rank", "MPI_ERR_RANK", "MPI_Send"),
        error("count", "MPI_ERR_COUNT", "MPI_Send"),
        error("type", "MPI_ERR_TYPE", "MPI_Send"),
        error("comm", "MPI_ERR_COMM", "MPI_Barrier"),
        error("truncate", "MPI_ERR_TRUNCATE", "MPI_Recv"),
        {"early", "^ranks? [-01]+ of [^\n]* failed: MPI_Comm_rank was called before MPI_Init.*" +
                      location_of("doomed.cpp", "early")},
        {"handled", "^$"},
    };
    const char* rounds = std::getenv("ROUNDS");
    for (const auto& [way, pattern] : cases) {
        for (int round = 0; round < std::stoi(rounds != nullptr ? rounds : "1"); ++round)
            EXPECT_THAT(report_of(mpi, way), ContainsRegex(pattern)) << way;
    }
}

using MpiErrors = Cluster;

TEST_F(MpiErrors, ShowTheCallTheErrorAndTheLineOnOpenMpi4) { expect_reports_on(open_mpi_ob1); }
TEST_F(MpiErrors, ShowTheCallTheErrorAndTheLineOnOpenMpi5) { expect_reports_on(conda_open_mpi_5); }
TEST_F(MpiErrors, ShowTheCallTheErrorAndTheLineOnMpich4) { expect_reports_on(mpich_4); }
TEST_F(MpiErrors, ShowTheCallTheErrorAndTheLineOnMpich5) { expect_reports_on(mpich_5); }

TEST_F(MpiErrors, KeepTheRankWithStopAndEveryFormatOfItsStackSaysSo) {
    for (const auto& [job, cause] : {std::pair("--mpi=pmi2 doomed-mpich rank 1", "MPI_ERR_RANK"),
                                     {"--mpi=pmix doomed early", "before MPI_Init"}}) {
        Command srun = start(fmt::format("srun -N2 --debugger-crash=stop --kill-on-bad-exit {}", job));
        srun.await_err("kept alive");
        EXPECT_TRUE(eventually([] { return output_of("sdebug ranks -r 1").contains("crashed"); }));
        for (const char* format : {"text", "json", "dot", "folded", "html"})
            EXPECT_THAT(output_of(fmt::format("sdebug stacks -f {}", format)),
                        ContainsRegex(fmt::format("crashed: [^\n]*{}", cause)))
                << format;
        run("sdebug continue");
        EXPECT_NE(srun.finish().status, 0);
    }
}

TEST_F(MpiErrors, ThatAreHandledPassNoTrap) {
    // A trap would unblock the signal, or kill the rank if the helper had died.
    write_file("handled.c", R"(#include <mpi.h>
#include <signal.h>
int main(void) {
    sigset_t set;
    MPI_Init(0, 0);
    sigfillset(&set);
    sigprocmask(SIG_BLOCK, &set, 0);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Send(&set, 1, MPI_INT, 9999, 0, MPI_COMM_WORLD);
    sigprocmask(SIG_BLOCK, 0, &set);
    MPI_Finalize();
    return !sigismember(&set, SIGTRAP);
})");
    EXPECT_EQ(run("mpicc.mpich handled.c -o handled && srun --mpi=pmi2 --debugger-crash ./handled").status,
              0);
}

using Causes = Cluster;

TEST_F(Causes, AreSaidWhereTheyAreKnown) {
    const std::vector<std::pair<std::string, std::string>> cases{
        {"own-throw", "SIGABRT[^\n]*: uncaught [^\n]*Diverged: the residual is 1e.30\n"},
        {"assert", "SIGABRT[^\n]*: doomed[^\n]*Assertion [^\n]*no cells"},
        {"thread-overflow", "SIGSEGV[^\n]*: stack overflow; the limit for this thread is [0-9.]+ MiB"},
        {"handler",
         "SIGSEGV[^\n]* at address 0x10\n.*write_through[^\n]*\n[^\n]*handler ended in MPI_Abort with code "
         "59"},
        {"kill", fmt::format("SIGKILL.*{}.*rank 1 had peaked at 2[0-9][0-9] MiB, and that of the other ranks "
                             "at [0-9.]+ MiB.*MPI_Barrier",
                             location_of("doomed.cpp", "kill"))},
    };
    for (const auto& [way, pattern] : cases)
        EXPECT_THAT(report_of(mpich_4, way), ContainsRegex("^rank 1 of [^\n]* failed: " + pattern)) << way;
}

TEST_F(Causes, AFaultInsideMpiShowsTheLibrarysFrames) {
    EXPECT_THAT(report_of(open_mpi_ob1, "inside"),
                ContainsRegex(fmt::format("SIGSEGV.*{}\\)\n +P?MPI_Pack [^\n]*\n +opal_",
                                          location_of("doomed.cpp", "inside"))));
}

TEST_F(Causes, AKillIsReportedBeneathAScriptButNotOneThatAProgramDealsToItsChild) {
    EXPECT_THAT(run("srun --debugger-crash bash -c 'perl -e \"kill 9, \\$\\$\"; exit $?'").err,
                HasSubstr("failed: SIGKILL"));
    EXPECT_THAT(
        run("srun --debugger-crash perl -e 'exec qw(sleep 9) unless $p = fork; sleep 1; kill 9, $p; wait'")
            .err,
        IsEmpty());
}

TEST_F(Causes, ACancellationIsNoFailure) {
    for (const char* cancel : {"scancel --me", "scancel $(squeue --me --steps --noheader --format %i)"}) {
        Command srun = start_ticking("srun -N2 -n4 --debugger-crash ticker", 4);
        output_of(cancel);
        EXPECT_THAT(srun.finish().err, Not(HasSubstr(" failed: "))) << cancel;
    }
}

}  // namespace

}  // namespace debugger_stop::testing
