// Real programs give the same output and status when they run plain, watched, and under continuous looks.
// For every case, as in `./dev compare`, all of CPython's tests of these subjects run and not only the quick,
// and watching and looking are also tried apart.

#include "tests/cluster/cluster.hpp"

namespace debugger_stop::testing {
namespace {

const std::string python = "/opt/sandbox/applications/bin/python ";

class Comparison : public Cluster {
protected:
    /// `filter` drops what differs from run to run. What is left must have `expected` in it.
    static void compare(const std::string& job, const std::string& filter, const std::string& expected) {
        const auto outcome = [&](const std::string& options, bool is_looked_at) {
            Command srun = start(fmt::format("set -o pipefail; srun {} {} | {}", options, job, filter));
            unsigned looks = 0;
            while (is_looked_at && srun.is_running()) {
                looks += run("sdebug stacks --no-lines --samples 2").out.empty() ? 0 : 1;
                srun.so_far();
            }
            EXPECT_EQ(looks > 0, is_looked_at);
            return srun.finish(20min);
        };
        const Outcome plain = outcome("", false);
        EXPECT_THAT(plain.out, ContainsRegex(expected)) << plain;

        const std::string watched = "--debugger-crash --debugger-hang=1s";
        for (const auto& [options, is_looked_at] : {std::pair(watched, false), {"", true}, {watched, true}}) {
            if (!wants_every_case() && (options.empty() || !is_looked_at)) continue;
            const Outcome other = outcome(options, is_looked_at);
            EXPECT_EQ(other.out, plain.out)
                << options << (is_looked_at ? " under sdebug stacks\n" : "\n") << other.err;
            EXPECT_EQ(other.status, plain.status) << options << other.err;
        }
    }
};

/// Newer kernels lack UDP-Lite.
TEST_F(Comparison, CPythonsOwnTests) {
    const std::string tests =
        wants_every_case()
            ? "test_signal test_subprocess test_socket test_select test_selectors test_poll test_epoll "
              "test_eintr -i '*UDPLITE*'"
            : "test_select test_subprocess -m '*.SelectTestCase.test_e*' -m '*.POSIXProcessTestCase.*'";
    compare("/usr/bin/python3 -u -m test -v " + tests + " 2>&1",
            "grep -aoE '^(Ran [0-9]+ tests?|OK.*|FAILED.*|FAIL: .*|ERROR: .*)'",
            "^(Ran [0-9]+ tests?\nOK[^\n]*\n)+$");
}

TEST_F(Comparison, Lammps) {
    compare("-N2 --mpi=pmix lmp -log none -var steps 300 -in " + programs + "melt.lammps",
            "sed -n '/^ *Step/,/^Loop/{/^Loop/!p}'", "\n +300 ");
}

TEST_F(Comparison, AJavaVirtualMachine) {
    compare("java " + programs + "Churn.java", "cat", "^[0-9]+\n(-?[0-9]+ 0\n){10}$");
}

TEST_F(Comparison, AParallelMake) {
    write_file(
        "Makefile",
        fmt::format("VPATH = {}\nobjects = $(foreach n,$(shell seq 4),$(addsuffix .$n.o,awkward blocked "
                    "family ticker))\n"
                    "all: $(objects)\n\t@cat $^ | cksum; rm $^\n"
                    ".SECONDEXPANSION:\n%.o: $$(basename $$*).c\n\tgcc -D_GNU_SOURCE -O2 -c -o $@ $<\n",
                    programs));
    compare("make -j8", "sort", "^[0-9]+ [0-9]{4,}\ngcc");
}

class PyTorch : public Comparison {
protected:
    void SetUp() override {
        if (run("test -x " + python).status != 0)
            GTEST_SKIP() << "./dev installs PyTorch only where there is micromamba";
    }
};

TEST_F(PyTorch, TrainsWithDataLoaderWorkersAsItDoesAlone) {
    compare("-w n1,n2 " + python + programs + "train.py load", "sort", "^rank 0: loss [0-9.]+\nrank 1: loss");
}

TEST_F(PyTorch, AStallIsReportedWithEveryRanksStackAndTheJobFinishes) {
    const Outcome outcome = run("srun -w n1,n2 -N2 -n2 --debugger-crash --debugger-hang=3s " + python +
                                programs + "train.py stall");
    EXPECT_THAT(outcome.err,
                AllOf(HasSubstr("has moved for 3 s"), ContainsRegex("rank 1 on n2.*train.py:30"),
                      ContainsRegex("rank 0 on n1.*finalize_backward"), Not(HasSubstr("could not be read"))));
    EXPECT_EQ(count_of(outcome.out, "loss"), 2);
    EXPECT_EQ(outcome.status, 0) << outcome;
}

}  // namespace
}  // namespace debugger_stop::testing
