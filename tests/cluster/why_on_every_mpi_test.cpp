// With --debugger-mpi, the first three lines of sdebug why have the verdict, the ranks and the source line.
//
// Most MPIs spin while they wait, so CI runs all cases only on the first, and on the others those that are
// marked. With EVERY_CASE=1 it is all cases on all, under both launchers.

#include "tests/cluster/mpis.hpp"

namespace debugger_stop::testing {
namespace {

using Launcher = MpiJob::Launcher;

struct Case {
    std::string command;
    std::string verdict;
    std::string line;  ///< A pattern for it in the source.
    std::string words;
    bool is_for_every_mpi = false;
};

const std::string receive = "MPI_Recv\\(&number";
const std::string work = "while \\(access";
const std::string mismatch =
    R"(rank 2 calls MPI_Bcast where ranks 0-1,3 call MPI_Allreduce, as collective \d of MPI_COMM_WORLD)";
const std::string wrong_tag = "for rank 1, tag 7; but rank 1 has sent it tag 8";
const std::string shares = R"(rank 2: \d+% in .*; ranks 0-1,3: \d+% waiting in MPI_Allreduce)";

const std::vector<Case> cases_in_c{
    {"halo pair", "deadlock 0-3", receive},
    {"halo ring", "deadlock 0-3", "MPI_Send\\(outgoing, large", "", true},
    {"halo tags", "deadlock 0-1", receive, wrong_tag},
    {"halo waitall", "deadlock 0-1", "needs_both \\?"},
    {"halo waitany", "blocked 2", work},
    {"halo bystander", "deadlock 0-1", receive},
    {"halo split", "deadlock 0,2", receive, "in 'even'"},
    {"halo crossed", "deadlock 0-1", receive, "has sent it that in 'MPI_Comm_dup"},
    {"halo wildcard", "deadlock 0-3", receive},
    {"halo hope", "blocked 3", work},
    {"halo skip", "deadlock 2", "^    MPI_Barrier\\(WORLD",
     "rank 2 calls MPI_Barrier where ranks 0-1,3 call MPI_Allreduce"},
    {"halo unfinished", "deadlock 2", receive},
    {"halo probe", "deadlock 0-3", "MPI_Mprobe"},
    {"halo gone", "deadlock 1", receive, "rank 1 has exited"},
    {"halo slow", "blocked 2", work},
    // Some MPIs move the whole message without its sender's help.
    {"halo transfer", "blocked (0|0-3)", work},
    {"halo busy", "progressing ", ""},
    {"halo threaded", "unknown ", receive},
    {"halo funneled", "deadlock 0-3", receive},
    {"halo stopped", "blocked 1", work},
    {"halo variety", "deadlock 0", "MPI_Waitall\\(4"},
    {"halo many", "deadlock 0-3", "MPI_Waitall\\(\\(int", "9997 more"},
    {"halo early", "deadlock 2", "if \\(rank != 2\\) MPI_Barrier"},
    {"halo relay", "blocked 3", work},
    // Which ranks apply the operation is the MPI's choice.
    {"halo reducing", "blocked [-,0-3]+", work},
    {"stall healthy", "progressing ", "// reduce", "", true},
    {"stall mismatch", "deadlock 2", "// mismatch", mismatch, true},
    {"stall roots", "deadlock 2", "// roots",
     "rank 2 calls MPI_Bcast with root 2 where ranks 0-1,3 call MPI_Bcast with root 0"},
    {"stall fifo", "blocked 2", "// fifo", R"(open\("restart.fifo"\))"},
    {"stall slow", "straggler 2", "// slow", shares},
    {"stall test", "blocked 2", "// test", "likely blocked(.|\n)* polls in MPI_Test .* for rank 0, tag 7",
     true},
    {"stall churn", "deadlock 2", "// churn", "in 'bridge'; but rank 0 has sent it tag 8", true},
};

const std::vector<Case> cases_in_fortran{
    {"healthy", "progressing ", "! reduce"},
    {"mismatch", "deadlock 2", "! mismatch", mismatch},
    {"tags", "deadlock 0-1", "! tags", wrong_tag, true},
    {"fifo", "blocked 2", "! fifo", R"(open\("restart.fifo"\))"},
    {"slow", "straggler 2", "! slow", shares},
};

void expect_answer(const Mpi& mpi, Launcher launcher, const std::string& command, const std::string& source,
                   const Case& expected) {
    SCOPED_TRACE(fmt::format("{} under {}", command, launcher == Launcher::srun ? "srun" : "mpirun"));
    const std::string pattern =
        fmt::format("^(?={}\n)(?=(.|\n)*{})(.|\n)*{}", expected.verdict, expected.words,
                    expected.line.empty() ? "" : place_of(source, expected.line));
    const MpiJob job(mpi, "--debugger-mpi", command, launcher);
    EXPECT_WHY(job, pattern);
}

/// Nothing then waits in a send.
bool buffers_whole_messages(const Mpi& mpi) {
    return &mpi == &mpich_5 || &mpi == &intel_mpi ||
           (&mpi == &mpich_4 && !output_of("pkg-config --modversion mpich").starts_with("4.0"));
}

void expect_answers(const Mpi& mpi, bool of_all_cases = false) {
    if (!mpi.is_installed()) GTEST_SKIP() << "./dev installs it only where there is micromamba";
    const bool is_thorough = wants_every_case();
    for (const Case& expected : cases_in_c) {
        const std::vector<std::string_view> words = split(expected.command, " ");
        const std::string command = fmt::format("{}{} {}", words[0], mpi.suffix, words[1]);
        const std::string source = std::string(words[0]) + ".c";
        if (is_one_of(words[1], "ring roots") && buffers_whole_messages(mpi)) continue;
        if (is_thorough || of_all_cases || expected.is_for_every_mpi)
            expect_answer(mpi, Launcher::srun, command, source, expected);
        if (!is_thorough && words[1] != "mismatch") continue;
        // Open MPI's mpirun ends the job when a rank exits. Under hydra, a rank that has exited is only known
        // to be missing, and MPICH's MPI_Finalize may or may not wait for the others.
        if (words[1] == "gone" && mpi.suffix.empty()) continue;
        Case under_mpirun = expected;
        if (words[1] == "gone") under_mpirun = {"", "unknown 1", receive};
        if (words[1] == "early" && !mpi.suffix.empty()) under_mpirun.verdict = "(deadlock|unknown) 2";
        expect_answer(mpi, Launcher::mpirun, command, source, under_mpirun);
    }
    for (const char* binding : {"-UF08", "-DF08"}) {
        if (mpi.fortran.empty()) break;
        SCOPED_TRACE(binding);
        output_of(fmt::format("{} -g {} {}stall.F90 -o stall-fortran", mpi.fortran, binding, programs));
        for (const Case& expected : cases_in_fortran) {
            const std::string command = "./stall-fortran " + expected.command;
            if (is_thorough || expected.is_for_every_mpi)
                expect_answer(mpi, Launcher::srun, command, "stall.F90", expected);
            if (is_thorough) expect_answer(mpi, Launcher::mpirun, command, "stall.F90", expected);
        }
    }
}

// One suite each, so that they run side by side.
using WhyOnOb1 = Cluster;
using WhyOnUcx = Cluster;
using WhyOnOpenMpi5 = Cluster;
using WhyOnMpich4 = Cluster;
using WhyOnMpich5 = Cluster;
using WhyOnIntelMpi = Cluster;

TEST_F(WhyOnOb1, NamesTheRanksAndTheLine) { expect_answers(open_mpi_ob1, true); }
TEST_F(WhyOnUcx, NamesTheRanksAndTheLine) { expect_answers(open_mpi_ucx); }
TEST_F(WhyOnOpenMpi5, NamesTheRanksAndTheLine) { expect_answers(conda_open_mpi_5); }
TEST_F(WhyOnMpich4, NamesTheRanksAndTheLine) { expect_answers(mpich_4); }
TEST_F(WhyOnMpich5, NamesTheRanksAndTheLine) { expect_answers(mpich_5); }
TEST_F(WhyOnIntelMpi, NamesTheRanksAndTheLine) { expect_answers(intel_mpi); }

TEST_F(WhyOnMpich5, KnowsTheStandardAbiToo) {
    if (!mpich_5.is_installed()) GTEST_SKIP() << "./dev installs it only where there is micromamba";
    output_of(
        fmt::format("cc -g -D_GNU_SOURCE -DMPI_ABI -I{0}/include {1}stall.c -L{0}/lib -Wl,-rpath,{0}/lib "
                    "-lmpi_abi -o stall-abi",
                    "/opt/sandbox/mpich", programs));
    expect_answer(mpich_5, Launcher::srun, "./stall-abi churn", "stall.c", cases_in_c.back());
}

}  // namespace
}  // namespace debugger_stop::testing
